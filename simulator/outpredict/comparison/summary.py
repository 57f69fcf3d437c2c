"""The summary of a variant in which each player covers only some of the units."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, override

import numpy as np
import pyarrow as pa

from outpredict.analysis.estimates import MIN_CLUSTER_COUNT, Estimate
from outpredict.analysis.significance import Ranking, compute_significance_sign, rank_players
from outpredict.analysis.summary import Summary, encode_categories
from outpredict.analysis.sums import ClusterSums
from outpredict.comparison import MARKET
from outpredict.comparison.clusters import adjust_intervals, compute_leave_one_out
from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.source import format_sample_name
from outpredict.store.directory import RunDirectory

_MAIN_METRICS = ("payoff", "share", "loss")
"""The metrics that are summed from the log at first. The others are summed if one is requested."""

_MAX_DOMINATED_FRACTION = 0.1
"""A player whose payoff is at most this fraction of its sum with the leader's has a ratio test."""


class PairwiseSummary(Summary):
    """A `Summary` whose duels are scored on the units that both players cover.

    A cell is one mean of the log: each player's solo match, and then its market seat or its duels.
    In a duel, only the ordered pairs that share a unit have a cell. One last, empty cell stands
    for all other pairs. `directory`, `index` and `segment` are as for `Summary`.

    Attributes:
        shared_unit_counts: players × rivals; the units of the whole table that both cover.
        pair_cells: players × rivals; the cell of each pair.
        pair_players, pair_rivals: the two players of each pair that has a cell, in cell order.
    """

    def __init__(self, directory: RunDirectory, index: int, segment: str | None = None) -> None:
        super().__init__(directory, index, segment)
        self._all_metrics, self._metrics = self._metrics, _MAIN_METRICS
        if self.is_duel:
            player_count = len(self.players)
            table = self.read_table("matches", index, ["player", "rival", "points"])
            self.shared_unit_counts = np.zeros((player_count, player_count), np.int64)
            players, rivals = self.encode_pairs(table)
            is_pair, counts = rivals >= 0, table["points"].to_numpy()
            self.shared_unit_counts[players[is_pair], rivals[is_pair]] = counts[is_pair]
            self.pair_players, self.pair_rivals = pairs = self.shared_unit_counts.nonzero()
            self.cell_count = player_count + len(self.pair_players) + 1
            self.pair_cells = np.full((player_count, player_count), self.cell_count - 1)
            self.pair_cells[pairs] = np.arange(player_count, self.cell_count - 1)

    @override
    def estimate_matrix(self, metric: str = "payoff", seat: int | None = 0) -> Estimate:
        if not self.is_duel or seat not in (None, 0, 1):
            return super().estimate_matrix(metric, seat)
        return self._estimate_cells(metric, self.pair_cells)

    def estimate_pairs(self, players: Any, rivals: Any, metric: str = "payoff") -> Estimate:
        """Return `metric` of the indices `players` against `rivals`, which broadcast."""
        return self._estimate_cells(metric, self.pair_cells[players, rivals])

    def compute_pair_means(self, metric: str) -> Floats:
        """Return the players × rivals means of `metric`, without the memory cost of samples."""
        return np.asarray(self._compute_means(metric)[self.pair_cells])

    @override
    def estimate_solo(self, metric: str = "payoff") -> Estimate:
        return self._estimate_cells(metric, np.arange(len(self.players)))

    @override
    def estimate_overall(self, metric: str = "payoff", seat: int | None = None) -> Estimate:
        """Return `metric` by player; in a duel, its mean over the rivals that the player met.

        A loss is the mean over the units that all players cover, since a player's may be easy.
        """
        if not self.is_duel:
            return super().estimate_overall(metric)
        if metric in ("loss", "rmse") or len(self.players) == 1:
            return self.estimate_solo(metric)
        if (metric, None) not in self._overall:
            sums = self.compute_test_sums(metric)
            self._overall[metric, None] = self.estimate_statistic(self._average_over_rivals, *sums)
        return self._overall[metric, None]

    @cached_property
    @override
    def ranking(self) -> Ranking:
        """The players that have enough units for a test, by mean payoff."""
        payoffs = self.estimate_overall()
        if self.is_duel:
            is_ranked = find_rankable(payoffs)
            payoffs = replace(payoffs, mean=np.where(is_ranked, payoffs.mean, np.nan))
        else:
            # A player with few units can still hold much of the market, and then must be ranked.
            is_ranked = find_rankable(adjust_intervals(payoffs, self.get_coverage("market_units")))
            is_ranked |= payoffs.mean >= payoffs.mean.max() - abs(payoffs.mean.max()) / 2
        comparison_count = self.count_comparisons(int(is_ranked.sum()), is_primary=True)
        ranking = rank_players(payoffs, comparison_count, is_ranked)
        if self.is_duel:
            return ranking
        return replace(ranking, is_top=ranking.is_top & ~self._find_dominated(ranking))

    @override
    def count_degrees_of_freedom(self, segment_fraction: float) -> float:
        """Return no cap, since `adjust_intervals` counts each estimate's clusters and units."""
        return np.inf

    @override
    def get_sums(self, metric: str) -> tuple[list[Floats], list[Floats]]:
        """Read the log again, with all metrics, if `metric` is not one of `_MAIN_METRICS`."""
        if metric not in self._metrics:
            self._metrics = self._all_metrics
            vars(self).pop("_sums", None)  # clears the cached property
        return super().get_sums(metric)

    @cached_property
    @override
    def _match_cells(self) -> Ints:
        if not self.is_duel:
            return super()._match_cells
        players, rivals = np.triu(self.shared_unit_counts).nonzero()
        return np.column_stack([self.pair_cells[players, rivals], self.pair_cells[rivals, players]])

    def get_coverage(self, column: str) -> ClusterSums:
        """Return `column` of the log table `coverage`, by cluster and player."""
        values = self.coverage[column].to_numpy().reshape(-1, len(self.players))
        sums = []
        for cluster_count, cluster_indices in self.index_clusters(self.coverage):
            indices = cluster_indices[:: len(self.players)]
            sums.append(np.zeros((cluster_count, len(self.players))))
            sums[-1][indices[indices >= 0]] = values[indices >= 0]
        return sums

    @cached_property
    def coverage(self) -> pa.Table:
        """The log table `coverage`. Each subset lists all players, the whole table first."""
        return self.read_table("coverage", MARKET)

    def read_table(self, name: str, variant_index: int, columns: Any = None) -> pa.Table:
        """Return `columns` of the log table `name` for one variant."""
        return pa.concat_tables(self.directory.iter_part_tables(name, variant_index, columns))

    def encode_pairs(self, table: pa.Table) -> tuple[Ints, Ints]:
        """Return the player indices of the columns `player` and `rival` of `table`."""
        indices = {name: index for index, name in enumerate(self.players)}
        return encode_categories(table["player"], indices), encode_categories(
            table["rival"], indices
        )

    def index_clusters(self, table: pa.Table) -> Iterable[tuple[int, Ints]]:
        """Yield each clustering's size, and the cluster of each row of `table` (−1 for none)."""
        for names in filter(None, (self.variant.sampling.stretches, self.variant.sampling.groups)):
            indices = {format_sample_name(name, self.segment): i for i, name in enumerate(names)}
            yield len(names), encode_categories(table["segment"], indices)

    @np.errstate(all="ignore")
    def estimate_statistic(
        self,
        statistic: Callable[..., Floats],
        *sums: ClusterSums,
        unit_counts: ClusterSums | None = None,
    ) -> Estimate:
        """Return `statistic` of the totals of `sums`, with a leave-one-cluster-out jackknife.

        `unit_counts` is as for `build_jackknife_estimate`.
        """
        replicates = (compute_leave_one_out(statistic, *row) for row in zip(*sums, strict=True))
        values = statistic(*(cluster_sums[0].sum(axis=0) for cluster_sums in sums))
        return self.build_jackknife_estimate(values, replicates, unit_counts)

    @np.errstate(all="ignore")
    def build_jackknife_estimate(
        self, values: Floats, replicates: Iterable[Floats], unit_counts: ClusterSums | None = None
    ) -> Estimate:
        """Return `values` with samples of jackknife pseudo-values.

        Args:
            values: the statistics on all units; by default, one for each player.
            replicates: for each clustering, clusters × `values`; the values without each cluster.
            unit_counts: the units behind each value by cluster; by default, each player's.
        """
        _, clusterings = self._sums
        samples = []
        for (_, template), replicate in zip(clusterings, replicates, strict=True):
            weights, changes = template.weights, np.moveaxis(values - replicate, 0, -1)
            deviations = np.where(weights > 0, changes * (weights.sum() / weights - 1), 0)
            samples.append(template.replace_means(values[..., None] + deviations))
        estimate = Estimate(values, tuple(samples))
        return adjust_intervals(estimate, unit_counts or self.get_coverage("market_units"))

    def sum_over_rivals(self, values: Floats) -> tuple[Floats, Floats]:
        """Return each player's sum and count of the finite `values` (pairs on the last axis)."""
        players, offsets = np.unique(self.pair_players, return_index=True)
        is_finite = np.isfinite(values)
        totals, counts = np.zeros((2, *values.shape[:-1], len(self.players)))
        totals[..., players] = np.add.reduceat(np.where(is_finite, values, 0), offsets, axis=-1)
        counts[..., players] = np.add.reduceat(is_finite, offsets, axis=-1, dtype=np.int32)
        return totals, counts

    @override
    def _estimate_cells(self, metric: str, cells: Any = np.s_[:]) -> Estimate:
        """Return `metric` in `cells`, with intervals adjusted for the clusters that each spans."""
        totals, weights = (
            [sums[:, cells] for sums in clusterings]
            for clusterings in self.compute_test_sums(metric)
        )
        estimate = self.estimate_statistic(np.divide, totals, weights, unit_counts=weights)
        # A loss on common units is not the mean of its clusters, which are weighted by all units.
        return replace(estimate, mean=self._compute_means(metric)[cells])

    @override
    def _index_contested_cells(self, seat: Ints, player: Ints, rival: Ints, is_solo: Mask) -> Ints:
        return self.pair_cells[player, rival] - len(self.players) if self.is_duel else player

    def _compute_means(self, metric: str) -> Floats:
        """Return each cell's mean of `metric` on all units."""
        overall_sums, _ = self._sums
        return overall_sums.compute_mean(metric)

    def _average_over_rivals(self, totals: Floats, weights: Floats) -> Floats:
        """Return each player's mean over its pairs of the cells' `totals / weights`."""
        return np.divide(*self.sum_over_rivals((totals / weights)[..., len(self.players) : -1]))

    def _find_dominated(self, ranking: Ranking) -> Mask:
        """Return the market's players that earn a significantly small fraction of the leader.

        The difference from a leader whose payoff varies over time can be insignificant even for
        a player that never wins. The ratio of the two payoffs is then stable.
        """
        payoffs = [totals[:, -len(self.players) :] for totals in self.get_sums("payoff")[0]]
        fractions = self.estimate_statistic(
            lambda totals: totals / (totals + totals[..., [ranking.leader]]), payoffs
        )
        signs = compute_significance_sign(
            fractions.map(lambda values: values - 0.5), ranking.comparison_count
        )
        # In a few clusters, chance alone can give one player almost every unit.
        spans_clusters = all(
            np.count_nonzero(totals[:, ranking.leader]) >= MIN_CLUSTER_COUNT for totals in payoffs
        )
        is_applicable = spans_clusters and (payoffs[0] >= 0).all()
        return np.asarray(is_applicable & (signs < 0) & (fractions.mean <= _MAX_DOMINATED_FRACTION))


def find_rankable(estimate: Estimate) -> Mask:
    """Return a mask of the players with an interval in `estimate`.

    If fewer than two have one, it marks all the players whose value is not NaN.
    """
    has_value = ~np.isnan(estimate.mean)
    has_interval = has_value & ~np.isnan(estimate.compute_margin())
    return np.asarray(has_interval if has_interval.sum() > 1 else has_value)
