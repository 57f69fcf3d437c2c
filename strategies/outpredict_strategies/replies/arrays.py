"""Predictions of the base model and the rivals, as arrays.

In this package every prediction has a last axis, the *width*: the number of classes or quantile
levels, or 1 for a number. A rival is *live* if its predictions for the test rows are observed.
"""

import numpy as np
from numpy.typing import NDArray

from outpredict import (
    Floats,
    Form,
    InputError,
    Ints,
    Points,
    Predictor,
    Rules,
    Strategy,
    cross_fit_predict,
    fit_shared,
)

type Mask = NDArray[np.bool_]

FOLD_COUNT = 3
MIN_TRAINING_ROWS = 20
"""With fewer training rows, no response is fitted."""


class BasePredictor:
    """The *base*: the fit of `strategy` on all of `train`, without the rivals' predictions."""

    def __init__(self, strategy: Strategy, train: Points, rng: np.random.Generator) -> None:
        self.strategy = strategy
        self.predictor = fit_shared(strategy, train, rng)
        self.diagnostics = {"replied": 0.0}

    def __call__(self, points: Points) -> Floats:
        predictions = np.asarray(self.predictor(points.having(rivals=None, extra={})), np.float64)
        if not self.strategy.abstains and np.isnan(predictions).any():
            raise ValueError(f"its base, {type(self.strategy).__name__}, predicted NaN")
        return predictions


class CrossFitEnsemble:
    """One fit of `strategy` for each of the `folds` of `train`. Calling it averages them.

    Attributes:
        out_of_fold: the prediction for each row of `train` by the fit that excluded its fold.
    """

    def __init__(self, strategy: Strategy, train: Points, folds: Ints, rng: np.random.Generator):
        self.out_of_fold, self.predictors = cross_fit_predict(
            lambda rows: fit_shared(strategy, train.take(rows), rng),
            lambda predictor, rows: predict_vectors(predictor, train.take(rows)),
            folds,
        )

    def __call__(self, points: Points) -> Floats:
        fold_predictions = [predict_vectors(predictor, points) for predictor in self.predictors]
        return np.asarray(np.mean(fold_predictions, axis=0))

    def __getstate__(self) -> dict[str, object]:
        """Omit `out_of_fold`, so that the size of a saved model is independent of its rows."""
        return {"predictors": self.predictors}


def predict_vectors(predictor: Predictor, points: Points) -> Floats:
    """Return predictions of shape (rows, width), withholding the labels and the rivals."""
    form, features = Form.of(points), points.labelled(None).having(rivals=None, unit=None, extra={})
    return form.to_vectors(form.read(predictor(features), (len(points),)))


def get_feature_matrix(points: Points) -> Floats:
    """Return `points.X`, or a matrix with no columns if `points` have no features."""
    return np.empty((len(points), 0)) if points.X is None else points.X


def get_live_mask(train: Points, rules: Rules) -> Mask:
    """Return, for each rival, whether its predictions for the test rows will be observed."""
    rival_count = (rules.firms or 1) - 1 if train.rivals is None else train.rivals.shape[1]
    return np.array(rules.live or [False] * rival_count, bool)


def get_rival_predictions(points: Points, rival_count: int) -> Floats:
    """Return `points.rivals` with shape (rows, rivals, width); NaN where none is observed."""
    shape = (len(points), rival_count, Form.of(points).width)
    return np.full(shape, np.nan) if points.rivals is None else points.rivals.reshape(shape)


def require_live_predictions(points: Points, is_live: Mask) -> Floats:
    """Return the rivals' predictions for test `points`, which are required if any `is_live`."""
    if is_live.any() and points.rivals is None:
        raise InputError("this reply was fitted under `sees: live`, but `points.rivals` is None.")
    return get_rival_predictions(points, len(is_live))


def compute_payoff(rules: Rules, predictions: Floats, rivals: Floats, truth: Floats) -> Floats:
    """Return `rules.payoff` for rounded `predictions` and `rivals`, which have a width axis."""
    rounded = rules.round_predictions(rules.form.from_vectors(predictions))
    return rules.payoff(rounded, rules.form.from_vectors(rivals), truth)
