"""Cross-fitted regressions: each item's center comes from a model that has not seen the item."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy import xgboost

from outpredict import Floats, Ints, Points, Strategy, cross_fit_predict, forget_rows, threads
from outpredict_strategies.shrinkage.items import Items

type Regression = Callable[[Floats], Floats]
"""Maps a matrix of covariates to centers, the items' prior means."""

EVALUATION_INTERVAL = 5
"""The number of boosting rounds between two evaluations of the held-out error."""
MAX_STALE_EVALUATIONS = 4
"""Boosting stops after this many evaluations that have improved no fold."""


class Centers(NamedTuple):
    """The centers of the training items, and the regression that gives those of new items."""

    out_of_fold: Floats
    predict: Regression


def assign_folds(item_count: int, fold_count: int, rng: np.random.Generator) -> Ints:
    """Return a random fold for each item. With fewer items than folds, each item is a fold."""
    return rng.permutation(item_count) % fold_count


def make_constant(value: float) -> Regression:
    """Return the regression that always predicts `value`."""
    return lambda X: np.full(len(X), value)


def cross_fit_centers(fit: Callable[[Ints], Regression], X: Floats, folds: Ints) -> Centers:
    """Return the out-of-fold centers of the items with covariates `X`.

    `fit` returns a regression from the item indices outside one of `folds`. A new item gets the
    mean of these regressions.
    """
    out_of_fold, regressions = cross_fit_predict(
        fit, lambda model, indices: model(X[indices]), folds
    )
    return Centers(out_of_fold, lambda new: np.mean([model(new) for model in regressions], axis=0))


def cross_fit_mean(z: Floats, weight: Floats, folds: Ints) -> Centers:
    """Return the centers without covariates: the mean of `z` outside each fold, by `weight`."""
    return cross_fit_centers(
        lambda indices: make_constant(np.average(z[indices], weights=weight[indices])),
        z[:, None],
        folds,
    )


def cross_fit_strategy(
    strategy: Strategy, items: Items, folds: Ints, rng: np.random.Generator
) -> Centers:
    """Return the centers from fitting `strategy` to the covariates and values of `items`."""
    columns = items.columns  # so that the regressions hold no reference to the items

    def fit_fold(indices: Ints) -> Regression:
        train = Points(items.X[indices], items.z[indices], columns=columns)
        predictor = forget_rows(strategy.fit(train, rng))
        return lambda X: np.asarray(predictor(Points(X, columns=columns)), dtype=float)

    return cross_fit_centers(fit_fold, items.X, folds)


class Boosting(NamedTuple):
    """XGBoost with early stopping at no extra cost: the folds' own errors choose the rounds."""

    max_rounds: int
    parameters: dict[str, float]

    def cross_fit(
        self, X: Floats, z: Floats, weight: Floats, folds: Ints, rng: np.random.Generator
    ) -> Centers:
        """Return the out-of-fold centers from boosting the values `z` on `X`, with item `weight`.

        The models of all `folds` are trained in lockstep. Each stops at the round where the other
        folds' held-out error is least, so that its own fold has no influence.
        """
        # XGBoost works in float32 with absolute thresholds, so it gets unit-free numbers.
        mean, sd, origin = float(z.mean()), float(z.std()) or 1.0, np.nan_to_num(np.fmin.reduce(X))
        boosters = iter(self._train_boosters(X - origin, (z - mean) / sd, weight, folds, rng))

        def wrap_next_booster(indices: Ints) -> Regression:
            """Return the next fold's regression, whose booster is already trained on `indices`."""
            booster = next(boosters)
            return lambda new: mean + sd * booster.inplace_predict(new - origin).astype(float)

        return cross_fit_centers(wrap_next_booster, X, folds)

    def _train_boosters(
        self, X: Floats, z: Floats, weight: Floats, folds: Ints, rng: np.random.Generator
    ) -> list[Any]:
        """Return a booster for each of `folds`, trained on the other folds and stopped early."""
        weight, nthread = weight / weight.mean(), threads() if X.size > 10**6 else 1
        binning = {"max_bin": 64, "nthread": nthread}
        parameters = {**self.parameters, **binning, "seed": rng.integers(2**31)}
        masks = [folds == fold for fold in range(folds.max() + 1)]
        trains = [
            xgboost.QuantileDMatrix(X[~m], z[~m], weight=weight[~m], **binning) for m in masks
        ]
        tests = [xgboost.DMatrix(X[mask], nthread=nthread) for mask in masks]
        boosters = [xgboost.Booster(parameters, data) for data in zip(trains, tests, strict=True)]
        errors, centers = [], np.empty(len(z))
        for evaluation in range(self.max_rounds // EVALUATION_INTERVAL):
            for booster, train, test, mask in zip(boosters, trains, tests, masks, strict=True):
                for step in range(EVALUATION_INTERVAL):
                    booster.update(train, evaluation * EVALUATION_INTERVAL + step)
                centers[mask] = booster.predict(test, validate_features=False)
            fold_errors = np.bincount(folds, weight * (z - centers) ** 2)
            errors.append(fold_errors.sum() - fold_errors)  # for each fold, the others' error
            best = np.argmin(errors, axis=0)
            if evaluation - best.max() >= MAX_STALE_EVALUATIONS:
                break
        rounds = (EVALUATION_INTERVAL * (best + 1)).tolist()
        return [booster[:count] for booster, count in zip(boosters, rounds, strict=True)]


PAPER_BOOSTING = Boosting(100, {"max_depth": 5, "eta": 0.1})
SLOW_BOOSTING = Boosting(
    400,
    {"max_depth": 4, "eta": 0.05, "subsample": 0.6, "colsample_bynode": 0.4, "min_child_weight": 5},
)
