"""The centers of `ebcf-plus`: a convex combination of cross-fitted regressions."""

from collections.abc import Callable

import numpy as np
lazy from scipy.optimize import nnls

from outpredict import Floats, Ints
from outpredict_strategies.linear import Standardizer, fit_ridge_path
from outpredict_strategies.shrinkage.gaussian_process import fit_gaussian_process
from outpredict_strategies.shrinkage.items import Items
from outpredict_strategies.shrinkage.priors import estimate_positive_variance
from outpredict_strategies.shrinkage.regressions import (
    SLOW_BOOSTING,
    Centers,
    Regression,
    cross_fit_centers,
    cross_fit_mean,
    make_constant,
)

MIN_ITEMS = 10
"""With fewer items, no regression is tried."""
MAX_COVARIATES = 100
"""Splines and the Gaussian process get at most this many covariates: the most correlated."""
UNIFORMITY_PENALTY = 10.0
"""Shrinks the stack's weights towards equal ones, in units of one item's squared error."""
KNOT_COUNT = 6
"""A covariate's spline basis has at most this many cosines, less the constant one."""


def cross_fit_members(items: Items, folds: Ints, rng: np.random.Generator) -> dict[str, Centers]:
    """Return each regression's out-of-fold centers by name, with `items` weighted by precision.

    Without covariates, or with fewer than `MIN_ITEMS` items, the only regression is the mean.
    """
    z, variance = items.z, items.variance
    weight = 1 / (variance + estimate_positive_variance(z - z.mean(), variance))
    mean = cross_fit_mean(z, weight, folds)
    if not items.columns or len(z) < MIN_ITEMS:
        return {"mean": mean}
    standardizer = Standardizer(items.X, skip_missing=True)
    X = standardizer.transform(items.X)
    low, high = X.min(axis=0), X.max(axis=0)  # new items are clipped to this range

    def cross_fit_screened(fit: Callable[[Floats, Ints], Regression], limit: int | None) -> Centers:
        """Cross-fit `fit(X, indices)` on the `limit` covariates most correlated with the values."""

        def fit_fold(indices: Ints) -> Regression:
            correlation = np.abs((z[indices] - z[indices].mean()) @ X[indices])
            kept = np.sort(np.argsort(-correlation)[:limit])
            regression = fit(X[np.ix_(indices, kept)], indices)
            return lambda new: regression(standardizer.transform(new).clip(low, high)[:, kept])

        return cross_fit_centers(fit_fold, items.X, folds)

    def fit_additive(X: Floats, indices: Ints) -> Regression:
        expand = build_spline_basis(X)
        regression = fit_ridge_loo(expand(X), z[indices], weight[indices])
        return lambda new: regression(expand(new))

    return {
        "mean": mean,
        "ridge": cross_fit_screened(
            lambda X, indices: fit_ridge_loo(X, z[indices], weight[indices]), limit=None
        ),
        "splines": cross_fit_screened(fit_additive, MAX_COVARIATES),
        "process": cross_fit_screened(
            lambda X, indices: fit_gaussian_process(X, z[indices], variance[indices], rng),
            MAX_COVARIATES,
        ),
        "trees": SLOW_BOOSTING.cross_fit(items.X, z, weight, folds, rng),
    }


def stack_members(members: list[Centers], z: Floats, variance: Floats) -> tuple[Centers, Floats]:
    """Return the convex combination of `members` that best predicts `z`, and its weights.

    Each item's error is scaled by its total variance: the noise `variance` plus the prior's.
    """
    centers = np.column_stack([member.out_of_fold for member in members])
    total_variance = variance + estimate_positive_variance(z - centers.mean(axis=1), variance)
    errors = (centers - z[:, None]) / np.sqrt(total_variance)[:, None]
    errors /= np.sqrt(np.mean(errors.mean(axis=1) ** 2)) or 1.0
    # The last row asks for a sum of 1. It sets only the solution's length, not its direction.
    system = np.vstack(
        [errors, UNIFORMITY_PENALTY**0.5 * np.eye(len(members)), np.ones(len(members))]
    )
    weights = nnls(system, np.append(np.zeros(len(system) - 1), 1))[0]
    weights /= weights.sum()
    terms = [(w, member.predict) for w, member in zip(weights, members, strict=True) if w]
    stacked = Centers(centers @ weights, lambda X: np.asarray(sum(w * f(X) for w, f in terms)))
    return stacked, weights


def build_spline_basis(X: Floats) -> Regression:
    """Return the expansion of each covariate into piecewise-linear cosines of its rank in `X`.

    The k-th cosine is damped by 1/k, so that ridge penalizes roughness, as a smoothing spline does.
    """
    levels, curves = np.linspace(0, 1, 33), []
    for index, column in enumerate(X.T):
        knots, counts = np.unique(np.quantile(column, levels, method="nearest"), return_counts=True)
        rank = (counts.cumsum() - counts / 2) / len(levels)
        orders = np.arange(1, max(2, min(KNOT_COUNT, len(knots))))
        curves += [(index, knots, np.cos(np.pi * k * rank) / k) for k in orders]
    return lambda new: np.column_stack([np.interp(new[:, j], x, y) for j, x, y in curves])


def fit_ridge_loo(X: Floats, z: Floats, weight: Floats) -> Regression:
    """Return the ridge regression of `z` on `X`, with row weights `weight`.

    Of 25 penalties it takes the one with the least leave-one-out error, computed in closed form.
    """
    weight = weight / weight.mean()
    path, x_mean, (z_mean,) = fit_ridge_path(X, z[:, None], weight)
    if not len(path.singular_values):
        return make_constant(z_mean)
    eigenvalues, root = path.eigenvalues[:, None], np.sqrt(weight)[:, None]
    U = ((X - x_mean) * root) @ (path.components.T / path.singular_values)
    penalties = eigenvalues.max() * np.logspace(-6, 2, 25)
    shrinkage = eigenvalues / (eigenvalues + penalties)
    residuals = (z[:, None] - z_mean) * root - U @ (shrinkage * path.projected_targets)
    leverages = weight[:, None] / len(z) + U**2 @ shrinkage
    best = np.argmin(((residuals / (1 - leverages).clip(1e-12)) ** 2).sum(axis=0))
    coefficients = path.solve(penalties[[best]])[0, 0]
    return lambda new: z_mean + (new - x_mean) @ coefficients
