"""Searching for the candidate with the highest payoff, and confirming its gain on held-out data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from outpredict.analysis.estimates import Estimate, Interval
from outpredict.analysis.significance import TIE_TOLERANCE, compute_significance_sign
from outpredict.core.errors import InputError
from outpredict.data.holdout import LoadedSource, split_holdout
from outpredict.execution.job import load_job
from outpredict.scenario.players import Player
from outpredict.scenario.resolve import Challenge, Variant
from outpredict.tuning.candidates import CandidateSet
from outpredict.tuning.counter_response import build_held_out_source, estimate_counter_loss
from outpredict.tuning.evaluation import CandidateEvaluator, replace_game_settings

type Stage = Literal["data", "rival", "search", "iterate", "replies", "confirm", "counter"]

SHORT_RUN_CELLS, MIN_FEATURE_COUNT = 1_000_000, 10
MIN_SHORT_REPETITIONS, MAX_SHORT_REPETITIONS = 5, 20
"""Replies are slow to fit, and only a large gain justifies one. They play a short run: as many
repetitions as use `SHORT_RUN_CELLS` rows times features in total, within these limits."""


@dataclass(frozen=True, repr=False)
class TuningResult:
    """The result of a search. `outpredict.Tuning` documents the public fields."""

    choice: str
    best_alone: str
    baseline: str
    rivals: list[str]
    search: pd.DataFrame
    confirmation: pd.DataFrame
    payoff_interval: tuple[float, float]
    confirmed: bool
    held_out: int | None
    replies: list[str]
    gain_if_countered: float | None
    interval_if_countered: tuple[float, float] | None
    _player: Player
    game: Mapping[str, Any]
    """The rules of the game, as a run records them."""
    _variant: Variant = field(compare=False)
    """The matches of the choice, on all the rows."""
    _data: Any = field(compare=False)

    @property
    def params(self) -> dict[str, Any]:
        """The parameters of the choice."""
        return dict(self._player.strategy)

    @property
    def gain(self) -> float:
        """The choice's payoff per row minus the baseline's, on the held-out data."""
        return float(self.confirmation.loc[self.baseline, "gain"])

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `gain`."""
        low, high = self.confirmation.loc[self.baseline, ["low", "high"]]
        return float(low), float(high)

    @property
    def cycle(self) -> list[str]:
        """The part of `replies` that repeats. A cycle of one player is an equilibrium."""
        return self.replies[self.replies.index(self.replies[-1]) : -1] if self.replies else []


class Tuner:
    """The stages of one tuning, and the holdout split that they share.

    Args:
        roles: the candidates, rivals and baseline.
        evaluator: plays the matches.
        holdout: the fraction of the rows that is reserved for the confirmation.
        notify: called at the start of each stage, with the names or notes that concern it.
    """

    def __init__(
        self,
        roles: CandidateSet,
        evaluator: CandidateEvaluator,
        holdout: float,
        notify: Callable[[Stage, Sequence[str]], None],
    ) -> None:
        self.roles, self.evaluator, self.notify = roles, evaluator, notify
        self.variant = variant = replace(roles.variant, log_points=False)
        self.data, first = variant.source.load(), roles.candidates[:1]
        challenge = Challenge(tuple(first), tuple(roles.rivals or first))
        draw = replace(variant, players=[*roles.players.values()], challenge=challenge).make_draw(0)
        self.split = split_holdout(variant.source, self.data, draw, holdout)
        deal = variant.source.deal(self.data, draw)
        self.sample = deal.stream.take(np.arange(0))
        row_count = sum(map(len, [deal.stream, *deal.seats]))
        cell_count = row_count * max(len(self.sample.columns), MIN_FEATURE_COUNT)
        affordable = min(SHORT_RUN_CELLS // cell_count, variant.repetitions)
        self.short_run_repetitions = int(
            np.clip(affordable, MIN_SHORT_REPETITIONS, MAX_SHORT_REPETITIONS)
        )
        self.search_variant = replace(variant, source=self.split.search)
        self.confirmation_variant = replace_game_settings(
            replace(variant, source=self.split.confirmation, seed=variant.seed + 1), on_error="stop"
        )
        self.rivals = roles.rivals

    def search_and_confirm(self, iterate: bool, replies: bool) -> TuningResult:
        """Select the best candidate on the search data, and test its gain on the held-out data.

        Args:
            iterate: also iterate best responses among the candidates.
            replies: also try best-response strategies built on the best candidates, and estimate
                the gain that remains if the rivals respond in turn.
        """
        for note in self.variant.source.describe(self.data):
            self.notify("data", [note])
        replies = replies and self.variant.game.feedback == "none"
        if replies and self.variant.game.auction:
            self.roles.add_margin_sweeps()
        self.rivals = rivals = self.rivals or [self._find_strongest_candidate()]
        self.notify("search", self.roles.candidates)
        search = self._score_in_search(self.roles.candidates, rivals)
        best_alone = _select_best_alone(search)
        baseline = self.roles.baseline or self._select_baseline(search["payoff"], best_alone)
        choice = leader = _select_best(search["payoff"], baseline)
        path = self._iterate_best_responses(list(search.index), leader) if iterate else []
        if replies:
            search, choice = self._search_replies(search, leader)

        self.notify("confirm", [choice])
        variant, finalists = self.confirmation_variant, [choice, baseline, best_alone, leader]
        if choice != leader:  # it is a reply, which is slow to fit
            variant = replace(variant, repetitions=2 * self.short_run_repetitions)
        table, payoff, game = self.evaluator.score_candidates(variant, finalists, rivals)
        gains = payoff[0] - payoff  # the choice is the first finalist
        gain = gains[table.index.get_loc(baseline)]
        confirmed = bool(compute_significance_sign(gain) > 0)
        countered = self._subtract_counter_loss(gain, choice) if replies and confirmed else None
        choice_payoff = payoff[0].to_interval()
        return TuningResult(
            choice=choice,
            best_alone=best_alone,
            baseline=baseline,
            rivals=rivals,
            search=search.sort_values("payoff", ascending=False, kind="stable"),
            confirmation=table.assign(gain=gains.mean, **gains.compute_interval()),
            payoff_interval=(choice_payoff.low, choice_payoff.high),
            confirmed=confirmed,
            held_out=self.split.held_out,
            replies=path,
            gain_if_countered=countered.value if countered else None,
            interval_if_countered=(countered.low, countered.high) if countered else None,
            game=game,
            _player=self.roles.players[choice],
            _variant=self._build_deployment_variant(choice),
            _data=self.data,
        )

    def _score_in_search(self, candidates: Sequence[str], rivals: Sequence[str]) -> pd.DataFrame:
        """Return the metrics of `candidates` against `rivals` on the search data."""
        return self.evaluator.score_candidates(self.search_variant, candidates, rivals).table

    def _find_strongest_candidate(self) -> str:
        """Return the candidate with the highest solo payoff in a short run on the search data.

        In an auction a solo payoff says nothing, so the mean against all candidates decides.
        """
        self.notify("rival", candidates := self.roles.candidates)
        variant = replace_game_settings(self.search_variant, feedback="none")
        variant = replace(variant, repetitions=min(variant.repetitions, self.short_run_repetitions))
        if not variant.game.auction:
            scores = self.evaluator.score_candidates(variant, candidates, candidates[:1])
            return _select_best_alone(scores.table)
        models = [name for name in candidates if not self.roles.players[name].strategy.replies]
        scores = self.evaluator.score_candidates(
            variant, models or candidates, models or candidates
        )
        return str(scores.table["payoff"].idxmax())

    def _select_baseline(self, payoffs: pd.Series, best_alone: str) -> str:
        """Return the default baseline, given the candidates' `payoffs` in the search.

        In an auction it is the best flat margin. Otherwise it is the rival's own setting, if there
        is one rival and it is a candidate, or else `best_alone`.
        """
        rival = self.rivals[0]
        default = rival if set(self.rivals) == {rival} and rival in payoffs else best_alone
        flat = payoffs[[not self.roles.players[name].strategy.replies for name in payoffs.index]]
        return _select_best(flat, default) if self.variant.game.auction and len(flat) else default

    def _iterate_best_responses(self, candidates: list[str], start: str) -> list[str]:
        """Return `start`, the best of `candidates` against it, and so on until one repeats."""
        path, rival_count = [start], 1 if self.variant.format.cells == "pair" else len(self.rivals)
        while path[-1] not in path[:-1]:
            self.notify("iterate", path[-1:])
            payoffs = self._score_in_search(candidates, path[-1:] * rival_count)["payoff"]
            path.append(_select_best(payoffs, path[-1]))
        return path

    def _search_replies(self, search: pd.DataFrame, leader: str) -> tuple[pd.DataFrame, str]:
        """Return the table `search` with rows for the replies, and the new choice.

        A reply is harder to deploy, so it replaces `leader` only if it is significantly better.
        Replies play fewer repetitions. To be comparable with the other rows, their payoffs and
        shares are those of `leader` in `search` plus their paired differences from it, and their
        losses are its losses times the paired ratios.
        """
        ranking = search["payoff"].sort_values(ascending=False, kind="stable").index
        if not (names := self.roles.add_replies(list(ranking), self.sample)):
            return search, leader
        self.notify("replies", names)
        variant = replace(self.search_variant, repetitions=self.short_run_repetitions)
        table, payoff, _ = self.evaluator.score_candidates(
            replace_game_settings(variant, on_error="forfeit"), [leader, *names], self.rivals
        )
        paired = ["payoff", "share", "payoff_alone"]
        table[paired] += search.loc[leader, paired] - table.loc[leader, paired]
        losses = ["loss", "winner_loss", "loss_alone"]
        table[losses] *= (search.loc[leader, losses] / table.loc[leader, losses]).fillna(1)
        # The leader is the first row.
        better = table["payoff"][compute_significance_sign(payoff - payoff[0]) > 0]
        choice = leader if better.empty else str(better.idxmax())
        return pd.concat([search, table.drop(index=leader)]), choice

    def _subtract_counter_loss(self, gain: Estimate, choice: str) -> Interval:
        """Return the `gain` of `choice` that remains if the rivals reply, with its interval."""
        self.notify("counter", self.rivals)
        variant = replace(self.confirmation_variant, source=build_held_out_source(self.split))
        loss = estimate_counter_loss(self.evaluator, variant, choice, self.rivals)
        # Both terms rise with the choice's payoff, so treating them as independent is conservative.
        return gain.add_independent(-loss).to_interval()

    def _build_deployment_variant(self, choice: str) -> Variant:
        """Return the matches of `choice` on all rows, with the defaults that depend on the data."""
        source = self.variant.source
        preloaded = replace(self.variant, source=LoadedSource(source=source, data=self.data))
        job = load_job(self.evaluator.build_scenario(preloaded, [choice], self.rivals))
        return replace(job.variants[0], source=source)


def validate_settings(variant: Variant, holdout: float, iterate: bool) -> None:
    """Raise `InputError` if `variant` can't be tuned with this `holdout` and `iterate`."""
    if not 0 < holdout < 1:
        raise InputError(f"`holdout` must be a fraction between 0 and 1; got {holdout:g}.")
    if variant.format.cells not in ("pair", "player"):
        message = f"tuning needs rivals in a duel or a market; got {variant.game.format}."
        raise InputError(message, ("game", "format"))
    if variant.repetitions == 1:
        raise InputError("the gain's interval needs at least 2; got 1.", ("repetitions",))
    if iterate and not variant.symmetric:
        message = (
            f"`iterate` swaps the players, so it needs seats of one size: {variant.seat_sizes}."
        )
        raise InputError(message, ("data", "train"))


def _select_best(payoffs: pd.Series, incumbent: str) -> str:
    """Return the player with the highest of `payoffs`; on a tie, `incumbent`."""
    is_unbeaten = incumbent in payoffs and payoffs[incumbent] >= payoffs.max() - TIE_TOLERANCE
    return incumbent if is_unbeaten else str(payoffs.idxmax())


def _select_best_alone(scores: pd.DataFrame) -> str:
    """Return the player with the highest solo payoff in `scores`; on a tie, the most accurate."""
    is_beaten = scores["payoff_alone"] < scores["payoff_alone"].max() - TIE_TOLERANCE
    return str(scores[~is_beaten].sort_values("loss_alone", kind="stable").index[0])
