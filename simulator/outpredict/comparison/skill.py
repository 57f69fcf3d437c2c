"""Relative skill: the geometric mean of a forecaster's loss ratios to all forecasters."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from outpredict.analysis.estimates import Estimate
from outpredict.analysis.significance import Ranking, rank_players
from outpredict.analysis.summary import encode_categories
from outpredict.comparison import DUEL
from outpredict.comparison.clusters import compute_leave_one_out
from outpredict.comparison.summary import PairwiseSummary, find_rankable
from outpredict.core.points import Floats, Ints


class PooledSkill:
    """Relative skill from each pair's ratio of mean losses over all the units that it shares.

    An array of log ratios has the ordered pairs of `duel` on its last axis. It is not finite for
    a pair that has no ratio.
    """

    def __init__(self, duel: PairwiseSummary) -> None:
        self.duel = duel

    @cached_property
    def log_ratios(self) -> Floats:
        """Each pair's log ratio on all units."""
        (cluster_losses, *_), _ = self.duel.get_sums("loss")  # every clustering has the same total
        return self._compute_log_ratios(cluster_losses.sum(axis=0))

    def iter_cluster_skill(self, *, leave_out: bool) -> Iterator[Floats]:
        """Yield each clustering's log skill within each cluster, or without it if `leave_out`."""

        def compute_skill(losses: Floats) -> Floats:
            return self._compute_log_skill(self._compute_log_ratios(losses))

        for losses in self.duel.get_sums("loss")[0]:
            yield (
                compute_leave_one_out(compute_skill, losses) if leave_out else compute_skill(losses)
            )

    @cached_property
    def log_skill(self) -> Estimate:
        """The logarithm of each player's relative skill; NaN if it has no ratio to any rival."""
        if len(self.duel.players) == 1:  # a lone player's skill is exactly 1
            return Estimate(np.zeros(1))
        return self.duel.build_jackknife_estimate(
            self._compute_log_skill(self.log_ratios), self.iter_cluster_skill(leave_out=True)
        )

    @cached_property
    def ranking(self) -> Ranking:
        """The players by relative skill.

        The leader is significantly ahead only of players to which its own ratio is below 1, since
        a mean over rivals can favour a player that met only weak ones.
        """
        duel, is_ranked = self.duel, find_rankable(self.log_skill)
        comparison_count = duel.count_comparisons(
            int(is_ranked.sum()), is_primary=duel.ranking.is_significant
        )
        ranking = rank_players(-self.log_skill, comparison_count, is_ranked)
        beaten = duel.pair_rivals[(duel.pair_players == ranking.leader) & (self.log_ratios < 0)]
        is_beaten = np.isin(np.arange(len(is_ranked)), beaten)
        return replace(ranking, is_top=ranking.is_top | (ranking.is_ranked & ~is_beaten))

    def _compute_log_skill(self, log_ratios: Floats) -> Floats:
        """Return each player's mean of its finite `log_ratios` and of its own log ratio, 0."""
        if len(self.duel.players) == 1:
            return np.zeros((*log_ratios.shape[:-1], 1))
        totals, counts = self.duel.sum_over_rivals(log_ratios)
        return np.where(counts > 0, totals / (counts + 1), np.nan)

    @np.errstate(all="ignore")
    def _compute_log_ratios(self, losses: Floats) -> Floats:
        """Return the log ratios of `losses`, which has each cell's summed loss on its last axis."""
        duel, log_losses = self.duel, np.log(losses)
        rival_cells = duel.pair_cells[duel.pair_rivals, duel.pair_players]
        return log_losses[..., len(duel.players) : -1] - log_losses[..., rival_cells]


class GroupSkill(PooledSkill):
    """Relative skill from each pair's geometric mean over groups of the ratios within a group.

    The ratios are read from the log table `ratios`, which has a row for each unordered pair.
    """

    def __init__(self, duel: PairwiseSummary) -> None:
        super().__init__(duel)
        self._table = duel.read_table("ratios", DUEL)

    @cached_property
    def log_ratios(self) -> Floats:
        names = self._table["segment"]
        if self.duel.segment is None:
            indices = np.where(names.is_null(), 0, -1)
        else:
            indices = encode_categories(names, {self.duel.segment: 0})
        return np.asarray(self._read_log_ratios("log_ratio", 1, indices)[0])

    def iter_cluster_skill(self, *, leave_out: bool) -> Iterator[Floats]:
        for cluster_count, indices in self.duel.index_clusters(self._table):
            column = "log_ratio_without" if leave_out else "log_ratio"
            yield self._compute_log_skill(self._read_log_ratios(column, cluster_count, indices))

    def _read_log_ratios(self, column: str, cluster_count: int, indices: Ints) -> Floats:
        """Return `column` as clusters × ordered pairs. `indices` has each row's cluster, or −1."""
        duel, table = self.duel, self._table.filter(indices >= 0)
        (players, rivals), values = duel.encode_pairs(table), table[column].to_numpy()
        ratios = np.full((cluster_count, duel.cell_count), np.nan)
        ratios[indices[indices >= 0], duel.pair_cells[players, rivals]] = values
        ratios[indices[indices >= 0], duel.pair_cells[rivals, players]] = -values
        return ratios[:, len(duel.players) : -1]
