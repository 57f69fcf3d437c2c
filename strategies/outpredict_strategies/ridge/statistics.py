"""What ridge keeps of its training rows: sums of products, or the rows while they are smaller."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import outpredict_strategies.ridge.kernels as kernels
from outpredict import Floats, Points, afford
from outpredict_strategies.linear import RidgePath, Standardizer
from outpredict_strategies.utils import (
    count_targets,
    get_features,
    get_labels,
    normalize_weights,
    resolve_weights,
)

MIN_DUAL_FEATURES = 200
"""With more features than this and than rows, the dual form is the cheaper."""

MAX_FACTORIZED_FEATURES = 16
"""Up to this width, a factorization for each player costs less than one shared decomposition."""

BLOCK_SIZE = 2048
"""The number of rows that are shifted at a time, so that a large table is never copied."""


class ProductSums:
    """Weighted sums of products of the columns of `train`, whose size doesn't grow with the rows.

    The module `kernels` defines `origin` and `sums`.
    """

    def __init__(self, train: Points) -> None:
        self.feature_count = len(train.columns)
        width = self.feature_count + count_targets(train) + 1
        afford(8 * width**2, f"ridge on {self.feature_count:,} features")
        self.origin, self.sums = np.full(width - 1, np.nan), np.zeros((3, width, width))
        self.add_rows(train, normalize_weights(train))

    def add_rows(self, points: Points, weight: Floats | None = None) -> ProductSums:
        """Add `points` to the sums, each with its `weight` or 1, and return this object."""
        y, feature_count = get_labels(points), self.feature_count
        row_count, weight = len(y), np.empty(0) if weight is None else weight
        buffer = np.empty((min(row_count, BLOCK_SIZE), len(self.origin) + 1))
        for start in range(0, row_count, BLOCK_SIZE):
            block = points if row_count <= BLOCK_SIZE else points.part(start, start + BLOCK_SIZE)
            X, A = get_features(block, feature_count), buffer[: row_count - start]
            kernels.shift_rows(X, y[start:], weight[start:], self.origin, self.sums, A)
            if len(A) > 1:  # `shift_rows` has already added a single row
                self.sums[kernels.GRAM] += A.T @ A
        return self

    def solve_sweep(
        self, alphas: Floats, standardize: NDArray[np.bool_], means: Floats, coefficients: Floats
    ) -> None:
        """Write the `means` of features and targets, and `coefficients` by player and target.

        `alphas` and `standardize` hold each player's parameters. If there is one player, or at most
        `MAX_FACTORIZED_FEATURES` features, each player gets an LDLᵀ factorization. Otherwise, and
        where that is unstable, the players share one eigendecomposition.
        """
        d, total_weight = self.feature_count, self.sums[kernels.GRAM, -1, -1]
        scatter = kernels.compute_scatter(self.origin, self.sums, means)
        factorize = len(alphas) == 1 or d <= MAX_FACTORIZED_FEATURES
        if factorize and kernels.solve_sweep(
            scatter, total_weight, alphas, standardize, coefficients
        ):
            return
        scales = np.sqrt(scatter.diagonal()[:d] / max(total_weight, 1))
        divisors = np.where(scales, scales, 1.0)[:, None]
        gram = scatter[:d, :d] / divisors.T / divisors
        path = RidgePath.from_gram(gram, scatter[:d, d:] / divisors)
        unsolved = np.isnan(coefficients[:, 0, 0]) | (not factorize)
        coefficients[unsolved] = _solve_path(path, scales, alphas[unsolved], standardize[unsolved])


class StoredRows(NamedTuple):
    """The rows themselves, while there are fewer of them than features."""

    train: Points

    def add_rows(self, points: Points) -> ProductSums | StoredRows:
        """Return the statistics of the stored rows followed by `points`."""
        return summarize_rows(Points.concat([self.train, points]))

    def solve_sweep(
        self, alphas: Floats, standardize: NDArray[np.bool_], means: Floats, coefficients: Floats
    ) -> None:
        """Solve as `ProductSums` does, but always by decomposing the rows × rows Gram matrix."""
        X, y = get_features(self.train, len(self.train.columns)), get_labels(self.train)
        weight = resolve_weights(self.train)
        target_count, standardizer = count_targets(self.train), Standardizer(X, weight)
        Y = y[:, None] if target_count == 1 else y[:, None] == np.arange(target_count)
        y_mean, root = weight @ Y / max(len(y), 1), np.sqrt(weight)[:, None]
        path = RidgePath.from_rows(standardizer.transform(X) * root, (Y - y_mean) * root)
        coefficients[:] = _solve_path(path, standardizer.scale, alphas, standardize)
        means[:] = np.append(standardizer.mean, y_mean)


def summarize_rows(train: Points) -> ProductSums | StoredRows:
    """Return `StoredRows` if `train` is wide, and otherwise `ProductSums`."""
    is_wide = len(train.columns) > max(len(train), MIN_DUAL_FEATURES)
    return StoredRows(train) if is_wide else ProductSums(train)


def _solve_path(
    path: RidgePath, scales: Floats, alphas: Floats, standardize: NDArray[np.bool_]
) -> Floats:
    """Return each player's coefficients for the raw features, by `alphas` and `standardize`.

    `path` was fitted on the features divided by `scales`, their standard deviations. A constant
    feature has scale 0, and gets coefficient 0.
    """
    coefficients = path.solve(alphas) / np.where(scales, scales, np.inf)
    if not standardize.all():
        unscaled = path.scale_features(scales).solve(alphas[~standardize])
        coefficients[~standardize] = unscaled * (scales > 0)
    return coefficients
