"""From matrices of costs, prizes and losses to shares and totals, by way of `kernels`."""

from dataclasses import dataclass
from math import isfinite, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outpredict.core import kernels
from outpredict.core.errors import NonFiniteLossError
from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.rule_types import EXPONENTIAL, LOWEST
from outpredict.core.totals import ANSWERED, COMMON_LOSS, LOSS, Totals

CHUNK_LOSS_COUNT = 2**16
"""About how many losses are scored at a time, so that they stay in the CPU cache."""


class Offers(NamedTuple):
    """The costs that decide who wins, and the inputs of `kernels.compute_tolerance`."""

    cost: Floats
    errors: Floats
    magnitudes: Floats


def split_points(forecaster_count: int, point_count: int) -> list[slice]:
    """Return slices that divide `point_count` points into chunks that fit in the CPU cache."""
    chunk_count = -(-point_count // min(max(CHUNK_LOSS_COUNT // forecaster_count, 256), 4096))
    size = -(-point_count // (32 * chunk_count)) * 32  # whole iterations of the SIMD loops
    return [slice(start, start + size) for start in range(0, point_count, size)]


def is_finite(values: Floats) -> bool:
    """Return whether the sum of `values` is finite, which is faster than testing each."""
    return isfinite(kernels.sum_values(values.reshape(-1)))


def find_abstentions(predictions: Floats, loss: Floats, may_abstain: Mask | bool) -> Mask:
    """Return a mask of the `predictions` that are NaN, in the rows that `may_abstain`.

    Raises:
        NonFiniteLossError: some other prediction, or its `loss`, is not finite.
    """
    abstained: Mask = np.isnan(predictions) & np.reshape(may_abstain, (-1, 1))
    row_sums = loss.sum(axis=1, where=~abstained) + predictions.sum(axis=1, where=~abstained)
    for row in np.flatnonzero(~np.isfinite(row_sums)).tolist():
        values, losses = predictions[row, ~abstained[row]], loss[row, ~abstained[row]]
        worst = np.argmax(np.where(np.isfinite(losses), np.abs(values), np.inf))
        raise NonFiniteLossError(row, values[worst])
    return abstained


def compute_shares(offers: Offers, rivals: Offers, odds: int, splits_ties: bool) -> Floats:
    """Return the share of its point that each of `offers` wins.

    The arrays of `rivals` have a first axis of rivals; their other axes broadcast with `offers`.
    """
    rival_count, *rival_shape = rivals.cost.shape
    shape, size = np.broadcast_shapes(offers.cost.shape, rival_shape), prod(rival_shape)
    rival_cost, rival_bounds = _flatten_costs_and_bounds(rivals, rivals.cost.shape)
    return kernels.compute_shares(
        *_flatten_costs_and_bounds(offers, shape),
        rival_cost.reshape(rival_count, size),
        rival_bounds.reshape(rival_count, size),
        _flatten_array(np.arange(size).reshape(rival_shape), shape),
        odds,
        splits_ties,
    ).reshape(shape)


def _flatten_costs_and_bounds(offers: Offers, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Return the costs and bounds of `offers`, broadcast to `shape` and flattened.

    The bounds may overwrite `offers.errors`.
    """
    cost, errors, magnitudes = (_flatten_array(np.asarray(a, np.float64), shape) for a in offers)
    kernels.compute_bounds(cost[None], errors[None], magnitudes)
    return cost, errors


def _flatten_array(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Return `array`, broadcast to `shape`, as a writable vector; a view if it has that shape."""
    if array.shape == shape and array.flags.writeable:
        return array.ravel()
    return np.full(shape, array).ravel()


@dataclass
class MatchScorer:
    """Adds chunks of points to `totals`, for the matches that `rows` and `offsets` list.

    In its methods each matrix is forecasters × points, `weight` has each point's weight, and
    `abstained` is None if no forecaster abstained. `loss` and `values` are 0 on an abstention.
    """

    rows: Ints
    offsets: Ints
    splits_ties: bool
    totals: Totals

    def add_losses(self, loss: Floats, weight: Floats, abstained: Mask | None) -> None:
        """Count the points, and add each seat's `loss` on those that it predicted."""
        totals, sums, total_weight = self.totals, self.totals.sums, kernels.sum_values(weight)
        totals.point_count += len(weight)
        totals.weight += total_weight
        if abstained is None:
            totals.common_point_count += len(weight)
            totals.common_weight += total_weight
            sums[ANSWERED] += total_weight
            sums[LOSS] += (loss_sums := kernels.sum_rows(loss, weight, self.rows))
            is_count = totals.is_pairwise_complete  # see `totals.PAIR_POINT_COUNT`
            sums[COMMON_LOSS] += len(weight) if is_count else loss_sums
            return
        is_common, answered = ~abstained.any(axis=0), np.where(abstained, 0.0, 1.0)
        totals.common_point_count += int(is_common.sum())
        totals.common_weight += weight[is_common].sum()
        if totals.is_pairwise_complete:
            kernels.accumulate_pair_losses(loss, answered, weight, self.rows, sums)
        else:
            sums[ANSWERED] += kernels.sum_rows(answered, weight, self.rows)
            sums[LOSS] += kernels.sum_rows(loss, weight, self.rows)
            sums[COMMON_LOSS] += kernels.sum_rows(loss, weight * is_common, self.rows)

    def add_winnings(
        self,
        offers: Offers,
        odds: int,
        values: Floats,
        loss: Floats,
        weight: Floats,
        abstained: Mask | None,
    ) -> None:
        """Allocate the points by `offers` and `odds`, and add the `values` and `loss` won.

        `odds` is `LOWEST`, `EXPONENTIAL` or `LINEAR`. This may overwrite `offers.errors`.
        """
        cost, terms = offers.cost, np.ascontiguousarray(offers.errors)
        rows, offsets, sums = self.rows, self.offsets, self.totals.sums
        is_scored, answered = np.zeros(len(offsets) - 1, bool), np.empty((0, 0))
        if self.totals.is_pairwise_complete and abstained is not None:
            answered = np.where(abstained, 0.0, 1.0)
        arrays = (values, loss, weight, answered, rows, offsets, is_scored, sums)
        # The kernels go from the fastest to the most general. Each is called only if some matches
        # are still unscored, so a run compiles only those that it needs.
        if odds == LOWEST:
            tolerances = kernels.compute_bounds(cost, terms, offers.magnitudes)
            if cost is loss:  # the lowest loss wins, and nobody abstains
                kernels.score_untied_pairs(
                    loss, tolerances, values[0], weight, rows, offsets, is_scored, sums
                )
            if not is_scored.all() and (np.diff(offsets)[~is_scored] <= 2).any():
                kernels.score_pairs(cost, terms, self.splits_ties, *arrays)
        elif odds == EXPONENTIAL:
            terms = np.exp(np.minimum(cost.min(axis=0), 1e308) - cost)
        if not is_scored.all():
            kernels.score_matches(cost, terms, odds, self.splits_ties, *arrays)
