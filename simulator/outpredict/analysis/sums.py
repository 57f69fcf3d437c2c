"""Running sums of the log's metrics by sample and cell, whose size is independent of the log's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from outpredict.core.points import Floats, Ints

_MIN_RELATIVE_LOSS = 1e-6
"""The lower bound on a player's loss over its match's mean loss, which keeps logarithms finite."""

type ClusterSums = Sequence[Floats]
"""An array (samples, cells or players) for each partition: by time, group or repetition."""


class MetricSums:
    """Weighted sums of each metric, as samples × cells. NaN values count as missing.

    The first `player_count` cells are the players' solo matches.
    """

    def __init__(self, sample_count: int, cell_count: int, player_count: int) -> None:
        self.shape, self._player_count = (sample_count, cell_count), player_count
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros(sample_count * cell_count))

    def add_rows(
        self, sample: Ints, cell: Ints, weight: Any, metrics: Mapping[str, Floats]
    ) -> None:
        """Add log rows, given each row's `sample` and `cell` index and its `weight` (or 1.0)."""
        index = sample.astype(np.int64) * self.shape[1] + cell
        np.add.at(self._sums["weight"], index, weight)
        for metric, values in metrics.items():
            values = values * weight if np.ndim(weight) else values
            if (is_missing := np.isnan(values)).any():  # the player abstained on every point
                np.add.at(self._sums[f"missing {metric}"], index, is_missing * weight)
                values = np.where(is_missing, 0.0, values)
            np.add.at(self._sums[metric], index, values)

    @property
    def weights(self) -> Floats:
        """Each sample's weight, from the solo cells: others may count it once for each seat."""
        solo_weights = self._sums["weight"].reshape(self.shape)[:, : self._player_count]
        return np.asarray(solo_weights.max(axis=1))

    def get_totals_and_weights(self, metric: str) -> tuple[Floats, Floats]:
        """Return the weighted totals of `metric`, and the weights of its non-missing values."""
        weights, missing = self._sums["weight"], self._sums.get(f"missing {metric}")
        weights = weights if missing is None else weights - missing
        return self._sums[metric].reshape(self.shape), weights.reshape(self.shape)

    @np.errstate(invalid="ignore")
    def compute_mean(self, metric: str) -> Floats:
        """Return each cell's weighted mean of `metric` over all samples."""
        totals, weights = self.get_totals_and_weights(metric)
        return np.asarray(totals.sum(axis=0) / weights.sum(axis=0))


@np.errstate(all="ignore")
def compute_sample_means(totals: Floats, weights: Floats, sample_weights: Floats) -> Floats:
    """Return cells × samples values whose mean under `sample_weights` is each cell's mean.

    `totals` and `weights` are samples × cells. Where a cell's weights are not proportional to
    `sample_weights`, its mean is a ratio estimator, and the values are its linearisation.
    """
    sizes, cell_weights = sample_weights[:, None], weights.sum(axis=0)
    if sizes.all() and (weights * sizes[0] == sizes * weights[0]).all():
        return (totals / weights).T
    mean, scale = totals.sum(axis=0) / cell_weights, sizes.sum() / cell_weights
    return np.asarray(mean + (totals - mean * weights) * scale / np.where(sizes, sizes, 1.0)).T


@np.errstate(all="ignore")
def restore_share_variance(
    match_cells: Ints, totals: Floats, weights: Floats, losses: Floats
) -> Floats:
    """Return `totals` of wins, with the variance between few clusters that saturation removes.

    A share near 0 or 1 hardly responds to errors that a cluster's units have in common, so a few
    clusters that agree by chance show no variance. Losses are unbounded, and still show it. If a
    share p is logistic in the log loss ratio, its slope p(1 − p) is below the 1/4 of equal players
    by (2p − 1)² / 4. That much of each cluster's residual log ratio is added to its share. The
    sums over all clusters don't change.

    Args:
        match_cells: matches × seats; the cells of the players that compete with each other.
        totals, weights, losses: clusters × cells; the summed wins (shares or payoffs), unit
            weights and losses.
    """
    if (seat_count := match_cells.shape[1]) < 2:
        return totals
    weights, losses = weights[:, match_cells], losses[:, match_cells]
    logs = np.log((losses / losses.mean(axis=-1, keepdims=True)).clip(_MIN_RELATIVE_LOSS))
    weights = np.where(np.isfinite(logs), weights, 0)
    weighted_logs = np.nan_to_num(logs - logs.mean(axis=-1, keepdims=True)) * weights
    residuals = weighted_logs - weights * weighted_logs.sum(axis=0) / weights.sum(axis=0)
    # Means, not totals: the cells of one match may pool different numbers of seats.
    mean_wins = np.nan_to_num(totals[:, match_cells].sum(axis=0) / weights.sum(axis=0))
    prize = mean_wins.sum(axis=-1, keepdims=True)
    # The normalized Herfindahl index of the shares, which is (2p − 1)² for two seats. It is
    # clipped because payoffs of opposite sign make it unbounded.
    herfindahl = ((mean_wins / prize) ** 2).sum(axis=-1, keepdims=True)
    saturation = (seat_count * herfindahl.clip(max=1) - 1) / (seat_count - 1)
    restored = totals.copy()
    restored[:, match_cells] -= np.nan_to_num(residuals * prize * saturation / 2)
    return restored
