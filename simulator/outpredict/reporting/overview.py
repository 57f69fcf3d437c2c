"""Collect a run's analysis as plain data, which `analyze --json` prints and the sections read."""

import json

import numpy as np
import pandas as pd

from outpredict.analysis import duels, normal_form, standings
from outpredict.analysis.games import simulate_replicator
from outpredict.analysis.recommendation import Outcome, recommend_player
from outpredict.analysis.results import Results
from outpredict.analysis.rows import Row, to_json_lists, to_json_rows, to_rows
from outpredict.analysis.summary import Summary
from outpredict.reporting import findings
from outpredict.reporting.advice import build_advice
from outpredict.reporting.claims import describe_claim_rows
from outpredict.reporting.variants import choose_focal_player

_MAX_DETAILED_EQUILIBRIA = 20

_MAX_ALPHA_RANK_STATES = 400
"""α-rank takes cubic time in its states: the players, or their pairs if the seats differ."""


def build_run_overview(run: Results, variant_index: int | None, thorough: bool) -> Row:
    """Return the variants, claims and forfeits of `run`, or of the variant at `variant_index`.

    Only with `thorough` does it have the slow tables, which `analyze` shows.
    """
    indices = range(len(run.variants)) if variant_index is None else [variant_index]
    variants = [_build_variant_overview(run, index, thorough) for index in indices]
    overview: Row = {
        "variants": variants,
        "claims": to_json_rows(describe_claim_rows(run.evaluate_claims())),
        "forfeits": run.directory.forfeits.to_pylist(),
    }
    for key in () if variant_index is None else ("claims", "forfeits"):
        overview[key] = [row for row in overview[key] if row["variant"] == variants[0]["name"]]
    if player := choose_focal_player(run.manifest, [v for v in variants if v["repetitions"]]):
        rows = to_json_rows(standings.rank_variants(run.summaries, player))
        overview["variant_ranking"] = {"player": player, "variants": rows}
    return overview


def to_json_records(table: pd.DataFrame) -> list[Row]:
    """Return the rows of `table`, with None for missing values, since JSON has no NaN."""
    rows: list[Row] = table.astype(object).where(table.notna(), None).to_dict("records")
    return rows


def format_json(overview: Row) -> str:
    """Return `overview` as indented, strictly valid JSON."""
    return json.dumps(overview, indent=1, allow_nan=False)


def _build_variant_overview(run: Results, index: int, thorough: bool) -> Row:
    """Return the results of the variant of `run` at `index`; with `thorough`, all of them."""
    summary = run.summaries.get_summary(index)
    result = recommend_player(summary)
    has_responders = any(player.replies for player in summary.player_records)
    overview: Row = {
        "name": summary.name,
        "index": index,
        "format": summary.format,
        "rivalled": summary.has_rivals,
        "reacting": summary.variant.game["feedback"] != "none" or has_responders,
        "repetitions": summary.repetitions,
        "players": summary.players,
        "published": summary.get_names(np.flatnonzero(summary.published).tolist()),
        "advice": {
            "outcome": result.outcome.name.lower(),
            "deploy": result.deploy,
            "level": result.level,
            "gain": to_json_lists(np.array(result.gain[0])),
            "interval": to_json_lists(np.array(result.gain[1:])),
            "text": str(build_advice(summary, result)),
        },
        "copies": result.outcome is Outcome.COPIES and not summary.published.any(),
        "findings": findings.describe_findings(run, summary),
        "caveats": findings.describe_caveats(summary),
        "standings": to_json_rows(standings.compute_standings(summary)),
    }
    if not summary.repetitions:
        return overview | {key: {"players": [], "tie": False} for key in ("top", "top_alone")}
    for key, ranking in (("top", summary.ranking), ("top_alone", summary.solo_ranking)):
        names = summary.get_names(ranking.list_top_players())
        overview[key] = {"players": names, "tie": ranking.is_tie}
    row_ranges = summary.count_training_rows()
    row_counts = [count for row_range in row_ranges.values() for count in row_range]
    overview |= {
        "accuracy": findings.describe_accuracy(summary),
        "points": round(summary.scales["points"].mean()),
        "training_rows": [min(row_counts), max(row_counts)] if any(row_counts) else [],
        "training_rows_by_player": row_ranges,
        "welfare": to_json_rows(standings.compute_welfare(summary)),
        "head_to_head": to_json_rows(run.segment_rows(summary)),
    }
    if summary.is_duel:
        overview |= _build_duel_overview(run, summary, thorough)
    if summary.is_normal_form:
        overview |= _build_normal_form_overview(run, summary)
    if summary.is_auction:
        rows = to_json_rows(to_rows(standings.compute_profit_columns(summary.estimate_overall)))
        overview["profits"] = dict(zip(summary.players, rows, strict=True))
    if thorough:
        overview["segments"] = {
            name: to_json_rows(standings.compute_standings(run.summaries.get_summary(index, name)))
            for name in summary.segments
        }
    return overview


def _build_duel_overview(run: Results, summary: Summary, thorough: bool) -> Row:
    """Return the matrices and solutions of the duel `summary`; with `thorough`, all of them."""
    matrices = {"payoffs": summary.estimate_matrix()}
    if thorough:
        matrices["shares"] = summary.estimate_matrix("share")
    if thorough and summary.distinct_seat_count == 2:
        matrices["payoffs_in_seat_1"] = summary.estimate_matrix(seat=1)
    overview = {key: to_json_lists(matrix.mean) for key, matrix in matrices.items()}
    if not summary.candidates:
        return overview
    equilibria = run.equilibrium_rows(summary)
    tables = {"best_replies": duels.build_best_response_table(summary), "equilibria": equilibria}
    if thorough:
        tables["dominance"] = duels.build_dominance_table(summary)
        tables["cost_of_competition"] = duels.build_competition_cost_table(summary, equilibria)
    if thorough and summary.firms == 2:
        if len(summary.candidates) ** summary.distinct_seat_count <= _MAX_ALPHA_RANK_STATES:
            tables["alpha_rank"] = duels.build_alpha_rank_table(summary)
        shares = simulate_replicator(duels.build_game(summary), steps=2).shares[0][-1].tolist()
        overview["replicator"] = dict(
            zip(summary.get_names(summary.candidates), shares, strict=True)
        )
    return overview | {key: to_json_rows(rows) for key, rows in tables.items()}


def _build_normal_form_overview(run: Results, summary: Summary) -> Row:
    """Return the equilibria of the normal form `summary`, and each seat's best deviation."""
    equilibria, deviations = run.equilibrium_rows(summary), []
    for index, equilibrium in enumerate(equilibria[:_MAX_DETAILED_EQUILIBRIA]):
        for row in normal_form.build_deviation_table(summary, equilibrium["profile"]):
            plays = findings.format_equilibrium({"profile": [equilibrium["profile"][row["seat"]]]})
            deviations.append({"equilibrium": index, "plays": plays} | row)
    return {"equilibria": to_json_rows(equilibria), "deviations": to_json_rows(deviations)}
