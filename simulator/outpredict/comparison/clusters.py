"""Standard errors from sums by cluster, where clusters are few or a value spans only some."""

from collections.abc import Callable, Sequence

import numpy as np
lazy from scipy.special import stdtrit

from outpredict.analysis.estimates import MIN_CLUSTER_COUNT, Estimate
from outpredict.analysis.sums import ClusterSums
from outpredict.core.points import Floats, Ints

MIN_UNIT_COUNT = 10
"""An interval needs this many units, and `MIN_CLUSTER_COUNT` clusters or all."""

_CHUNK_SIZE = 2**20
"""The approximate number of sums that a statistic is given at a time."""
_AUTOCORRELATION_ALLOWANCE = 3
"""The variance inflation that a short series gets without `overlap`; at most its blocks − 1."""
_MAX_INFLATION = 50
"""The limit on the variance inflation for overlap, which is infinite for identical windows."""


def compute_leave_one_out(statistic: Callable[..., Floats], *sums: Floats) -> Floats:
    """Return, for each cluster, `statistic` of the totals of `sums` over the other clusters.

    Clusters are the first axis. Totals are never subtracted, so a sum of zeros is exactly 0.
    """
    is_included = 1 - np.eye(len(sums[0]))
    chunk_count = min(sums[0].size // _CHUNK_SIZE + 1, len(is_included))
    return np.concatenate(
        [
            statistic(*(np.tensordot(chunk, array, 1) for array in sums))
            for chunk in np.array_split(is_included, chunk_count)
        ]
    )


def compute_overlap(target_dates: Ints, blocks: Sequence[Ints]) -> float:
    """Return `Sampling.overlap` for `blocks` of units whose `target_dates` may coincide.

    Overlapping forecast windows share the errors of their common dates, so their means vary less
    than independent ones. The result is the variance inflation if errors depended on the date
    alone, beyond the part that the estimator's allowance for autocorrelation supplies.
    """
    date_count = target_dates.max() + 1
    fractions = np.array(
        [np.bincount(target_dates[units], minlength=date_count) / len(units) for units in blocks]
    )
    covariances = fractions @ fractions.T
    variance_of_mean = covariances.mean()
    degrees_of_freedom = max(len(blocks) - 1, 1)
    naive_variance = (covariances.diagonal().mean() - variance_of_mean) / degrees_of_freedom
    inflation = variance_of_mean / max(naive_variance, variance_of_mean / _MAX_INFLATION)
    return max(float(inflation) / min(degrees_of_freedom, _AUTOCORRELATION_ALLOWANCE) - 1, 0.0)


def adjust_intervals(estimate: Estimate, unit_counts: ClusterSums) -> Estimate:
    """Widen the intervals of values that span only some clusters, by the ratio of t quantiles.

    A value whose `unit_counts` are below `MIN_UNIT_COUNT` or `MIN_CLUSTER_COUNT` gets no interval.
    """
    adjusted, mean = [], np.asarray(estimate.mean)[..., None]
    for samples, counts in zip(estimate.samples, unit_counts, strict=True):
        spanned, available = np.count_nonzero(counts, axis=0), np.count_nonzero(samples.weights)
        has_enough = spanned >= min(MIN_CLUSTER_COUNT, available)
        has_enough &= counts.sum(axis=0) > MIN_UNIT_COUNT - 0.5  # weighted counts are fractional
        sizes = np.arange(available + 1).clip(2)
        widths = stdtrit(sizes - 1, 0.995) * np.sqrt(sizes / (sizes - 1))
        factors = np.where(has_enough, widths[spanned] / widths[-1], np.nan)[..., None]
        adjusted.append(samples.replace_means(mean + (samples.means - mean) * factors))
    return Estimate(estimate.mean, tuple(adjusted))
