"""Accumulating the scores of a table of matches along the test set."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from outpredict.core.format import MatchTable
from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.rules import Rules
from outpredict.core.totals import Totals


@dataclass
class ScoreAccumulator:
    """Scores blocks of points, and keeps the totals overall, by subset, by period and by round.

    Attributes:
        prediction_indices: for each entry of `match_table`, its row of the predictions.
        truth, weight, reserve: the label, and any weight and reserve price, of every point.
        subsets: the sorted point indices of each subset that has totals in `segments`.
        may_abstain: the rows of the predictions in which NaN is an abstention.
        is_pairwise_complete: whether a pair is scored only on the points that both predict.
        partition: names of `subsets` that hold every point exactly once. `totals` is then their
            sum, so that no point is scored twice.
        timeline: the totals of each period, by its first point.
        rounds: for the matches with replies, an accumulator for before the first round and for
            each round.
        calibration: `Form.compute_calibration_sums` of the solo matches, for vector predictions.
    """

    rules: Rules
    match_table: MatchTable
    prediction_indices: Ints
    truth: Floats
    subsets: Mapping[str, Ints]
    may_abstain: Mask | bool = True
    is_pairwise_complete: bool = False
    partition: Collection[str] = ()
    weight: Floats | None = None
    reserve: Floats | None = None
    segments: dict[str, Totals] = field(init=False, default_factory=dict)
    timeline: dict[int, Totals] = field(init=False, default_factory=dict)
    rounds: list[ScoreAccumulator] = field(init=False, default_factory=list)
    calibration: Floats | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.totals = self.rules.create_totals(len(self.match_table), self.is_pairwise_complete)

    @cached_property
    def _relative_weight(self) -> Floats:
        """Each point's weight divided by the mean weight; ones if there are no weights."""
        return np.ones(len(self.truth)) if self.weight is None else self.weight / self.weight.mean()

    def track_rounds(self, rounds: Sequence[Ints]) -> None:
        """Also score each of `rounds`, a `prediction_indices`, in the matches where they differ."""
        if not rounds:
            return
        table = self.match_table
        kept = np.isin(table.match, table.match[rounds[0] != rounds[-1]]) & ~table.is_solo
        self.rounds = [
            replace(self, match_table=table[kept], prediction_indices=indices[kept], subsets={})
            for indices in (rounds if kept.any() else ())
        ]

    def accumulate_scores(
        self,
        predictions: Floats,
        start: int,
        winners: Ints | None = None,
        period: int = 0,
        quotes: Floats | None = None,
    ) -> None:
        """Score the points from index `start` on, and add them to every total that includes them.

        `predictions`, `winners` and `quotes` cover just those points, and are as for
        `Rules.score`. `period` is the length of a period of `timeline`, or 0 for no timeline.
        """
        rules, span = self.rules, slice(start, start + predictions.shape[1])
        if not self.partition:
            self.totals.add(totals := self.score_points(span, predictions, quotes, winners))
            if period:
                _add_totals(self.timeline, start - start % period, totals)
        for accumulator in self.rounds:
            accumulator.accumulate_scores(predictions, start, quotes=quotes)
        if rules.form.vector and (is_solo := self.match_table.is_solo).any():
            truth = self.truth[span]
            weight = self._relative_weight[span]
            forecasts = rules.round_predictions(predictions[self.prediction_indices[is_solo]])
            sums = rules.form.compute_calibration_sums(forecasts, truth, weight)
            self.calibration = sums if self.calibration is None else self.calibration + sums
        for name, indices in self.subsets.items():
            indices = indices[slice(*indices.searchsorted([span.start, span.stop]))]
            if len(columns := indices - start):
                totals = self.score_points(
                    indices,
                    predictions.take(columns, axis=1),
                    None if quotes is None else quotes.take(columns, axis=1),
                    None if winners is None else winners[columns],
                )
                _add_totals(self.segments, name, totals)
                if name in self.partition:
                    self.totals.add(totals)

    def score_points(
        self, points: slice | Ints, predictions: Floats, quotes: Floats | None, winners: Ints | None
    ) -> Totals:
        """Return the totals on `points`, which the other arguments cover, and store nothing."""
        return self.rules.score(
            predictions,
            self.truth[points],
            self.prediction_indices,
            self.match_table.offsets,
            self.may_abstain,
            winners,
            self.is_pairwise_complete,
            None if self.weight is None else self.weight[points],
            None if self.reserve is None else self.reserve[points],
            quotes,
        )


def _add_totals[Key](totals_by_key: dict[Key, Totals], key: Key, totals: Totals) -> None:
    """Add `totals` to `totals_by_key[key]`, or store them there if `key` is new."""
    if totals_by_key.setdefault(key, totals) is not totals:
        totals_by_key[key].add(totals)
