"""The decision behind a run's advice: which player to deploy, if any, and on what evidence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from outpredict.analysis import normal_form
from outpredict.analysis.estimates import Estimate, Interval
from outpredict.analysis.games.multiplayer import find_pure_equilibria
from outpredict.analysis.normal_form import NormalFormSummary
from outpredict.analysis.rows import Row
from outpredict.analysis.significance import (
    TIE_TOLERANCE,
    Ranking,
    compute_significance_sign,
    rank_players,
)
from outpredict.analysis.standings import compute_head_to_head, compute_profit_columns
from outpredict.analysis.summary import Summary
from outpredict.core.points import Mask
from outpredict.core.text import strip_copy_number


class Outcome(Enum):
    """The kind of conclusion that a variant supports. Up to `UNPROFITABLE`, none is deployed."""

    NOT_PLAYED = auto()
    ALL_FORFEITED = auto()
    ONLY_PUBLISHED = auto()
    UNEQUAL_SEATS = auto()
    """The training sizes differ, so payoffs don't compare the players."""
    COPIES = auto()
    NO_SKILL = auto()
    """The leader is no more accurate than the best constant, and another candidate is better."""
    UNPROFITABLE = auto()
    """No candidate makes a profit in the auction."""
    ONLY_CHOICE = auto()
    SIGNIFICANT = auto()
    TIE = auto()
    NO_INTERVAL = auto()
    INCONCLUSIVE = auto()


class Difference(NamedTuple):
    """How much better `player` is than the player that it is compared with."""

    player: str
    interval: Interval


@dataclass(frozen=True)
class Recommendation:
    """The conclusion of one variant.

    Attributes:
        outcome: its kind.
        player: the selected candidate, even if `outcome` rules out deploying it.
        level: the other candidates whose payoff is not significantly lower.
        next_best: the runner-up among the candidates.
        gain: the payoff of `player` minus that of `next_best`.
        standings_leader: the leading candidate of the standings. It differs from `player` only if
            `equilibrium` is set.
        best_response: the candidate that significantly beats `standings_leader` if the rivals
            play it too; or, among unequal seats, if they play an equilibrium.
        equilibrium: the profile by which `player` was selected, if not by the standings.
            `gain` and `profit` are then against the rivals in it.
        published_rivals: the head-to-head rows of `player`, strongest rival first.
        accuracy_cost: the most accurate candidate, if its solo loss is significantly lower.
        beats_constant: whether the solo loss is significantly below the best constant's.
        data_factor: for `INCONCLUSIVE`, the multiple of the present data at which a `gain` of the
            observed size would be significant.
        needs_rows: whether that data is rows of the table, rather than repetitions.
        profit: in an auction, the columns of `Run.compute_profit_summary` for `player`.
    """

    outcome: Outcome
    player: str | None = None
    level: list[str] = field(default_factory=list)
    next_best: str | None = None
    gain: Interval = field(default_factory=Interval)
    standings_leader: str | None = None
    best_response: Difference | None = None
    equilibrium: tuple[str, ...] | None = None
    published_rivals: list[Row] = field(default_factory=list)
    accuracy_cost: Difference | None = None
    beats_constant: bool = True
    data_factor: float = math.nan
    needs_rows: bool = False
    profit: Row | None = None

    @property
    def deploy(self) -> str | None:
        """The player to deploy, if any."""
        return None if self.outcome in (Outcome.NO_SKILL, Outcome.UNPROFITABLE) else self.player


def recommend_player(summary: Summary) -> Recommendation:
    """Select the leading candidate of `summary`, and check that it is safe to deploy."""
    if not summary.repetitions:
        return Recommendation(Outcome.NOT_PLAYED if summary.players else Outcome.ALL_FORFEITED)
    # In a run directory of format 1, a `column` player is not marked as published.
    is_column = [record.strategy == "column" for record in summary.player_records]
    is_candidate = ~(summary.published | is_column)
    # The advice is for the first seat with a candidate, among the players open to that seat.
    seat = next((s for s, p in enumerate(summary.seat_players) if is_candidate[p].any()), 0)
    is_candidate &= np.isin(np.arange(len(is_candidate)), summary.seat_players[seat])
    standings = rank_players(
        summary.ranking.estimates, summary.ranking.comparison_count, is_candidate
    )
    if reason := _find_no_selection_reason(summary, standings):
        return Recommendation(reason)

    best_response, equilibrium = _find_response_and_equilibrium(summary, standings, seat)
    ranking = _rank_against(summary, equilibrium, seat) if equilibrium else standings
    player = ranking.leader
    rivals = [index for index in summary.ranking.sort_players() if summary.published[index]]
    recommendation = replace(
        _summarize_ranking(summary, ranking),
        standings_leader=summary.players[standings.leader],
        best_response=best_response,
        equilibrium=tuple(summary.get_names(equilibrium)) if equilibrium else None,
        published_rivals=compute_head_to_head(summary, player, rivals) if rivals else [],
    )
    if summary.is_auction:  # profit, not accuracy, is the objective, and quotes include a margin
        return _check_profit(recommendation, _select_metrics(summary, player, seat, equilibrium))
    return _check_accuracy(summary, recommendation, is_candidate)


def _find_no_selection_reason(summary: Summary, standings: Ranking) -> Outcome | None:
    """Return the reason why the `standings` of the candidates can't select one, if any."""
    records = [summary.player_records[index] for index in np.flatnonzero(standings.is_ranked)]
    if not records:
        return Outcome.ONLY_PUBLISHED
    if not (summary.variant.symmetric or summary.is_normal_form):
        return Outcome.UNEQUAL_SEATS
    # Different Python objects can have equal records, so these are copies only if all rank top.
    first = records[0].strategy, records[0].params, records[0].margin
    are_equal = all((r.strategy, r.params, r.margin) == first for r in records)
    are_copies = len({strip_copy_number(record.name) for record in records}) == 1
    if len(records) > 1 and (are_copies or (are_equal and standings.is_top.sum() == len(records))):
        return Outcome.COPIES
    return None


def _summarize_ranking(summary: Summary, ranking: Ranking) -> Recommendation:
    """Return the recommendation that follows from the candidates' `ranking`, before any check."""
    (_, *others), (_, *level) = ranking.sort_players(), ranking.list_top_players()
    player = summary.players[ranking.leader]
    if not others:
        return Recommendation(Outcome.ONLY_CHOICE, player)
    gain, sampling = ranking.compute_lead(others[0]), summary.variant.sampling
    outcome, data_factor = Outcome.TIE if level else Outcome.SIGNIFICANT, math.nan
    if level and not ranking.is_tie:
        # A lead is significant once its half-width, high − value, is below its value. The
        # half-width falls with the square root of the amount of data.
        leads = [ranking.compute_lead(index) for index in level if not ranking.is_tied[index]]
        data_factor = float(np.max([(high / value - 1) ** 2 for value, _, high in leads]))
        outcome = Outcome.NO_INTERVAL if math.isnan(data_factor) else Outcome.INCONCLUSIVE
    return Recommendation(
        outcome,
        player,
        summary.get_names(level),
        summary.players[others[0]],
        gain,
        data_factor=data_factor,
        needs_rows=bool(sampling.overlap or sampling.groups or sampling.stretches),
    )


def _find_response_and_equilibrium(
    summary: Summary, standings: Ranking, seat: int
) -> tuple[Difference | None, list[int] | None]:
    """Test whether the leader of `standings` is still best in `seat` once the rivals choose.

    Return the candidate that significantly beats it then, if any; and a significant pure
    equilibrium, as player indices, whose player for `seat` should be deployed instead, if any.
    """
    leader, order = standings.leader, standings.sort_players()
    if not (summary.is_duel or summary.is_normal_form):
        return None, None
    choosing = [s for s, p in enumerate(summary.seat_players) if not summary.published[p].all()]
    if not isinstance(summary, NormalFormSummary) or np.ptp(summary.seat_groups[choosing]) == 0:
        # Equal seats: consider the profiles in which all of them play the same candidate. A seat
        # that can't choose it holds a published player.
        profiles = [[i if i in p else p[0] for p in summary.seat_players] for i in order]
    else:
        pure = find_pure_equilibria(normal_form.stack_payoffs(summary))
        profiles = [
            [players[i] for players, i in zip(summary.seat_players, positions, strict=True)]
            for positions in pure
        ]
        profiles.sort(key=lambda profile: order.index(profile[seat]))
    if not profiles:
        return None, None
    responses, response = _rank_against(summary, profiles[0], seat), None
    if not responses.is_top[leader]:
        response = Difference(summary.players[responses.leader], responses.compute_lead(leader))
    # Among unequal seats, a unique equilibrium also decides standings that are inconclusive.
    is_decisive = response or (len(profiles) == 1 and not standings.is_significant)
    if not is_decisive or (summary.is_duel and summary.published.any()):  # that rival is fixed
        return response, None
    for profile in profiles:
        rankings = (_rank_against(summary, profile, s) for s in choosing)
        if all(
            r.is_significant_leader[profile[s]] for s, r in zip(choosing, rankings, strict=True)
        ):
            return response, profile
    return response, None


def _rank_against(summary: Summary, profile: list[int], seat: int) -> Ranking:
    """Rank the candidates for `seat` if the other seats take their players in `profile`."""
    if summary.is_duel:  # its profiles are symmetric here
        return summary.rank_responses().select_column(profile[seat])
    mixed = normal_form.parse_profile(summary, summary.get_names(profile))
    return normal_form.rank_deviations(summary, mixed, seat)[0]


def _select_metrics(
    summary: Summary, player: int, seat: int, equilibrium: list[int] | None
) -> Callable[[str], Estimate]:
    """Return a function from a metric to its value for `player`, at `equilibrium` if given."""
    if equilibrium is None:
        return lambda metric: summary.estimate_overall(metric)[player]
    if summary.is_duel:
        return lambda metric: summary.estimate_matrix(metric)[player, player]
    index = tuple(map(list.index, summary.seat_players, equilibrium, strict=True))
    return lambda metric: summary.estimate_profiles(seat, metric, index)


def _check_profit(
    recommendation: Recommendation, estimate_metric: Callable[[str], Estimate]
) -> Recommendation:
    """Add the profit to `recommendation`, and withdraw it if the profit is not positive."""
    profit = {name: float(v) for name, v in compute_profit_columns(estimate_metric).items()}
    if profit["profit"] <= TIE_TOLERANCE:
        recommendation = replace(recommendation, outcome=Outcome.UNPROFITABLE)
    return replace(recommendation, profit=profit)


def _check_accuracy(
    summary: Summary, recommendation: Recommendation, is_candidate: Mask
) -> Recommendation:
    """Compare the solo loss of the player of `recommendation` with the constant's and the others'.

    Return it with `beats_constant` and `accuracy_cost` set, and with the outcome `NO_SKILL` if it
    is no better than the constant while a player in `is_candidate` is significantly better.
    """
    player = summary.get_player_index(str(recommendation.player))
    losses, constant_loss = summary.estimate_solo("loss"), summary.estimate_constant_loss()
    skill = constant_loss - losses[player]
    beats_constant = bool(compute_significance_sign(skill) > 0)
    recommendation = replace(recommendation, beats_constant=beats_constant)
    # Every candidate is tested: the one with the lowest mean loss may have a noisier difference.
    costs = losses[player] - losses
    comparison_count = summary.secondary_comparison_count
    is_better = is_candidate & (compute_significance_sign(costs, comparison_count) > 0)
    if not is_better.any():
        return recommendation
    best = np.where(is_better, costs.mean, -np.inf).argmax()
    cost = Difference(summary.players[best], costs[best].to_interval(comparison_count))
    # The test of `skill` is unpaired on a fixed test set, and has little power there, so a player
    # that is closer to the most accurate one than to the constant also passes. So does any player
    # if the target is constant, as in the interim game.
    if not beats_constant and skill.mean <= cost.interval.value and constant_loss.mean > 0:
        recommendation = replace(recommendation, outcome=Outcome.NO_SKILL)
    return replace(recommendation, accuracy_cost=cost)
