"""A duel as a matrix game among the candidates: best responses, dominance and equilibria.

A published player is a rival to respond to, but no firm can choose it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from outpredict.analysis import games
from outpredict.analysis.estimates import CONFIDENCE, Estimate
from outpredict.analysis.rows import Row, to_rows
from outpredict.analysis.significance import (
    TIE_TOLERANCE,
    Ranking,
    compute_significance_sign,
    rank_players,
)
from outpredict.analysis.summary import Summary
from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Mask

_BOOTSTRAP_COUNT = 500
_MAX_EQUILIBRIA = 20


def build_game(summary: Summary) -> games.Game:
    """Return the game of mean payoffs among `summary.candidates`."""
    first, *second = _estimate_candidate_payoffs(summary)
    if not summary.candidates:
        raise InputError("every player is published, so a firm has nothing to choose from.")
    return games.Game(first.mean, second[0].mean.T if second else None, summary.firms)


def build_best_response_table(summary: Summary, seat: int = 0) -> list[Row]:
    """Return the best response in `seat` to each rival, and its lead over the runner-up.

    `level` lists the candidates that are not significantly below the best response.
    """
    responses, names = summary.rank_responses(seat), np.array(summary.players, object)
    if not summary.candidates:
        return []
    best, rivals = responses.leader, np.arange(len(names))
    is_other = responses.is_ranked & (rivals[:, None] != best)
    columns = {
        "rival": names,
        "best_reply": names[best],
        "level": [names[column].tolist() for column in (is_other & responses.is_top).T],
        "payoff": responses.estimates.mean[best, rivals],
    }
    if len(summary.candidates) > 1:
        runner_up = np.where(is_other, responses.lead.mean, np.inf).argmin(axis=0)
        lead = responses.lead[runner_up, rivals]
        columns |= {"next_best": names[runner_up], "lead": lead.mean}
        columns |= lead.compute_interval(responses.comparison_count)
    return to_rows(columns)


def build_dominance_table(summary: Summary, within: float = 0.0, seat: int = 0) -> list[Row]:
    """Return each candidate's largest regret in `seat`, and the candidates that it dominates.

    It dominates another if its smallest lead over all rivals, plus `within`, is significantly
    positive. With more than two firms none does, since rivals that differ were not played. With
    two, `survives` says whether it survives iterated dominance.
    """
    payoff, names = summary.estimate_matrix(seat=seat), np.array(summary.players, object)
    if not summary.candidates:
        return []
    payoff = payoff[summary.candidates] if summary.published.any() else payoff
    player, other = np.indices((len(summary.candidates),) * 2)
    rival = games.find_closest_rivals(payoff.mean)
    lead = payoff[player, rival] - payoff[other, rival] + Estimate(within)
    dominates = compute_significance_sign(lead, summary.secondary_comparison_count) > 0
    dominates &= (player != other) & (summary.firms == 2)
    columns = {
        "player": names[summary.candidates],
        "regret": games.compute_max_regrets(payoff.mean),
        "worst_rival": names[(payoff.mean.max(axis=0) - payoff.mean).argmax(axis=1)],
        "dominates": [names[summary.candidates][row].tolist() for row in dominates],
    }
    if summary.firms == 2:
        columns["survives"] = _find_survivors(summary)[seat]
    return to_rows(columns)


def build_equilibrium_table(summary: Summary) -> list[Row]:
    """Return up to `_MAX_EQUILIBRIA` equilibria of the mean payoffs, significant ones first."""
    seats = _estimate_candidate_payoffs(summary)
    if not (summary.candidates and summary.can_verify_equilibria):
        return []
    game, names = build_game(summary), summary.get_names(summary.candidates)
    samples, rows = [seat.stack_samples() for seat in seats], []
    for equilibrium in games.find_equilibria(game, _MAX_EQUILIBRIA):
        row, column = equilibrium.row, equilibrium.column
        payoffs = _average_over_rivals(seats[0], column)
        survival, weights = np.nan, sample_game_weights([payoffs[row.argmax()] - payoffs])
        if weights is not None:
            survival = games.compute_survival(equilibrium, weights, *samples)
        rows.append(
            {
                "row": {names[i]: float(row[i]) for i in np.flatnonzero(row)},
                "column": {names[i]: float(column[i]) for i in np.flatnonzero(column)},
                "pure": equilibrium.pure,
                "payoff": row @ game.payoff @ column,
                "regret": equilibrium.regret,
                "survival": survival,
                "sure": _is_significant(summary, equilibrium, survival),
            }
        )
    return sorted(rows, key=lambda row: not row["sure"])


def build_alpha_rank_table(
    summary: Summary, alpha: float | None = None, population: int = 50
) -> list[Row]:
    """Return each candidate's mass in each seat under `games.compute_alpha_rank`."""
    masses = games.compute_alpha_rank(build_game(summary), alpha, population)
    return [
        {"seat": seat} | row
        for seat, mass in enumerate(masses)
        for row in to_rows({"player": summary.get_names(summary.candidates), "mass": mass})
    ]


def rank_candidates_solo(summary: Summary) -> Ranking:
    """Rank the candidates of `summary` by their payoff without a rival."""
    solo = summary.solo_ranking
    return rank_players(solo.estimates, solo.comparison_count, ~summary.published)


def build_competition_cost_table(summary: Summary, equilibria: Sequence[Row]) -> list[Row]:
    """Return what changes if firms leave the baseline, in which all play the best solo player.

    Each row has the `value` and interval of one `measure`:

    - "forgone": a firm's payoff gain from switching to its best response, named in `to`;
    - "undercut": its payoff loss if it stays and the rival switches to its best response, `to`;
    - "payoff", "loss" and "winner_loss": that metric at the first row of `equilibria`, labelled
      in `to`, minus the baseline's. They are omitted if `equilibria` is empty.

    Every row names the baseline's player in `best_alone`, and lists in `level` the candidates
    whose solo payoff is not significantly lower.
    """
    names, payoff = summary.players, summary.estimate_matrix()
    if not summary.candidates:
        return []
    baseline, *not_worse = rank_candidates_solo(summary).list_top_players()
    # `Ranking.leader` holds the index of the best response to each rival.
    response, rival_response = (
        summary.rank_responses(seat).leader[baseline]
        for seat in (0, summary.distinct_seat_count - 1)
    )
    baseline_payoff = payoff[baseline, baseline]
    changes = [
        ("forgone", names[response], payoff[response, baseline] - baseline_payoff),
        ("undercut", names[rival_response], baseline_payoff - payoff[baseline, rival_response]),
    ]
    for metric in ("payoff", "loss", "winner_loss") if equilibria else ():
        row, column = equilibria[0]["row"], equilibria[0]["column"]
        matrix = summary.estimate_matrix(metric)
        support = np.ix_([*map(names.index, row)], [*map(names.index, column)])
        probabilities = np.outer([*row.values()], [*column.values()])
        at_equilibrium = matrix[support].map(partial(np.tensordot, probabilities))
        change = at_equilibrium - matrix[baseline, baseline]
        changes.append((metric, format_profile(row, column), change))
    shared_columns = {"best_alone": names[baseline], "level": summary.get_names(not_worse)}
    return [
        {"measure": measure, **shared_columns, "to": to, **change.to_interval()._asdict()}
        for measure, to, change in changes
    ]


def format_profile(
    row: dict[str, float], column: dict[str, float], max_names: int | None = None
) -> str:
    """Return a label such as `a against 60% b + 40% c`, with at most `max_names` in a mixture."""

    def format_mixture(mixture: dict[str, float]) -> str:
        shown = sorted(mixture, key=mixture.__getitem__, reverse=True)[:max_names]
        terms = [f"{mixture[name]:.0%} {name}" for name in mixture if name in shown]
        terms += [f"{len(mixture) - len(shown)} more"] if len(shown) < len(mixture) else []
        return " + ".join(terms if len(mixture) > 1 else shown)

    return " against ".join(dict.fromkeys(map(format_mixture, (row, column))))


def sample_game_weights(leads: Sequence[Estimate]) -> Floats | None:
    """Return bootstrap weights for `Estimate.stack_samples`, or None if there is no interval.

    `leads` holds, for each seat, its played payoff minus that of each alternative. The weights
    are calibrated to the interval of the least significant of these differences.
    """
    margins = [lead.compute_margin() for lead in leads]
    if np.isnan(np.concatenate(margins)).any():
        return None
    scores = [
        np.where(margin > TIE_TOLERANCE, lead.mean / np.maximum(margin, TIE_TOLERANCE), np.inf)
        for lead, margin in zip(leads, margins, strict=True)
    ]
    seat, rng = int(np.argmin([score.min() for score in scores])), np.random.default_rng(0)
    closest = leads[seat][scores[seat].argmin()]
    errors = [s.sample_bootstrap_weights(_BOOTSTRAP_COUNT, rng) for s in closest.samples]
    return np.hstack([np.ones((_BOOTSTRAP_COUNT, 1)), *errors])


def is_survival_significant(summary: Summary, survival: float) -> bool:
    """Return whether a mixed equilibrium's `survival` reaches a secondary test's confidence."""
    return survival >= 1 - (1 - CONFIDENCE) / max(summary.secondary_comparison_count, 1)


def _estimate_candidate_payoffs(summary: Summary) -> list[Estimate]:
    """Return the candidates × candidates payoffs of each distinct seat."""
    # The empty index selects everything without a copy.
    index = np.ix_(summary.candidates, summary.candidates) if summary.published.any() else ()
    return [summary.estimate_matrix(seat=s)[index] for s in range(summary.distinct_seat_count)]


def _average_over_rivals(payoff: Estimate, mixture: Floats) -> Estimate:
    """Return each player's `payoff` against a rival that plays `mixture`."""
    support = np.flatnonzero(mixture)
    return payoff[:, support].map(lambda cells: np.moveaxis(cells, 1, -1) @ mixture[support])


def _find_survivors(summary: Summary) -> list[Mask]:
    """Return a mask of each seat's candidates that survive iterated dominance of the means.

    So does any candidate that is not significantly below the best response to a survivor.
    """
    cells, last_seat = np.ix_(*[summary.candidates] * 2), summary.distinct_seat_count - 1
    is_top = [summary.rank_responses(seat).is_top[cells] for seat in (0, last_seat)]
    undominated = games.find_undominated(build_game(summary))
    survives = [np.isin(np.arange(len(summary.candidates)), players) for players in undominated]
    while True:
        extended = [survives[s] | is_top[s][:, survives[1 - s]].any(axis=1) for s in (0, 1)]
        if np.array_equal(extended, survives):
            return survives
        survives = extended


def _is_significant(summary: Summary, equilibrium: games.Equilibrium, survival: float) -> bool:
    """Test a pure `equilibrium` by each seat's best response, and a mixed one by `survival`."""
    if not equilibrium.pure:
        return is_survival_significant(summary, survival)
    row, column = (summary.candidates[m.argmax()] for m in (equilibrium.row, equilibrium.column))
    first, second = (summary.rank_responses(seat) for seat in (0, summary.distinct_seat_count - 1))
    return bool(
        first.is_significant_leader[row, column] & second.is_significant_leader[column, row]
    )
