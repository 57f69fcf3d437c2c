"""Fitting a linear correction to a model by gradient ascent on the smoothed payoff.

The payoff is discontinuous where the winner changes, so its gradient is uninformative. Each row's
payoff is therefore tabulated on a grid of corrections and smoothed with a Gaussian kernel, whose
bandwidth decreases at each stage. Only `Rules.payoff` is used, so any rules are supported.
"""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize

from outpredict import (
    Floats,
    Ints,
    Points,
    Predictor,
    Rules,
    Strategy,
    cross_fit_predict,
    forget_rows,
)
from outpredict_strategies.linear import RidgePath, Standardizer
from outpredict_strategies.replies.arrays import (
    FOLD_COUNT,
    MIN_TRAINING_ROWS,
    CrossFitEnsemble,
    Mask,
    compute_payoff,
    get_feature_matrix,
    get_live_mask,
    get_rival_predictions,
    predict_vectors,
    require_live_predictions,
)
from outpredict_strategies.utils import compute_softmax, resolve_weights

GRID_STEP = 0.025
GRID = np.arange(-160, 161) * GRID_STEP
"""Payoffs are tabulated at errors of sinh(GRID) scales: densely near 0, and over a wide range."""
BANDWIDTHS = (0.6, 0.25, 0.1, 0.04)
"""The standard deviation of the Gaussian kernel along `GRID`, for each stage."""
MAX_TRAINING_ROWS = 20_000


class CorrectedPredictor:
    """`base`, with a linear function of the features and the live rivals added to its score.

    The score is the prediction itself, or for two classes the log odds of the second class.
    """

    standardizer: Standardizer
    coefficients: Floats
    """The intercept, and then a coefficient for each standardized feature."""

    def __init__(self, base: Predictor, rules: Rules, is_live: Mask) -> None:
        """`is_live` marks the rivals whose predictions for the test rows are observed."""
        self.base, self.form, self.is_live = base, rules.form, is_live

    def __call__(self, points: Points) -> Floats:
        scores = self.to_scores(predict_vectors(self.base, points))
        rivals = require_live_predictions(points, self.is_live) if self.is_live.any() else None
        features = self.standardizer.transform(self.build_features(points, scores, rivals))
        corrections = features @ self.coefficients[1:, None]
        return self.form.from_vectors(self.from_scores(scores + self.coefficients[0] + corrections))

    def forget_rows(self) -> None:
        forget_rows(self.base)

    def build_features(self, points: Points, scores: Floats, rivals: Floats | None) -> Floats:
        """Return `points.X`, and for each live rival its score minus the base's `scores`."""
        X = get_feature_matrix(points)
        if rivals is None or not self.is_live.any():
            return X
        offsets = self.to_scores(rivals[:, self.is_live]) - scores[:, None]
        return np.hstack([X, offsets.mean(axis=-1)])

    def to_scores(self, predictions: Floats) -> Floats:
        """Return the log odds of two classes' `predictions`; any others are returned unchanged."""
        if not self.form.classes:
            return predictions
        return np.diff(np.log(np.maximum(predictions, 1e-12)))

    def from_scores(self, scores: Floats) -> Floats:
        """Invert `to_scores`. For two classes, the logits are 0 and the log odds in `scores`."""
        return compute_softmax(scores * [0, 1]) if self.form.classes else scores


def maximize_smoothed_payoff(
    strategy: Strategy,
    train: Points,
    rules: Rules,
    rng: np.random.Generator,
    alpha: float,
    ignore_rivals: bool,
) -> Predictor:
    """Return the fit of `strategy`, with the linear correction that earns most on held-out rows.

    `alpha` is the L2 penalty on the correction. If `ignore_rivals`, the solo payoff is maximized.
    """
    base = strategy.fit(train, deepcopy(rng))
    if len(train) > MAX_TRAINING_ROWS:
        train = train.take(np.sort(rng.permutation(len(train))[:MAX_TRAINING_ROWS]))
    assert train.y is not None
    y, weights = train.y, resolve_weights(train)
    folds, fold_rng = train.folds(FOLD_COUNT, rng), deepcopy(rng)
    if len(train) < MIN_TRAINING_ROWS or folds.min() == folds.max():
        return base
    is_live = get_live_mask(train, rules)
    rivals = get_rival_predictions(train, len(is_live))
    if (is_unobserved := np.isnan(rivals).all(axis=(0, 2)) & ~is_live).any():
        # The surrogate has folds of its own, or it would tie with the base on every row.
        surrogate = CrossFitEnsemble(strategy, train, train.folds(2, rng), rng).out_of_fold
        rivals = np.where(is_unobserved[:, None], surrogate[:, None], rivals)
    if ignore_rivals:
        is_live, rivals = is_live[:0], rivals[:, :0]
    model = CorrectedPredictor(base, rules, is_live)
    scores = model.to_scores(predict_vectors(base, train))
    # The correction that moves each score onto its target, or onto the decision boundary.
    residuals = (0 if train.classes else y) - scores.mean(axis=1)
    scale = 1.0 if train.classes else float(np.quantile(np.abs(residuals), 0.68)) / 2

    def compute_corrected_payoff(corrections: Floats) -> Floats:
        """Return each row's weighted payoff if `corrections` are added to `scores`."""
        predictions = model.from_scores(scores + corrections[:, None])
        return weights * compute_payoff(rules, predictions, rivals, y)

    payoffs = np.column_stack(
        [compute_corrected_payoff(residuals + scale * error) for error in np.sinh(GRID)]
    )
    if not (scale > 0 and np.isfinite(payoffs).all()):
        return base
    features = model.build_features(train, scores, rivals)
    model.standardizer = Standardizer(features, mark_missing=True)
    Z = np.column_stack([np.ones(len(train)), model.standardizer.transform(features)])
    smoothed_payoffs = [
        payoffs @ gaussian_filter1d(np.eye(len(GRID)), bandwidth / GRID_STEP, mode="nearest")
        for bandwidth in BANDWIDTHS
    ]

    def fit_fold(rows: Ints) -> Floats:
        """Fit the base and the correction on `rows`; return the changes to all rows' `scores`.

        The first column is for the refitted base alone, and each further one for a stage.
        """
        fold_base = strategy.fit(train.take(rows), deepcopy(fold_rng))
        offsets = (model.to_scores(predict_vectors(fold_base, train)) - scores).mean(axis=1)
        stages = _iter_stages(smoothed_payoffs, rows, Z, (residuals - offsets) / scale, alpha)
        return np.column_stack([offsets, *(offsets + scale * Z @ stage for stage in stages)])

    held_out, _ = cross_fit_predict(fit_fold, lambda corrections, rows: corrections[rows], folds)
    stage_count = np.argmax([compute_corrected_payoff(stage).mean() for stage in held_out.T])
    if not stage_count:
        return base
    *_, coefficients = _iter_stages(
        smoothed_payoffs[:stage_count], np.arange(len(train)), Z, residuals / scale, alpha
    )
    model.coefficients = scale * coefficients
    return model


def _iter_stages(
    payoff_tables: list[Floats], rows: Ints, Z: Floats, residuals: Floats, alpha: float
) -> Iterator[Floats]:
    """Yield the coefficients that maximize each of `payoff_tables`, starting from the previous.

    Args:
        payoff_tables: arrays of shape (all rows, grid), the payoff at each error in `GRID`.
        rows: the indices of the rows to train on.
        Z: the design matrix of all rows.
        residuals: for all rows, the value of `Z @ coefficients` at which the error is 0.
        alpha: the L2 penalty.
    """
    decomposition = RidgePath.from_rows(Z[rows])
    eigenvalues = decomposition.eigenvalues
    # L-BFGS converges in few iterations in whitened coordinates.
    basis = decomposition.components.T / np.sqrt((eigenvalues + alpha) / len(rows))
    whitened, residuals, row_offsets = Z[rows] @ basis, residuals[rows], rows * len(GRID)
    penalty = alpha / (eigenvalues + alpha) / 16

    def compute_loss_and_gradient(parameters: Floats, table: Floats) -> tuple[float, Floats]:
        """Return the penalty minus the mean payoff, interpolated in the flattened `table`."""
        errors = whitened @ parameters - residuals
        position = ((np.arcsinh(errors) - GRID[0]) / GRID_STEP).clip(0, len(GRID) - 1.001)
        cell = position.astype(np.int64)
        left = table[row_offsets + cell]
        increment = table[row_offsets + cell + 1] - left
        slopes = increment / (GRID_STEP * np.sqrt(1 + errors * errors))
        objective = np.mean(left + increment * (position - cell)) - penalty @ parameters**2
        return -objective, 2 * penalty * parameters - slopes @ whitened / len(rows)

    parameters, options = np.zeros(len(eigenvalues)), {"maxiter": 30, "ftol": 1e-6}
    for table in payoff_tables:
        parameters = minimize(
            compute_loss_and_gradient,
            parameters,
            table.ravel(),
            method="L-BFGS-B",
            jac=True,
            options=options,
        ).x
        yield basis @ parameters
