"""The standardizer and the ridge solver behind every linear model of the built-in strategies."""

from typing import NamedTuple, Self

import numpy as np

from outpredict import Floats, Ints

CONSTANT_TOLERANCE = 1e-14
"""A column that varies by less than this fraction of its mean is constant."""

RANK_TOLERANCE = 1e-12
"""An eigenvalue below this fraction of the largest one is rounding error."""


class Standardizer:
    """Scales each column to mean 0 and variance 1. Missing values and constant columns become 0.

    Args:
        X: the training rows, with NaN for a missing value.
        weight: the weight of each row.
        mark_missing: append a 0/1 indicator for each column that is partly missing in `X`.
        skip_missing: take the variance over the observed values, not over the imputed column.

    Attributes:
        mean: each column's mean over its observed values.
        scale: each column's standard deviation; 0 if it is constant.
    """

    def __init__(
        self,
        X: Floats,
        weight: Floats | None = None,
        *,
        mark_missing: bool = False,
        skip_missing: bool = False,
    ) -> None:
        X = np.asfortranarray(X)  # NumPy is slow to reduce the columns of a narrow row-major array
        is_observed = ~np.isnan(X)
        weight = np.ones(len(X)) if weight is None else weight
        observed_weight = np.maximum(weight @ is_observed, 1e-300)
        self.mean: Floats = weight @ np.where(is_observed, X, 0) / observed_weight
        squares = weight @ np.where(is_observed, X - self.mean, 0) ** 2
        self.scale: Floats = np.sqrt(
            squares / (observed_weight if skip_missing else weight.sum() or 1)
        )
        # The range, unlike the variance, is free of the mean's rounding error.
        weighted_rows = X if weight.all() else X[weight > 0]
        low, high = (f.reduce(weighted_rows, initial=np.nan) for f in (np.fmin, np.fmax))
        self.scale[~(high - low > CONSTANT_TOLERANCE * np.abs(self.mean))] = 0
        is_partly_missing = is_observed.any(axis=0) & ~is_observed.all(axis=0)
        self._marked_columns: Ints = np.flatnonzero(is_partly_missing if mark_missing else [])

    def transform(self, X: Floats) -> Floats:
        """Return the standardized columns of `X`, followed by any missing-value indicators."""
        is_missing, factors = np.isnan(X), 1 / np.where(self.scale, self.scale, np.inf)
        scaled = np.where(is_missing, 0, (X - self.mean) * factors)
        return np.hstack([scaled, is_missing[:, self._marked_columns]])


class RidgePath(NamedTuple):
    """The ridge regressions of centered Y on centered X for every penalty, from one decomposition.

    In the singular value decomposition X = U·diag(√`eigenvalues`)·`components`, zero eigenvalues
    are left out. `projected_targets` is UᵀY.
    """

    eigenvalues: Floats
    components: Floats
    projected_targets: Floats

    @property
    def singular_values(self) -> Floats:
        return np.sqrt(self.eigenvalues)

    @classmethod
    def from_gram(cls, gram: Floats, cross_products: Floats) -> Self:
        """Decompose from `gram`, which is XᵀX, and `cross_products`, which is XᵀY."""
        eigenvalues, Vt = _decompose_gram(gram)
        return cls(eigenvalues, Vt, Vt @ cross_products / np.sqrt(eigenvalues)[:, None])

    @classmethod
    def from_rows(cls, X: Floats, Y: Floats | None = None) -> Self:
        """Decompose XᵀX or XXᵀ, whichever is smaller. Without `Y` there are no targets."""
        Y = X[:, :0] if Y is None else Y
        if X.shape[1] <= len(X):
            return cls.from_gram(X.T @ X, X.T @ Y)
        eigenvalues, Ut = _decompose_gram(X @ X.T)
        return cls(eigenvalues, Ut @ X / np.sqrt(eigenvalues)[:, None], Ut @ Y)

    def solve(self, penalties: Floats) -> Floats:
        """Return the coefficients for each of `penalties`, as penalties × targets × features."""
        denominators = self.eigenvalues + penalties[:, None, None]
        shrunk = self.singular_values * self.projected_targets.T / denominators
        # One product for each penalty, so that its rounding doesn't depend on the other penalties.
        return np.asarray(shrunk @ self.components)

    def scale_features(self, factors: Floats) -> RidgePath:
        """Return the path for the columns of X multiplied by `factors`.

        The rank stays as it is, so a feature with a tiny factor is not mistaken for rounding error.
        """
        order = np.argsort(-factors)  # largest first, or the SVD loses the small ones
        root = (self.singular_values[:, None] * self.components * factors)[:, order]
        V, singular_values, Ut = np.linalg.svd(root.T, full_matrices=False)
        return RidgePath(singular_values**2, V[np.argsort(order)].T, Ut @ self.projected_targets)


def fit_ridge_path(
    X: Floats, Y: Floats, weight: Floats | None = None
) -> tuple[RidgePath, Floats, Floats]:
    """Return the ridge path of `Y` on `X` with row weights `weight`, and the means of `X` and `Y`.

    The intercepts for given coefficients are `y_mean - coefficients @ x_mean`.
    """
    fractions = np.full(len(X), 1 / len(X)) if weight is None else weight / weight.sum()
    x_mean, y_mean = fractions @ X, fractions @ Y
    X, Y = X - x_mean, Y - y_mean
    if weight is not None:
        X, Y = (matrix * np.sqrt(weight)[:, None] for matrix in (X, Y))
    return RidgePath.from_rows(X, Y), x_mean, y_mean


def _decompose_gram(gram: Floats) -> tuple[Floats, Floats]:
    """Return the nonzero eigenvalues of `gram`, and their eigenvectors as rows."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_nonzero = eigenvalues > RANK_TOLERANCE * eigenvalues.max(initial=0)
    return eigenvalues[is_nonzero], eigenvectors[:, is_nonzero].T
