"""The best response in an auction: a quote for each customer, or a flat margin.

The target is modelled given the rivals' quotes, so that the expected profit of a quote allows for
the winner's curse: a quote wins when the rivals' information is unfavorable. A rival is *live* if
its quote for each test row is observed before the reply quotes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from outpredict import Floats, Ints, Points, Rules, Strategy
from outpredict_strategies.boosting import XGBoost
from outpredict_strategies.linear import Standardizer
from outpredict_strategies.replies.arrays import BasePredictor, CrossFitEnsemble, get_feature_matrix
from outpredict_strategies.replies.decision import DecisionProblem
from outpredict_strategies.replies.fitting import (
    BestResponse,
    CrossFitData,
    cross_fit_players,
    estimate_gain,
)
from outpredict_strategies.replies.opponent_model import CrossValidatedRidge
from outpredict_strategies.utils import resolve_weights

FLAT_MARGINS = np.arange(41) / 40
CANDIDATE_MARGINS = np.array([0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.75, 1])
"""Margins on the expected target. They matter under logit demand, or if every rival declines."""
DEFAULT_MARGIN = 0.2
"""The margin if none can be estimated."""
ASSUMED_MARGIN_RANGE = (0.05, 0.4)
"""An unobserved rival's margin is taken as log-uniform on this range. That weights each margin by
the inverse of the profit that it allows, and so minimizes the relative regret."""
SAMPLE_COUNT = 24
"""The number of samples of the rivals' quotes for a customer, unless all rivals are live."""
MIN_RELATIVE_STEP = 1e-6
"""Without a resolution, the fraction by which a quote beats the best competing quote."""
MIN_RELATIVE_QUOTE, RELATIVE_DECIMALS = 0.01, 7
"""A quote divided by the mean quote is raised to this minimum before its logarithm is taken. It is
rounded to these decimals, so that it is bitwise equal for rivals that differ only in margin."""
SIGNIFICANT_Z_SCORE = 1.645
"""The one-sided 5% point of the normal distribution."""
PRIOR_ROW_COUNT = 10
"""The weight, in rows, of the prior that all estimates of the target count equally."""

QUOTE_BOOSTER = XGBoost(rounds=60, learning_rate=0.2, max_depth=5, min_child_weight=10)
TARGET_BOOSTER = XGBoost(
    objective="tweedie", rounds=60, learning_rate=0.15, max_depth=2, min_child_weight=200
)


@dataclass
class FlatMarginPredictor:
    """Quotes the prediction of `base` with the same `margin` for every customer."""

    base: BasePredictor
    rules: Rules
    margin: float

    def __call__(self, points: Points) -> Floats:
        return self.rules.compute_quotes(self.base(points), self.margin)

    @property
    def diagnostics(self) -> dict[str, float]:
        return {"replied": 0.0, "margin": self.margin}

    def predict_target(self, points: Points) -> Floats:
        """Return the prediction for each of `points`, before the margin."""
        return self.base(points)


class QuotingResponse(BestResponse):
    """Quotes to maximize each customer's expected profit; NaN if no quote is profitable."""

    def predict_target(self, points: Points) -> Floats:
        """Return the expected target of each of `points`, before winning is known."""
        return self.predict_with_policy(points, lambda problem, _: problem.targets.mean(1)[:, None])


class MarketInputs(NamedTuple):
    """What the `MarketModel` knows about some customers."""

    log_estimates: Floats
    """Shape (rows, estimates): the logarithms of quantities that predict the target."""
    fitted_log_quote: Floats
    """The estimated log of the best quote among the rivals that are not live."""
    rivals: Floats
    """Shape (rows, rivals): the quotes, of which only the live rivals' are used."""

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(*(array[rows] for array in self))


class QuoteModel:
    """Predicts the log of the rivals' best quote: two ridge regressions, then boosted trees.

    One regression is on the original scale and one on the log scale, so that both an additive and
    a multiplicative pricing formula are recovered almost exactly. The trees fit their residuals.
    Quotes are divided by their mean, `scale`, so that `fit_shared` reuses the trees for rivals that
    differ only in margin.
    """

    def fit_predict(
        self, X: Floats, quotes: Floats, folds: Ints, rng: np.random.Generator
    ) -> Floats:
        """Fit on `quotes`, which are NaN where all rivals decline; return out-of-fold logs."""
        self.additive, self.multiplicative = CrossValidatedRidge(), CrossValidatedRidge()
        self.standardizer = Standardizer(X, mark_missing=True)
        self.scale = float(np.nanmean(quotes)) or 1.0
        quotes = (quotes / self.scale).round(RELATIVE_DECIMALS)
        log_quotes = np.log(np.maximum(quotes, MIN_RELATIVE_QUOTE))[:, None]
        features = self._build_features(X, self.additive.fit_predict(X, quotes[:, None], folds))
        linear = self.multiplicative.fit_predict(features, log_quotes, folds)
        residuals = np.nan_to_num(log_quotes - linear)
        rows = Points(np.hstack([X, linear]), residuals[:, 0])
        self.trees = CrossFitEnsemble(QUOTE_BOOSTER, rows, folds, rng)
        self.uses_trees = (
            np.abs(residuals - self.trees.out_of_fold).mean() < np.abs(residuals).mean()
        )
        boosted = self.trees.out_of_fold if self.uses_trees else 0
        return np.asarray(linear + boosted + np.log(self.scale))[:, 0]

    def predict(self, X: Floats) -> Floats:
        """Return the estimated log of the best quote for each row of `X`."""
        linear = self.multiplicative.predict(self._build_features(X, self.additive.predict(X)))
        boosted = self.trees(Points(np.hstack([X, linear]))) if self.uses_trees else 0
        return np.asarray(linear + boosted + np.log(self.scale))[:, 0]

    def _build_features(self, X: Floats, additive: Floats) -> Floats:
        """Return `X` winsorized at 5 standard deviations, and the log of the `additive` fit."""
        log_additive = np.log(np.maximum(additive, MIN_RELATIVE_QUOTE))
        return np.hstack([self.standardizer.transform(X).clip(-5, 5), log_additive])


class MarketModel:
    """The joint distribution of the rivals' quotes and the expected target, fitted on `data`.

    The expected target is a Poisson regression on the logs of the base's prediction, the rivals'
    best quotes, and a boosted and a ridge model. For rivals that are not live, it has a further
    term in the residual of the `QuoteModel`, which is their private information.

    Attributes:
        training_inputs: the out-of-fold inputs for the rows of `data`. `fit_quoting_response`
            deletes them after use, so that a saved model holds no training rows.
    """

    def __init__(self, data: CrossFitData, y: Floats, rules: Rules, rng: np.random.Generator):
        """Fit on `data`, with `y` as the non-negative, winsorized target."""
        self.rules, self.is_live, self.mean = rules, data.is_live, float(y.mean())
        self.sign = 1 if rules.auction == "lowest-price" else -1
        """1 if lower quotes win, and -1 if higher quotes do."""
        X, rivals = get_feature_matrix(data.train), data.rivals[..., 0]
        logs = self._compute_observed_logs(data.base, rivals)
        best_quote = self._find_best_quote(rivals[:, ~self.is_live])
        fitted_log_quote, self.quote_model = np.zeros(len(y)), QuoteModel()
        if not self.is_live.all():
            features = np.hstack([X, logs, np.exp(logs)])
            fitted_log_quote = self.quote_model.fit_predict(features, best_quote, data.folds, rng)
        residuals = self._to_log(best_quote) - fitted_log_quote
        self.quote_log_means = np.column_stack([logs[:, 1:], fitted_log_quote]).mean(axis=0)
        X, self.ridge = self._append_quote_logs(X, logs, fitted_log_quote), CrossValidatedRidge()
        rows = Points(X, y, weight=data.train.weight)
        self.trees = CrossFitEnsemble(TARGET_BOOSTER, rows, data.folds, rng)
        fits = [
            self.trees.out_of_fold,
            self.ridge.fit_predict(X, y[:, None], data.folds, is_squared=True),
        ]
        self.training_inputs = self._build_inputs(logs, fits, fitted_log_quote, rivals)
        design = np.column_stack([self.training_inputs.log_estimates, np.nan_to_num(residuals)])
        self.intercept, *self.coefficients, private_coefficient = _fit_poisson(
            design, y / self.mean, resolve_weights(data.train)
        )

        count = 1 if self.is_live.all() else SAMPLE_COUNT
        # The samples are the training rows at evenly spaced ranks of `residuals`.
        samples = np.argsort(residuals)[((np.arange(count) + 0.5) * len(y) / count).astype(int)]
        self.target_factors = np.exp(private_coefficient * np.nan_to_num(residuals[samples]))
        """For each sample, the effect of the rivals' private information on the target."""
        self.quote_factors = np.exp(self._to_log(rivals[samples]) - fitted_log_quote[samples, None])
        """Shape (samples, rivals): each rival's quote over the estimated best quote."""

    def predict(self, points: Points, base: Floats, rivals: Floats) -> MarketInputs:
        """Return the inputs for test `points`, given the predictions `base` and `rivals`."""
        X, logs = get_feature_matrix(points), self._compute_observed_logs(base, rivals[..., 0])
        fitted_log_quote = np.zeros(len(X))
        if not self.is_live.all():
            fitted_log_quote = self.quote_model.predict(np.hstack([X, logs, np.exp(logs)]))
        X = self._append_quote_logs(X, logs, fitted_log_quote)
        fits = [self.trees(Points(X)), self.ridge.predict(X)]
        return self._build_inputs(logs, fits, fitted_log_quote, rivals[..., 0])

    def build_problem(self, inputs: MarketInputs) -> DecisionProblem:
        """Return the candidate quotes and the samples for the customers of `inputs`."""
        expected = np.exp(self.intercept + inputs.log_estimates @ self.coefficients)
        targets = self.mean * expected[:, None] * self.target_factors
        sampled = np.exp(inputs.fitted_log_quote)[:, None, None] * self.quote_factors
        rivals = np.where(self.is_live, inputs.rivals[:, None], sampled)
        best = self._find_best_quote(rivals, self.rules.reserve)
        undercuts = best - self.sign * (self.rules.resolution or MIN_RELATIVE_STEP * best)
        marked_up = targets.mean(axis=1)[:, None] * (1 + self.sign * CANDIDATE_MARGINS)
        decline = np.full((len(targets), 1), np.nan)
        candidates = self.rules.compute_quotes(np.hstack([decline, undercuts, marked_up]))
        probabilities = np.full_like(targets, 1 / targets.shape[1])
        return DecisionProblem(candidates[..., None], targets, probabilities, rivals[..., None])

    def _append_quote_logs(self, X: Floats, logs: Floats, fitted_log_quote: Floats) -> Floats:
        """Return `X` with `logs` and `fitted_log_quote` appended, centered to cancel a margin.

        The base's column of `logs` is left out, so that models of these features complement it.
        """
        centered = np.column_stack([logs[:, 1:], fitted_log_quote]) - self.quote_log_means
        return np.hstack([X, centered.round(RELATIVE_DECIMALS) + 0.0])  # adding 0 turns −0 into 0

    def _build_inputs(
        self, logs: Floats, fits: list[Floats], fitted_log_quote: Floats, rivals: Floats
    ) -> MarketInputs:
        """Stack the logs that predict the target, each relative to the mean target.

        They are the observed `logs`, those of the boosted and ridge `fits`, and `fitted_log_quote`
        if any rival is not live.
        """
        columns = [
            logs,
            np.log(np.hstack(fits).clip(self.mean / 10)),
            *([] if self.is_live.all() else [fitted_log_quote]),
        ]
        return MarketInputs(np.column_stack(columns) - np.log(self.mean), fitted_log_quote, rivals)

    def _compute_observed_logs(self, base: Floats, rivals: Floats) -> Floats:
        """Return the logs of `base` and, if any rival is live, of the best live quote."""
        best = self._find_best_quote(rivals[:, self.is_live])[:, None]
        values = np.hstack([base, np.where(np.isnan(best), base, best)])
        return self._to_log(values if self.is_live.any() else base)

    def _find_best_quote(self, quotes: Floats, reserve: float | None = None) -> Floats:
        """Return the best of `reserve` and `quotes` along their last axis; NaN if there is none."""
        initial = np.nan if reserve is None else self.sign * reserve
        return np.asarray(self.sign * np.fmin.reduce(self.sign * quotes, axis=-1, initial=initial))

    def _to_log(self, values: Floats) -> Floats:
        """Return the logarithms of `values`, floored at 1% of the mean target."""
        return np.log(np.maximum(values, self.mean / 100))


def fit_quoting_response(
    base: BasePredictor,
    surrogate: Strategy | None,
    train: Points,
    rules: Rules,
    rng: np.random.Generator,
) -> FlatMarginPredictor | QuotingResponse:
    """Return a quoting response, or else `base` at its best flat margin on held-out rows.

    The response is used only if it earns significantly more than that margin. `surrogate` models
    each rival that is never observed. If it is None, the base strategy does.
    """
    has_competition = (rules.firms or 1) > 1 or rules.reserve is not None
    data = (
        cross_fit_players(base.strategy, surrogate, train, rules, rng) if has_competition else None
    )
    if data is None or data.train.y is None or not data.train.y.mean() > 0:
        return FlatMarginPredictor(base, rules, DEFAULT_MARGIN)
    y, weights, winsorized = data.train.y, resolve_weights(data.train), _winsorize(data.train.y)
    assumed = data.rivals[:, data.is_unobserved]
    low, high = np.log(ASSUMED_MARGIN_RANGE)
    margins = np.exp(rng.uniform(low, high, assumed.shape))
    data.rivals[:, data.is_unobserved] = rules.compute_quotes(assumed, margins)
    rivals, flat_quotes = data.rivals[..., 0], rules.compute_quotes(data.base, FLAT_MARGINS).T
    estimates = (estimate_gain(rules.payoff(q, rivals, winsorized), weights) for q in flat_quotes)
    # Subtracting a standard error avoids a low margin that only happened to miss large claims.
    best = np.argmax([profit - standard_error for profit, standard_error in estimates])
    flat = FlatMarginPredictor(base, rules, float(FLAT_MARGINS[best]))
    if data.is_unobserved.any():  # a quote can't be aimed at a rival whose margin is assumed
        return flat

    model = MarketModel(data, winsorized, rules, rng)
    response = QuotingResponse(base, data.fold_ensemble, model, model, rules)
    quotes = response.apply_policies(model.training_inputs, response.policy)[0, :, 0]
    del model.training_inputs
    differences = rules.payoff(quotes, rivals, y) - rules.payoff(flat_quotes[best], rivals, y)
    gain, standard_error = estimate_gain(differences, weights, data.train.unit)
    response.diagnostics = {"replied": 1.0, "held-out gain": gain}
    return response if gain > SIGNIFICANT_Z_SCORE * standard_error else flat


def select_default_base(train: Points) -> Strategy:
    """Return boosted trees that predict a positive mean, unless `train` has negative targets.

    If most targets are 0, as claims are, the trees are shallow and have large leaves.
    """
    assert train.y is not None
    is_sparse = np.mean(train.y == 0) > 0.5
    return XGBoost(
        objective="squared-error" if (train.y < 0).any() else "tweedie",
        rounds=120,
        learning_rate=0.08,
        max_depth=3 if is_sparse else 6,
        min_child_weight=100 if is_sparse else 1,
    )


def _winsorize(y: Floats) -> Floats:
    """Return `y` with negative values raised to 0 and a heavy tail capped, at the same mean."""
    capped = y.clip(0, max(np.quantile(y[y > 0], 0.95), 20 * y.mean()))
    return np.asarray(capped * y.mean() / capped.mean())


def _fit_poisson(X: Floats, y: Floats, weights: Floats) -> Floats:
    """Return the intercept and coefficients of a quasi-Poisson regression of `y` on `X`.

    An L2 penalty, proportional to the dispersion, shrinks the coefficients towards equal values
    that sum to 1 over all columns but the last. `weights` has each row's weight.
    """
    Z = np.column_stack([np.ones(len(X)), X])
    is_penalized = np.arange(Z.shape[1]) > 0
    prior = np.where(is_penalized, 1 / (X.shape[1] - 1), 0.0)
    initial = np.exp(Z @ prior)
    dispersion = np.mean((y - initial / initial.mean()) ** 2)
    penalty = np.where(is_penalized, PRIOR_ROW_COUNT * dispersion, 0.0)

    def compute_loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        log_means, offset = Z @ coefficients, coefficients - prior
        means = np.exp(log_means.clip(max=50))
        loss = float(weights @ (means - y * log_means) + penalty @ offset**2 / 2)
        return loss / len(y), ((weights * (means - y)) @ Z + penalty * offset) / len(y)

    options = {"ftol": 1e-12, "gtol": 1e-8}
    return np.asarray(
        minimize(compute_loss_and_gradient, prior, method="L-BFGS-B", jac=True, options=options).x
    )
