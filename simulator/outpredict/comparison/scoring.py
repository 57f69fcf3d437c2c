"""Score a forecast table: each forecaster solo, all in one market, and each pair in a duel."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outpredict.comparison.clusters import compute_overlap
from outpredict.comparison.ratios import compute_group_ratios
from outpredict.comparison.reader import ForecastTable
from outpredict.core.errors import InputError, NonFiniteLossError
from outpredict.core.format import MatchTable
from outpredict.core.limits import afford
from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.source import Sampling, format_sample_name
from outpredict.core.totals import Totals
from outpredict.data.groups import GroupIndex
from outpredict.data.sampling import CLUSTER_COUNT, build_cluster_samples
from outpredict.game.accumulator import ScoreAccumulator

BLOCK_SIZE = 2**22
"""The approximate number of predicted values that are scored at a time."""

_FLOATS_PER_LOG_ROW = 25
"""The memory that a row of the log takes while it is written, in float64 values."""


class Scores:
    """The scores of every unit of `table`.

    Attributes:
        pairs: pairs × 2; the players that share a unit, with the lower index first.
        sampling: the clusters from which intervals are estimated.
        subsets: the unit indices of each segment, each cluster, and each cluster of a segment.
        market: the scores of each player's solo match, and then of the market.
        duel: the accumulator of the pairs, which `iter_duel_totals` scores.
        coverage: for each subset, and under None for all units, 3 × players: the units that each
            covers, their weight, and the weight that it would win if winners were random.
    """

    def __init__(self, table: ForecastTable) -> None:
        self.table, self.player_count = table, len(table.forecasts.names)
        rules = table.rules
        rules = rules.for_table(table.truth, table.weight) if rules.scale == "auto" else rules
        self.rules = rules.scaled_to(table.truth, table.weight)
        self._block_size = max(BLOCK_SIZE // (self.player_count * rules.form.width), 1)
        self.pairs = self._find_pairs()
        self.sampling, clusters = self._build_clusters()
        self.subsets = {
            name: np.flatnonzero(mask) for name, mask in table.segments.items()
        } | clusters
        row_count = self.pairs.size * len(self.subsets)
        afford(_FLOATS_PER_LOG_ROW * row_count, "These results by pair", ("by",))

        self._partition = set(self.sampling.groups or self.sampling.stretches)
        """The names of subsets that contain each unit once, so that their sums are the totals."""
        players = np.arange(self.player_count)
        solo = MatchTable.from_matches(players[:, None], "alone")
        market = MatchTable.from_matches(players[None, :], "player", self.player_count)
        duels = MatchTable.from_matches(self.pairs, "pair", self.player_count)
        self.market = self._create_accumulator(solo + market, is_pairwise_complete=False)
        self.duel = self._create_accumulator(duels, is_pairwise_complete=True)
        self.coverage = {name: np.zeros((3, self.player_count)) for name in (None, *self.subsets)}
        for start, predictions in self._iter_blocks():
            self._accumulate_market(predictions, start)
            self._accumulate_coverage(~rules.form.find_missing(predictions), start)
        self.coverage[None] += sum(self.coverage.get(name, 0) for name in self._partition)
        start = 0
        for name in filter(self.subsets.__contains__, self.sampling.stretches):
            self.market.timeline[start] = self.market.segments[name]
            start += len(self.subsets[name])

    def select_solo_scores(self) -> ScoreAccumulator:
        """Return the solo matches of `market`, which the duel's log repeats."""
        market, seats = self.market, slice(self.player_count)
        solo = self._create_accumulator(market.match_table[seats], is_pairwise_complete=False)
        solo.totals, solo.calibration = select_seats(market.totals, seats), market.calibration
        solo.segments = {key: select_seats(item, seats) for key, item in market.segments.items()}
        solo.timeline = {key: select_seats(item, seats) for key, item in market.timeline.items()}
        return solo

    def iter_duel_totals(self) -> Iterator[tuple[str | None, Totals]]:
        """Yield the pairs' totals in each subset by its name, and last on all units under None.

        Each subset is scored only when it is requested, since many pairs take much memory.
        """
        for name, units in self.subsets.items():
            totals = self.rules.create_totals(len(self.duel.match_table), is_pairwise_complete=True)
            for start in range(0, len(units), self._block_size):
                block = units[start : start + self._block_size]
                predictions = self.table.take_predictions(block)
                totals.add(self.duel.score_points(block, predictions, quotes=None, winners=None))
            if name in self._partition:
                self.duel.totals.add(totals)
            yield name, totals
        yield None, self.duel.totals

    def iter_group_ratios(self) -> Iterator[tuple[str | None, Floats, Floats | None]]:
        """Yield each subset's name, and its log ratios: within it and, for a cluster, without.

        A table without `ratio_groups` yields nothing.
        """
        for segment in () if self.table.ratio_groups is None else (None, *self.table.segments):
            for clustering in filter(None, (self.sampling.stretches, self.sampling.groups)):
                names = [format_sample_name(name, segment) for name in clustering]
                names = [name for name in names if name in self.subsets]
                clusters = [self.subsets[name] for name in names]
                overall, *by_cluster = compute_group_ratios(
                    self.table, self.rules, self.pairs, clusters
                )
                yield from zip(names, *by_cluster, strict=True)
            yield segment, overall, None

    def _iter_blocks(self) -> Iterator[tuple[int, Floats]]:
        """Yield the index of the first unit, and the predictions, of each block of units."""
        for start in range(0, len(self.table.truth), self._block_size):
            yield start, self.table.take_predictions(np.s_[start : start + self._block_size])

    def _find_pairs(self) -> Ints:
        """Return `pairs`. The predictions are read only until every pair has shared a unit."""
        is_complete = (
            self.table.forecasts.counts_by_unit[self.table.scored_units] == self.player_count
        )
        shares_unit = np.full((self.player_count, self.player_count), is_complete.any())
        for _, predictions in () if shares_unit.all() else self._iter_blocks():
            is_given = (~self.rules.form.find_missing(predictions)).astype(np.float32)
            shares_unit |= is_given @ is_given.T > 0
            if shares_unit.all():
                break
        return np.argwhere(np.triu(shares_unit, 1))

    def _build_clusters(self) -> tuple[Sampling, dict[str, Ints]]:
        """Divide the units into clusters of groups, blocks of time, or both."""
        table = self.table
        groups, times = table.dependence.groups, table.dependence.times
        # The log has a row for each pair in each cluster, so many pairs get fewer clusters.
        # The count is halved at each of these numbers of seats.
        count = 2 * CLUSTER_COUNT // 2 ** int(np.searchsorted([5000, 50_000], self.pairs.size))
        blocks = times
        if times is not None and count < CLUSTER_COUNT:
            blocks = GroupIndex(times).get_row_offset(times) * count // len(times)
        sampling, clusters = build_cluster_samples(
            len(table.truth), groups, blocks, table.segments, count
        )
        if table.target_dates is not None:
            block_units = [clusters[name] for name in sampling.stretches if name in clusters]
            sampling = replace(sampling, overlap=compute_overlap(table.target_dates, block_units))
        # A segment that lies within one cluster, such as one store, gets clusters of its own.
        for segment in table.segments:
            for clustering, codes in ((sampling.groups, groups), (sampling.stretches, times)):
                names = [format_sample_name(name, segment) for name in clustering]
                used_names = clusters.keys() & names
                if codes is not None and len(used_names) == 1:
                    units = clusters.pop(used_names.pop())
                    clusters |= _split_units(units, codes[units], names)
        return sampling, clusters

    def _create_accumulator(
        self, match_table: MatchTable, is_pairwise_complete: bool
    ) -> ScoreAccumulator:
        return ScoreAccumulator(
            self.rules,
            match_table,
            match_table.player,
            self.table.truth,
            self.subsets,
            is_pairwise_complete=is_pairwise_complete,
            partition=self._partition,
            weight=self.table.weight,
            reserve=self.table.reserve,
        )

    def _accumulate_market(self, predictions: Floats, start: int) -> None:
        """Add the `predictions` of the units from `start` to `market`, or name an invalid one."""
        try:
            self.market.accumulate_scores(predictions, start)
        except NonFiniteLossError as error:
            values, column = predictions[error.row], self.table.truth_column
            with np.errstate(all="ignore"):
                losses = self.rules.losses(values, self.table.truth[start : start + len(values)])
            unit = start + (~np.isfinite(losses) & ~self.rules.form.find_missing(values)).argmax()
            raise InputError(
                f"{column.reader.name}, the unit at {column.describe_rows([int(unit)])}: "
                f"{self.table.forecasts.names[error.row]!r} can't be scored, because {error}. "
                "Correct the forecast, or choose another loss."
            ) from None

    def _accumulate_coverage(self, is_given: Mask, start: int) -> None:
        """Add the players × units mask `is_given`, of the units from `start`, to `coverage`."""
        stop, ones = start + is_given.shape[1], np.ones(is_given.shape[1])
        weight = ones if self.table.weight is None else self.table.weight[start:stop]
        values = np.stack([ones, weight, weight / is_given.sum(axis=0)])
        for name, units in self.subsets.items():
            indices = units[slice(*units.searchsorted([start, stop]))] - start
            self.coverage[name] += values.take(indices, axis=1) @ is_given.take(indices, axis=1).T


def select_seats(totals: Totals, seats: slice) -> Totals:
    """Return a view of `totals` for the entries `seats` of its match table."""
    return replace(totals, sums=totals.sums[:, seats])


def _split_units(units: Ints, codes: Ints, names: list[str]) -> dict[str, Ints]:
    """Divide `units` among `names` by their `codes`, or at random if all have the same code."""
    ranks = np.unique(codes, return_inverse=True)[1]
    if not ranks.any():
        ranks = np.random.default_rng(0).permutation(len(units))
    indices = ranks * len(names) // (ranks.max() + 1)
    return {names[index]: units[indices == index] for index in np.unique(indices)}
