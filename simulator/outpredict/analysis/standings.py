"""Tables of mean results: standings, head-to-head differences, welfare, profit and variants."""

from collections.abc import Callable, Sequence

import numpy as np
lazy import pandas as pd

from outpredict.analysis.estimates import Estimate
from outpredict.analysis.rows import Row, to_rows
from outpredict.analysis.significance import compute_significance_sign, count_pairs
from outpredict.analysis.summary import Summary
from outpredict.analysis.summary_cache import SummaryCache
from outpredict.core.errors import InputError
from outpredict.core.text import strip_copy_number

STANDINGS_DTYPES = {
    "rank": "Int64",
    "player": "string",
    **dict.fromkeys(("payoff", "low", "high"), "float64"),
    "behind": "boolean",
    **dict.fromkeys(("share", "loss", "payoff_alone", "loss_alone"), "float64"),
    "forfeit": "string",
}
HEAD_TO_HEAD_COLUMNS = [
    *("segment", "player", "rival", "share", "rival_share"),
    *("lead", "low", "high", "verdict"),
]
ALL_POINTS = "all (no `by` set)"
"""The `segment` of a head-to-head row in a run without segments."""

_VERDICTS_BY_SIGN = np.array(["level", "ahead", "behind"])
"""Indexed by a significance sign: 0, 1 or −1."""


def compute_standings(summary: Summary) -> list[Row]:
    """Return the players of `summary` by mean payoff, followed by those that forfeited.

    `behind` is true if the player's payoff is significantly below the leader's.
    """
    names = {"player": summary.players}
    rows = _build_ranked_rows(summary) if summary.repetitions else to_rows(names)
    rows += [
        {"player": forfeit["player"], "forfeit": forfeit["reason"]}
        for forfeit in summary.directory.forfeits.to_pylist()
        if forfeit["variant"] == summary.name
    ]
    return [dict.fromkeys(STANDINGS_DTYPES) | row for row in rows]


def to_standings_frame(rows: list[Row]) -> pd.DataFrame:
    """Return the standings `rows`, which also have a `variant`, as a typed DataFrame."""
    columns = {name: [row[name] for row in rows] for name in ("variant", *STANDINGS_DTYPES)}
    # Converting each column first is five times as fast as `DataFrame.astype`.
    typed = {
        name: (np.array if dtype == "float64" else pd.array)(columns[name], dtype)
        for name, dtype in STANDINGS_DTYPES.items()
    }
    return pd.DataFrame(columns | typed, copy=False)


def compute_welfare(summary: Summary) -> list[Row]:
    """Return the mean loss of the winning predictions, and the HHI, in the standings' matches."""
    return [
        {"measure": metric} | summary.estimate_overall(metric).average().to_interval()._asdict()
        for metric in ("winner_loss", "concentration")
    ]


def compute_head_to_head(summary: Summary, player: int, rivals: Sequence[int]) -> list[Row]:
    """Return the payoff difference of `player` to each of `rivals`; in a duel, in their matches."""

    def estimate_both_sides(metric: str) -> tuple[Estimate, Estimate]:
        players = np.full(len(rivals), player)
        if summary.is_duel:
            matrix = summary.estimate_matrix(metric, None)
            return matrix[players, rivals], matrix[rivals, players]
        overall = summary.estimate_overall(metric)
        return overall[players], overall[list(rivals)]

    (payoff, rival_payoff), (share, rival_share) = map(estimate_both_sides, ("payoff", "share"))
    lead = payoff - rival_payoff
    comparison_count = summary.count_comparisons(len(summary.players), is_primary=True)
    columns = {
        "rival": summary.get_names(rivals),
        "share": share.mean,
        "rival_share": rival_share.mean,
        "lead": lead.mean,
        **lead.compute_interval(comparison_count),
        "verdict": _VERDICTS_BY_SIGN[compute_significance_sign(lead, comparison_count)],
    }
    keys = {"segment": summary.segment or ALL_POINTS, "player": summary.players[player]}
    return [keys | row for row in to_rows(columns)]


def compute_segment_head_to_head(
    summaries: SummaryCache,
    summary: Summary,
    player: str | None = None,
    rival: str | None = None,
) -> list[Row]:
    """Return `compute_head_to_head` on each segment of `summary`, or else on all its points.

    By default `player` is the leading candidate, and `rival` is each published player, or else
    the runner-up.
    """
    order = summary.ranking.sort_players()
    if len(order) < 2:
        return []
    candidates = [i for i in order if not summary.published[i]]
    index = (candidates or order)[0] if player is None else summary.get_player_index(player)
    others = [i for i in order if i != index]
    published = [i for i in others if summary.published[i]] if candidates else []
    rivals = (published or others[:1]) if rival is None else [summary.get_player_index(rival)]
    segments: Sequence[str | None] = summary.segments or [None]
    parts = (summaries.get_summary(summary.index, segment) for segment in segments)
    return [row for part in parts for row in compute_head_to_head(part, index, rivals)]


def build_profit_table(summary: Summary) -> list[Row]:
    """Return `compute_profit_columns` for each player of an auction; in a duel, for each rival."""
    if not summary.is_auction:
        raise InputError(
            f"the variant {summary.name!r} has no profits, because it is not an auction. Set "
            "`game.auction` to 'lowest-price' or 'highest-bid'."
        )
    names = np.array(summary.players, object)
    if not summary.is_duel:
        return to_rows({"player": names} | compute_profit_columns(summary.estimate_overall))
    player, rival = np.nonzero(~np.isnan(summary.estimate_matrix(seat=None).mean))
    columns = compute_profit_columns(lambda m: summary.estimate_matrix(m, None)[player, rival])
    return to_rows({"player": names[player], "rival": names[rival]} | columns)


@np.errstate(all="ignore")
def compute_profit_columns(estimate_metric: Callable[[str], Estimate]) -> Row:
    """Return the columns of `Run.compute_profit_summary` from the estimates of its metrics."""
    profit, revenue = estimate_metric("payoff"), estimate_metric("revenue").mean
    return {
        "profit": profit.mean,
        **profit.compute_interval(),
        "share": estimate_metric("share").mean,
        "revenue": revenue,
        "loss_ratio": 1 - profit.mean / np.where(revenue == 0, np.nan, revenue),
        "expected_profit": estimate_metric("expected_profit").mean,
    }


def rank_variants(summaries: SummaryCache, player: str) -> list[Row]:
    """Return the variants in which `player` has results, by its mean payoff from the highest.

    Copies of `player` are averaged. `behind` is true if the payoff is significantly below that of
    the first variant.
    """
    results = []
    for summary in map(summaries.get_summary, summaries.list_played_variants()):
        is_copy = np.array([player in (n, strip_copy_number(n)) for n in summary.players])
        payoff, share = (
            summary.estimate_overall(m).average(0, is_copy) for m in ("payoff", "share")
        )
        if not np.isnan(payoff.mean):
            results.append((summary.name, payoff, share))
    results.sort(key=lambda result: -result[1].mean)  # by payoff
    pair_count = count_pairs(len(results))
    return [
        {"variant": name, **dict(zip(("payoff", "low", "high"), payoff.to_interval(), strict=True))}
        | {"share": float(share.mean)}
        | {"behind": bool(compute_significance_sign(results[0][1] - payoff, pair_count) > 0)}
        for name, payoff, share in results
    ]


def _build_ranked_rows(summary: Summary) -> list[Row]:
    """Return the standings of the players that didn't forfeit. Equal payoffs share a rank."""
    ranking = summary.ranking
    sort_keys = -ranking.estimates.mean.round(12)
    ranks = np.searchsorted(np.sort(sort_keys[ranking.is_ranked]), sort_keys) + 1
    rows = to_rows(
        {
            "rank": np.ma.array(ranks, mask=~ranking.is_ranked),
            "player": summary.players,
            "payoff": ranking.estimates.mean,
            **ranking.estimates.compute_interval(),
            "behind": np.ma.array(~ranking.is_top, mask=~ranking.is_ranked),
            "share": summary.estimate_overall("share").mean,
            "loss": summary.estimate_overall("loss").mean,
            "payoff_alone": summary.estimate_solo().mean,
            "loss_alone": summary.estimate_solo("loss").mean,
        }
    )
    return [rows[index] for index in np.argsort(ranks, kind="stable")]
