"""Fitted ridge regressions: a sweep that shares one decomposition, quantiles, and an online one."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

import outpredict_strategies.ridge.kernels as kernels
from outpredict import Floats, Points, Steps, cross_fit_predict
from outpredict_strategies.ridge.statistics import ProductSums, summarize_rows
from outpredict_strategies.utils import (
    compute_quantiles,
    count_targets,
    get_features,
    normalize_weights,
    pack_arrays,
)

FOLD_COUNT = 5


class RidgeSweep:
    """Predicts a row for each player, whose parameters are in `alphas` and `standardize`.

    Attributes:
        means: the training mean of each feature, and then of each target column.
        coefficients: players × target columns × features, for the centered but unscaled features.
    """

    def __init__(self, train: Points, alphas: Floats, standardize: NDArray[np.bool_]) -> None:
        self._allocate_solution(train, len(alphas))
        summarize_rows(train).solve_sweep(alphas, standardize, self.means, self.coefficients)

    def _allocate_solution(self, train: Points, player_count: int) -> None:
        self.is_classifier = train.classes is not None
        self.feature_count, self.target_count = len(train.columns), count_targets(train)
        self.means = np.full(self.feature_count + self.target_count, np.nan)
        self.coefficients = np.empty((player_count, self.target_count, self.feature_count))

    def __call__(self, points: Points) -> Floats:
        X = get_features(points, self.feature_count)
        out = np.empty((len(self.coefficients), self.target_count, len(X)))
        kernels.predict_rows(X, self.means, self.coefficients, out.ravel())
        return np.stack(list(map(_to_probabilities, out))) if self.is_classifier else out[:, 0]


class RidgeQuantiles:
    """Predicts as `RidgeSweep` does, plus the quantiles of each player's out-of-fold residuals."""

    def __init__(
        self,
        train: Points,
        alphas: Floats,
        standardize: NDArray[np.bool_],
        rng: np.random.Generator,
    ) -> None:
        assert train.y is not None and train.quantiles is not None
        self.sweep, folds = RidgeSweep(train, alphas, standardize), train.folds(FOLD_COUNT, rng)
        if folds.any():
            predictions, _ = cross_fit_predict(
                lambda indices: RidgeSweep(train.take(indices), alphas, standardize),
                lambda sweep, indices: sweep(train.take(indices)).T,
                folds,
            )
        else:  # a single fold leaves no rows to train on
            predictions = self.sweep(train).T
        residuals = train.y[:, None] - predictions
        self.offsets = compute_quantiles(residuals, train.quantiles, normalize_weights(train)).T

    def __call__(self, points: Points) -> Floats:
        return self.sweep(points)[:, :, None] + self.offsets[:, None]


class OnlineRidge(RidgeSweep):
    """One player, equal to the fit on all the rows seen. A row from `update` has the mean weight.

    The last of `means` is NaN while `coefficients` are stale: from an update until the next
    prediction.
    """

    def __init__(self, train: Points, alpha: float, standardize: bool) -> None:
        self.alphas, self.standardize = np.array([alpha], float), np.array([standardize])
        self.statistics = summarize_rows(train)
        self._allocate_solution(train, player_count=1)
        self._solve_if_stale()

    def __call__(self, points: Points) -> Floats:
        self._solve_if_stale()
        return np.asarray(super().__call__(points)[0])

    def update(self, points: Points) -> None:
        self.statistics, self.means[-1] = self.statistics.add_rows(points), np.nan

    @property
    def steps(self) -> Steps | None:
        """The compiled steps, or None for `StoredRows`. The arrays become views of their state."""
        statistics = self.statistics
        if not isinstance(statistics, ProductSums):
            return None
        state, views = pack_arrays(
            self.means, self.coefficients, np.append(self.alphas, self.standardize),
            statistics.origin, statistics.sums, self.target_count,
        )  # fmt: skip
        self.means, self.coefficients, _, statistics.origin, statistics.sums, _ = views
        return Steps(kernels.predict_step, kernels.update_step, state)

    def forget_rows(self) -> None:
        self._solve_if_stale()
        del self.statistics

    def _solve_if_stale(self) -> None:
        if math.isnan(self.means[-1]):
            self.statistics.solve_sweep(
                self.alphas, self.standardize, self.means, self.coefficients
            )


def _to_probabilities(scores: Floats) -> Floats:
    """Return points × classes probabilities from classes × points `scores`."""
    kernels.normalize_scores(scores, out := np.empty(scores.shape[::-1]))
    return out


@cache
def load_kernels() -> None:
    """Compile the kernels that Python calls, or load them from the disk cache."""
    rows = Points(np.eye(2), np.arange(2), classes=(0, 1))
    OnlineRidge(rows, alpha=0.0, standardize=True)(rows)
