"""Ridge regressions that predict the target and the rivals' predictions from the features.

They work on *scores*: the predictions themselves, or for classes their centered logits.
"""

from typing import NamedTuple, Self

import numpy as np

from outpredict import Floats, Ints, Points, cross_fit_predict
from outpredict_strategies.linear import Standardizer, fit_ridge_path
from outpredict_strategies.replies.arrays import Mask, get_feature_matrix
from outpredict_strategies.utils import compute_softmax

MIN_PROBABILITY = 1e-4
"""Smaller probabilities are raised to this value, which bounds their logits."""
PENALTIES_PER_ROW = np.array([1e-8, 1e-4, 1e-3, 1e-2, 0.03, 0.1, 0.3, 1, 3, 10, 1e3])


class EnsembleInputs(NamedTuple):
    """The scores of every available model for some rows."""

    base: Floats
    """Shape (rows, width)."""
    ridge: Floats
    """A ridge regression's estimate of the target, which regularizes a base that overfits."""
    rivals: Floats
    """Shape (rows, rivals, width): observed for a live rival, and estimated for the others."""
    live_predictions: Floats
    """The live rivals' exact predictions, not scores; NaN for the other rivals."""

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(*(array[rows] for array in self))

    def stack_members(self) -> Floats:
        """Return all scores, shape (rows, 2 + rivals, width). The base replaces an abstention."""
        base = self.base[:, None]
        rivals = np.where(np.isnan(self.rivals), base, self.rivals)
        return np.concatenate([base, self.ridge[:, None], rivals], axis=1)


class CrossValidatedRidge:
    """The mean of the folds' ridge regressions, at the penalty with the least held-out error."""

    def fit_predict(self, X: Floats, Y: Floats, folds: Ints, *, is_squared: bool = False) -> Floats:
        """Regress the columns of `Y` on `X`, and return the out-of-fold predictions.

        Rows of `Y` that contain NaN are predicted, but not trained on. The penalty is selected by
        the absolute errors or, if `is_squared`, their squares.
        """
        self.standardizer = Standardizer(X, mark_missing=True)
        Z, is_known = self.standardizer.transform(X), ~np.isnan(Y).any(axis=1)

        def fit_path(rows: Ints) -> tuple[Floats, Floats]:
            """Return the coefficients and the intercepts for each penalty, fitted on `rows`.

            If `Y` is unknown on all of `rows`, the other rows are used.
            """
            rows = rows[is_known[rows]] if is_known[rows].any() else np.flatnonzero(is_known)
            path, feature_means, target_means = fit_ridge_path(Z.take(rows, axis=0), Y[rows])
            coefficients = path.solve(PENALTIES_PER_ROW * len(rows))
            return coefficients, target_means - coefficients @ feature_means

        def predict_path(path: tuple[Floats, Floats], rows: Ints) -> Floats:
            """Return predictions of shape (rows, penalties, targets)."""
            coefficients, intercepts = path
            products = Z.take(rows, axis=0) @ coefficients.reshape(intercepts.size, -1).T
            return np.asarray(products.reshape(-1, *intercepts.shape) + intercepts)

        predictions, paths = cross_fit_predict(fit_path, predict_path, folds)
        errors = np.abs(predictions - Y[:, None]).compress(is_known, axis=0)
        # The sum is over rows (r) and targets (t), for each penalty (p).
        best = np.einsum("rpt->p", errors * errors if is_squared else errors).argmin()
        self.coefficients, self.intercepts = (
            np.mean(parameters, axis=0)[best] for parameters in zip(*paths, strict=True)
        )
        return np.asarray(predictions[:, best])

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.standardizer.transform(X) @ self.coefficients.T + self.intercepts)


class OpponentModel:
    """Computes `EnsembleInputs` from the features and the predictions of the base and live rivals.

    Args:
        is_live: for each rival, whether its predictions for the test rows are observed.
        is_classification: whether predictions are class probabilities.
    """

    def __init__(self, is_live: Mask, is_classification: bool) -> None:
        self.is_live, self.is_classification = is_live, is_classification
        self.target_model = CrossValidatedRidge()
        self.rival_models = {int(i): CrossValidatedRidge() for i in np.flatnonzero(~is_live)}

    def fit_predict(
        self, train: Points, base: Floats, rivals: Floats, folds: Ints
    ) -> EnsembleInputs:
        """Fit on the out-of-fold predictions `base` and `rivals`; return out-of-fold inputs."""
        assert train.y is not None
        base, scores, target = self.to_scores(base), self.to_scores(rivals).copy(), train.y[:, None]
        if self.is_classification:
            target = (target == np.arange(base.shape[1])).astype(np.float64)
        features = self._build_features(train, base, scores)
        ridge = self.target_model.fit_predict(features, target, folds)
        if not self.is_classification:  # refit with winsorized residuals, for robustness
            limit = 3 * np.quantile(np.abs(target - ridge), 0.75)
            winsorized = ridge + (target - ridge).clip(-limit, limit)
            ridge = self.target_model.fit_predict(features, winsorized, folds)
        for index, model in self.rival_models.items():
            scores[:, index] = model.fit_predict(
                np.hstack([features, base]), scores[:, index], folds
            )
        return self._build_inputs(base, ridge, scores, rivals)

    def predict(self, points: Points, base: Floats, rivals: Floats) -> EnsembleInputs:
        """Return the inputs for test `points`, given the predictions `base` and `rivals`."""
        base, scores = self.to_scores(base), self.to_scores(rivals).copy()
        features = self._build_features(points, base, scores)
        for index, model in self.rival_models.items():
            scores[:, index] = model.predict(np.hstack([features, base]))
        return self._build_inputs(base, self.target_model.predict(features), scores, rivals)

    def to_scores(self, predictions: Floats) -> Floats:
        """Return centered logits if `predictions` are probabilities, else `predictions`."""
        if not self.is_classification:
            return predictions
        logs = np.log(np.maximum(predictions, MIN_PROBABILITY))
        return np.asarray(logs - logs.mean(axis=-1, keepdims=True))

    def from_scores(self, scores: Floats) -> Floats:
        """Return valid predictions from `scores`: probabilities, or sorted quantiles."""
        return compute_softmax(scores) if self.is_classification else np.sort(scores)

    def _build_features(self, points: Points, base: Floats, rival_scores: Floats) -> Floats:
        """Return `points.X` with the live rivals' scores appended; `base` fills abstentions."""
        live = rival_scores[:, self.is_live]
        filled = np.where(np.isnan(live), base[:, None], live).reshape(len(base), -1)
        return np.hstack([get_feature_matrix(points), filled])

    def _build_inputs(
        self, base: Floats, ridge: Floats, rival_scores: Floats, rivals: Floats
    ) -> EnsembleInputs:
        """Combine the scores of all models with the exact predictions of the live `rivals`."""
        if self.is_classification:  # regression on one-hot labels can give 0, which has no logit
            ridge = self.to_scores(ridge.clip(0, 1) + 0.02)
        live = np.where(self.is_live[:, None], rivals, np.nan)
        return EnsembleInputs(base, np.broadcast_to(ridge, base.shape), rival_scores, live)
