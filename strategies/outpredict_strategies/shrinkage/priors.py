"""Priors for an item's true mean μ, and the posteriors that they give.

An item's value z has noise variance v (`variance`). Its prior has center m and variance A
(`prior_variance`), and `residual` is z − m. The shrinkage factor is b = v / (A + v).
"""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.optimize import minimize

from outpredict import Floats
from outpredict_strategies.linear import Standardizer
from outpredict_strategies.shrinkage.regressions import Centers, make_constant

# The normal, three wider ones for the tails, and four off center for skew. They are too broad to
# follow the bumps of a sample, or much of the shape of noise that isn't Gaussian.
MIXTURE_MEANS = np.array([0, 0, 0, 0, -0.3, 0.3, -1.25, 1.25])[:, None]
MIXTURE_VARIANCES = np.array([1, 4, 16, 100, 0.4, 0.4, 1.5, 1.5])[:, None]
NORMAL_PSEUDO_COUNT = 20
"""The number of items added to the first component, which shrinks the mixture to the normal."""
EM_STEPS = 60
INTERCEPT_SD, SLOPE_SD, CURVATURE_SD = 3.0, 0.2, 0.1
"""The standard deviations of the normal priors on the coefficients of log A."""


class Normal:
    """A normal prior: the standardized true mean, (μ − m) / √A, is N(0, 1)."""

    def compute_posterior(
        self, residual: Floats, variance: Floats, prior_variance: Floats
    ) -> tuple[Floats, Floats]:
        """Return the posterior mean of the noise z − μ, and the posterior variance of μ."""
        b = variance / np.where(variance > 0, prior_variance + variance, 1)
        return b * residual, (1 - b) * variance


class CenterOnly(Normal):
    """For a regression that ignores the items' own values. Its posterior variance is NaN."""

    def compute_posterior(
        self, residual: Floats, variance: Floats, prior_variance: Floats
    ) -> tuple[Floats, Floats]:
        noise, _ = super().compute_posterior(residual, variance, prior_variance)
        return noise, np.full(len(noise), np.nan)


class Mixture(Normal):
    """A mixture of fixed normal distributions, with these `weights`."""

    def __init__(self, weights: Floats) -> None:
        self.weights = weights

    @classmethod
    def fit(cls, residual: Floats, variance: Floats, prior_variance: Floats) -> Self:
        """Return the mixture whose weights maximize the penalized likelihood, by the EM algorithm.

        Each `residual` is a draw from the mixture, scaled to `prior_variance`, plus noise of
        `variance`.
        """
        likelihood, _, _ = _evaluate_components(residual, variance, prior_variance)
        normal = np.eye(len(MIXTURE_MEANS))[0]
        weights = 0.7 * normal + 0.3 / len(MIXTURE_MEANS)  # start mostly at the normal
        for _ in range(EM_STEPS):
            counts = weights * (likelihood @ (1 / (weights @ likelihood)))
            weights = counts + NORMAL_PSEUDO_COUNT * normal
            weights = (weights / weights.sum()).clip(1e-12)  # a later outlier needs a tail
        return cls(weights)

    def compute_posterior(
        self, residual: Floats, variance: Floats, prior_variance: Floats
    ) -> tuple[Floats, Floats]:
        """Return the posterior mean of the noise and variance of the true mean, as `Normal` does.

        They blend the mixture's posterior, where the prior dominates `residual`, with the normal's.
        Heavy tails in the residuals may be the noise's, and then the normal's linear rule is the
        better one. The two cases can't be distinguished, so the mixture's weight is the prior's
        share in the kurtosis: A² / (A² + v²).
        """
        likelihood, deviation, b = _evaluate_components(residual, variance, prior_variance)
        responsibility = self.weights[:, None] * likelihood
        responsibility /= responsibility.sum(axis=0)
        mixed_noise = (responsibility * b * deviation).sum(axis=0)
        component_variance = (1 - b) * variance + (b * deviation - mixed_noise) ** 2
        mixed_variance = (responsibility * component_variance).sum(axis=0)
        normal_noise, normal_variance = super().compute_posterior(
            residual, variance, prior_variance
        )
        share = 1 / (1 + (variance / prior_variance) ** 2)
        between = share * (1 - share) * (mixed_noise - normal_noise) ** 2
        return (
            share * mixed_noise + (1 - share) * normal_noise,
            share * mixed_variance + (1 - share) * normal_variance + between,
        )


class Prior(NamedTuple):
    """The prior of each item's true mean: its center, its variance and its standardized shape."""

    centers: Centers
    prior_variance: Floats
    """One for each training item. New items get the mean."""
    distribution: Normal = Normal()
    diagnostics: Mapping[str, float] = {}

    @classmethod
    def from_grand_mean(cls, z: Floats, prior_variance: float) -> Self:
        """Return the normal prior with `prior_variance` around the mean of `z`."""
        predict = make_constant(z.mean())
        return cls(Centers(predict(z), predict), np.full(len(z), prior_variance))


def minimize_sure(residual: Floats, variance: Floats, leverage: float = 0.0) -> float:
    """Return the prior variance A ≥ 0 that minimizes Stein's unbiased risk estimate (SURE).

    SURE is Σ b²r² − 2(1 − h)bv. Here r is `residual`, v is the noise `variance`, b = v / (A + v),
    and h is `leverage`: the influence of an item's value on its own prior mean.
    """
    is_noisy = variance > 0
    if not is_noisy.any():  # SURE is flat, but exact residuals show A directly
        return float(np.mean(residual**2))
    v, group, count = np.unique(variance[is_noisy], return_inverse=True, return_counts=True)
    squares, expected = np.bincount(group, residual[is_noisy] ** 2), (1 - leverage) * count * v
    # Each variance's term falls until A = v(squares / expected − 1), and rises from there.
    minima = (v * (squares / expected - 1)).clip(0)
    low, high = minima.min(), minima.max()
    if low == high:
        return float(high)
    # Small folds can have several local minima: search the whole range before refining.
    grid = np.append(low, np.geomspace(max(low, 1e-4 * min(v[0], high)), high, 100))
    for _ in range(8):  # each pass refines the grid around its best point, by a factor of 4
        shrinkage_factors = (v / (A + v) for A in grid)
        best = int(np.argmin([b @ (b * squares - 2 * expected) for b in shrinkage_factors]))
        A = grid[best]
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 9)
    return float(A)


def estimate_positive_variance(residual: Floats, variance: Floats) -> float:
    """Return a rough, positive prior variance for `residual`, given the noise `variance`.

    It is the SURE estimate plus 5% of the median noise variance, or 1 if that is 0.
    """
    return (minimize_sure(residual, variance) + 0.05 * float(np.median(variance))) or 1.0


def fit_prior_variance(residual: Floats, variance: Floats, features: list[Floats]) -> Floats:
    """Return each item's prior variance A, with log A a quadratic function of `features`.

    It maximizes the likelihood of `residual` ~ N(0, A + `variance`). The design matrix is scaled so
    that each coefficient has a standard normal prior.
    """
    scores = [_compute_clipped_score(feature) for feature in features]
    pairs = combinations_with_replacement(scores, 2)
    design = np.array([
        np.full(len(residual), INTERCEPT_SD),
        *(SLOPE_SD * score for score in scores),
        *(CURVATURE_SD * _compute_clipped_score(first * second) for first, second in pairs),
    ])  # fmt: skip
    scale = estimate_positive_variance(residual, variance)
    squares, noise = residual**2 / scale, variance / scale

    def compute_objective(coefficients: Floats) -> tuple[float, Floats]:
        A = np.exp(coefficients @ design)
        total = A + noise
        value = np.sum(np.log(total) + squares / total) + coefficients @ coefficients
        return value / 2, design @ ((1 - squares / total) * A / total) / 2 + coefficients

    bounds = [(-8, 8)] * len(design)
    coefficients = minimize(compute_objective, np.zeros(len(design)), jac=True, bounds=bounds).x
    return np.asarray(scale * np.exp(coefficients @ design))


def _compute_clipped_score(values: Floats) -> Floats:
    """Return the z-scores of `values`, clipped to ±3."""
    column = values[:, None]
    return Standardizer(column).transform(column)[:, 0].clip(-3, 3)


def _evaluate_components(
    residual: Floats, variance: Floats, prior_variance: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return three arrays of mixture components × items.

    They are the likelihood of `residual`, relative to the item's largest; `residual` minus the
    component's mean; and the shrinkage factor, which is the noise `variance` over the total one.
    """
    total = MIXTURE_VARIANCES * prior_variance + variance
    deviation = residual - MIXTURE_MEANS * np.sqrt(prior_variance)
    log_likelihood = -(np.log(total) + deviation**2 / total) / 2
    return np.exp(log_likelihood - log_likelihood.max(axis=0)), deviation, variance / total
