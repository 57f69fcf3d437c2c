"""Means with confidence intervals. They keep their samples, so that differences are paired."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from outpredict.core.points import Floats, Ints, Mask

CONFIDENCE = 0.95

MIN_CLUSTER_COUNT = 6
"""One of two equal players wins all of n clusters with probability 2^(1 − n): under 5% from 6."""

_MAX_AUTOCORRELATION = 0.9
_MAX_FEW_CLUSTERS = 9
"""Up to this many clusters, a variance is corrected for the bias of unequal cluster sizes."""

type SampleKind = Literal["repetitions", "groups", "stretches"]


class Interval(NamedTuple):
    """A point estimate and its confidence interval. Unknown entries are NaN."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


class Samples(NamedTuple):
    """The means of an array of statistics on each part of a partition of the data."""

    kind: SampleKind
    """The parts: batches of repetitions, independent clusters, or consecutive time blocks."""
    means: Floats
    """The statistics' axes, followed by one axis for the samples."""
    weights: Floats
    """Each sample's number of repetitions, or its total row weight. Empty samples have 0."""
    overlap: float = 0.0
    """The variance inflation for rows that the samples reuse; see `Sampling.overlap`."""
    max_degrees_of_freedom: float = np.inf
    row_weights: Floats | None = None
    """Each sample's total row weight, if the rows have unequal weights."""

    def replace_means(self, means: Floats) -> Samples:
        """Return the same partition with other `means`."""
        return Samples(self.kind, means, *self[2:])

    def subtract_paired(self, other: Samples) -> Samples:
        """Return the differences from `other`, on the samples that both have."""
        count = min(len(self.weights), len(other.weights))
        return Samples(
            self.kind,
            self.means[..., :count] - other.means[..., :count],
            np.minimum(self.weights[:count], other.weights[:count]),
            max(self.overlap, other.overlap),
            min(self.max_degrees_of_freedom, other.max_degrees_of_freedom),
            None if self.row_weights is None else self.row_weights[:count],
        )

    def estimate_variance(self) -> tuple[Any, Any]:
        """Return the variance of each statistic's overall mean, and its degrees of freedom.

        The variance is NaN if there are no degrees of freedom, as with a single sample.
        """
        is_used = self.weights > 0
        count, total_weight = int(is_used.sum()), self.weights.sum()
        df = min(count - 1, self.max_degrees_of_freedom)
        if df <= 0:
            return np.full(self.means.shape[:-1], np.nan)[()], 1.0
        means = self.means if is_used.all() else self.means[..., is_used]
        fractions = self.weights[is_used] / total_weight
        residuals = means - (means @ fractions)[..., None]
        floor = self._estimate_variance_floor(residuals, is_used)
        if self.kind == "repetitions":
            variance = np.maximum(residuals**2 @ fractions / (count - 1), floor)
            return variance * (1 + self.overlap * total_weight), df
        # The HC2 cluster-robust estimator, which is unbiased if a cluster's variance falls with
        # its size. If it doesn't, a few unequal clusters have a large `bias`, which is removed.
        # A few large clusters also leave few degrees of freedom (Satterthwaite).
        influence = residuals * (fractions / np.sqrt(1 - fractions))
        concentration = fractions @ fractions
        bias = fractions**2 / (1 - fractions) @ (1 - 2 * fractions + concentration) / concentration
        correction = min(float(bias), 1.0) if count <= _MAX_FEW_CLUSTERS else 1.0
        variance = np.maximum((influence**2).sum(axis=-1) / correction, floor)
        balance = float(concentration**2 / (fractions**4).sum()) / count
        df = max(min(balance * (count - 1), df), 1.0)
        if self.kind == "groups":
            return variance, df
        effective_count = _count_effective_blocks(influence)
        df = np.maximum(df * effective_count / count, min(df, 2.0))
        return variance * (1 + self.overlap) * (count - 1) / (effective_count - 1), df

    def _estimate_variance_floor(self, residuals: Floats, is_used: Mask) -> Any:
        """Return the variance of a weighted mean if all samples have the same variance.

        It guards against the few heavily weighted rows agreeing by chance, which would make the
        robust estimate too low. `residuals` has only the samples that `is_used` selects.
        """
        if self.row_weights is None or np.count_nonzero(self.row_weights[is_used]) < 2:
            return 0.0
        fractions = self.row_weights[is_used] / self.row_weights[is_used].sum()
        has_weight = fractions > 0
        # The means of repetitions are linearised, which scales each residual by its row weight.
        scale = self.weights[is_used][has_weight] / self.weights.sum() / fractions[has_weight]
        return (residuals[..., has_weight] * scale).var(axis=-1, ddof=1) * (fractions @ fractions)

    def sample_bootstrap_weights(self, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` × samples multiplier weights for a single statistic.

        Their products with `means` follow the Student-t distribution of its sampling error.
        Applied to another statistic on the same samples, they give its correlated error.
        """
        variance, df = self.estimate_variance()
        fractions = self.weights / self.weights.sum()
        sample_variance = (self.means - self.means @ fractions) ** 2 @ fractions
        weights: Floats = _draw_standard_normal(count, len(fractions)) * np.sqrt(fractions)
        weights -= np.outer(weights.sum(axis=1), fractions)
        weights *= np.sqrt(df / rng.chisquare(df, (count, 1)))
        weights *= np.sqrt(variance / sample_variance) if sample_variance else 0.0
        return weights


@dataclass(frozen=True)
class Estimate:
    """An array of means, and one `Samples` for each source of error. With none, it is exact."""

    mean: Any
    samples: tuple[Samples, ...] = ()

    def __getitem__(self, key: Any) -> Estimate:
        return self.map(lambda values: values[key])

    def __neg__(self) -> Estimate:
        return self.map(np.negative)

    def __add__(self, other: Estimate) -> Estimate:
        return self - -other

    def __sub__(self, other: Estimate) -> Estimate:
        if [s.kind for s in self.samples] != [s.kind for s in other.samples]:
            return self.add_independent(-other)
        paired = map(Samples.subtract_paired, self.samples, other.samples, strict=True)
        return Estimate(self.mean - other.mean, tuple(paired))

    def add_independent(self, other: Estimate) -> Estimate:
        """Return the sum with `other` without pairing the samples: both errors count in full."""
        mean = self.mean + other.mean
        zeros = np.zeros((*np.shape(mean), 1))
        samples = (*self.samples, *other.samples)
        return Estimate(mean, tuple(s.replace_means(s.means + zeros) for s in samples))

    def map(self, linear: Callable[[Any], Any]) -> Estimate:
        """Apply the function `linear`, which must act on leading axes, to means and samples."""
        samples = tuple(s.replace_means(linear(s.means)) for s in self.samples)
        return Estimate(linear(self.mean), samples)

    def average(self, axis: int = 0, where: Any = True) -> Estimate:
        """Average along `axis` the entries that are not NaN and that the mask `where` selects."""
        is_selected = ~np.isnan(self.mean) & where
        if is_selected.all():
            return self.map(lambda values: values.mean(axis=axis))

        @np.errstate(invalid="ignore")
        def average_selected(values: Any) -> Any:
            mask = is_selected if values.ndim == is_selected.ndim else is_selected[..., None]
            return values.sum(axis=axis, where=mask) / mask.sum(axis=axis)

        return self.map(average_selected)

    @np.errstate(all="ignore")
    def divide_by_magnitude(self, base: Estimate) -> Estimate:
        """Return this scalar divided by |`base`|, with the error of the delta method."""
        ratio = self.mean / np.abs(base.mean)
        residual = self - base.map(lambda values: values * (ratio * np.sign(base.mean)))
        return Estimate(ratio, residual.map(lambda values: values / np.abs(base.mean)).samples)

    def compute_margin(self, comparison_count: Any = 1) -> Any:
        """Return the intervals' half-widths, Bonferroni-corrected for `comparison_count` tests.

        A half-width is NaN where the samples give no interval.
        """
        tail = (1 - CONFIDENCE) / 2 / np.maximum(comparison_count, 1)
        squares = (stdtrit(df, tail) ** 2 * variance for variance, df in self._variances)
        return np.sqrt(sum(squares, 0 * self.mean))  # the start keeps the mean's shape and NaNs

    def compute_interval(self, comparison_count: Any = 1) -> dict[str, Any]:
        """Return the columns `low` and `high`, corrected for `comparison_count` tests."""
        margin = self.compute_margin(comparison_count)
        return {"low": self.mean - margin, "high": self.mean + margin}

    def to_interval(self, comparison_count: Any = 1) -> Interval:
        """Return this scalar with its interval, corrected for `comparison_count` tests."""
        return Interval(*map(float, (self.mean, *self.compute_interval(comparison_count).values())))

    def stack_samples(self) -> Floats:
        """Return the mean followed by all sample means, along a new last axis."""
        return np.concatenate([self.mean[..., None], *(s.means for s in self.samples)], axis=-1)

    @cached_property
    def _variances(self) -> list[tuple[Any, Any]]:
        """The variance and the degrees of freedom of each source of error."""
        return [samples.estimate_variance() for samples in self.samples]


def estimate_mean(
    values: Floats, groups: Ints | None = None, weights: Floats | None = None
) -> Estimate:
    """Return the weighted mean of `values` over its last axis, with a cluster-robust error.

    Args:
        values: an array whose last axis runs over rows.
        groups: each row's cluster. By default rows are independent.
        weights: each row's weight. By default they are equal.
    """
    is_weighted = weights is not None
    weights = np.ones(values.shape[-1]) if weights is None else weights
    codes = np.arange(len(weights)) if groups is None else np.unique_inverse(groups)[1]
    group_weights = np.bincount(codes, weights)
    totals = np.apply_along_axis(lambda row: np.bincount(codes, row * weights), -1, values)
    means = totals / np.where(group_weights > 0, group_weights, 1.0)
    samples = Samples(
        "groups", means, group_weights, row_weights=group_weights if is_weighted else None
    )
    return Estimate(values @ weights / weights.sum(), (samples,))


def _count_effective_blocks(influence: Floats) -> Any:
    """Return the effective sample size of the series `influence`, under an AR(1) model."""
    count, sum_of_squares = influence.shape[-1], (influence**2).sum(axis=-1)
    squared_steps = (np.diff(influence) ** 2).sum(axis=-1)
    correlation = 1 - squared_steps / np.maximum(2 * sum_of_squares, 1e-300) - 1 / count
    # A short series underestimates its autocorrelation r by about (1 + 3r) / count. Twice that
    # correction also covers the variance of the estimate.
    correlation += 2 * (1 + 3 * np.maximum(correlation, 0)) / count
    correlation = np.clip(correlation, 0, _MAX_AUTOCORRELATION)
    return np.maximum(count * (1 - correlation) / (1 + correlation), 2)


@lru_cache(maxsize=4)
def _draw_standard_normal(row_count: int, column_count: int) -> Floats:
    """Return normal variates with a fixed seed, so that a log always gives the same results."""
    return np.random.default_rng(column_count).standard_normal((row_count, column_count))
