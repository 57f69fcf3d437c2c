"""Fitting a best response, and validating it against its base model on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from outpredict import Floats, Ints, Points, Rules, Strategy
from outpredict_strategies.replies.arrays import (
    FOLD_COUNT,
    MIN_TRAINING_ROWS,
    BasePredictor,
    CrossFitEnsemble,
    Mask,
    compute_payoff,
    get_live_mask,
    get_rival_predictions,
    predict_vectors,
    require_live_predictions,
)
from outpredict_strategies.replies.classification import ClassDistribution
from outpredict_strategies.replies.decision import DecisionProblem
from outpredict_strategies.replies.opponent_model import EnsembleInputs, OpponentModel
from outpredict_strategies.replies.regression import NumericDistribution
from outpredict_strategies.utils import drop_zero_weights, resolve_weights

type Policy = Callable[[DecisionProblem, Rules], Floats]

POLICIES = (DecisionProblem.minimize_loss, DecisionProblem.maximize_payoff)
"""The policies that are validated. The diagnostic `bold` is the index of the selected one."""

SMALL_SAMPLE_ROWS = 500
"""On fewer validation rows, a gain under a loss-dependent prize must exceed 2 standard errors."""
MAX_VALIDATION_ROWS = 2000
MAX_SURROGATES = 3
"""Further unobserved rivals reuse the predictions of these surrogates."""
BATCH_SIZE = 64
"""Rows are scored in batches of this size, so that the payoffs fit in the CPU cache."""


class CrossFitData(NamedTuple):
    """Training rows with out-of-fold predictions of the base and of every rival."""

    train: Points
    folds: Ints
    base: Floats
    """Shape (rows, width)."""
    rivals: Floats
    """Shape (rows, rivals, width), with a surrogate's predictions for each unobserved rival."""
    is_live: Mask
    is_unobserved: Mask
    """For each rival, whether its predictions are observed on neither training nor test rows."""
    fold_ensemble: CrossFitEnsemble
    """The base's fit for each fold."""


@dataclass
class BestResponse:
    """The predictor of `best-reply`.

    Attributes:
        opponent_model: its `predict(points, base, rivals)` returns the inputs of `distribution`.
        distribution: its `build_problem(inputs)` returns a `DecisionProblem`.
        policy: selects each row's prediction in that problem.
    """

    base: BasePredictor
    fold_ensemble: CrossFitEnsemble
    opponent_model: Any
    distribution: Any
    rules: Rules
    policy: Policy = DecisionProblem.maximize_payoff
    diagnostics: dict[str, float] = field(default_factory=dict)

    def __call__(self, points: Points) -> Floats:
        return self.predict_with_policy(points, self.policy)

    def predict_with_policy(self, points: Points, policy: Policy) -> Floats:
        """Return the predictions that `policy` selects for `points`; NaN if the base abstains."""
        # The fit on all rows has the least bias, and the mean of the folds' fits less variance.
        full_fit = predict_vectors(self.base, points)
        predictions = (full_fit + self.fold_ensemble(points)) / 2
        predictions = np.where(np.isnan(predictions), full_fit, predictions)
        if len(rows := np.flatnonzero(~np.isnan(predictions[:, 0]))):
            points = points if len(rows) == len(points) else points.take(rows)
            rivals = require_live_predictions(points, self.opponent_model.is_live)
            inputs = self.opponent_model.predict(points, predictions[rows], rivals)
            predictions[rows] = self.apply_policies(inputs, policy)[0]
        return self.rules.form.from_vectors(predictions)

    def apply_policies(self, inputs: Any, *policies: Policy) -> Floats:
        """Return what each of `policies` selects for `inputs`, shape (policies, rows, width)."""
        batches = (slice(row, row + BATCH_SIZE) for row in range(0, len(inputs[0]), BATCH_SIZE))
        problems = (self.distribution.build_problem(inputs.take(rows)) for rows in batches)
        selections = [[policy(problem, self.rules) for policy in policies] for problem in problems]
        return np.concatenate(selections, axis=1)


def cross_fit_players(
    base: Strategy,
    surrogate: Strategy | None,
    train: Points,
    rules: Rules,
    rng: np.random.Generator,
) -> CrossFitData | None:
    """Cross-fit `base` on `train`, and a `surrogate` for each rival that is never observed.

    A surrogate is a model whose predictions replace the rival's; if it is None, `base` is used.
    Rows on which `base` abstains are left out. Returns None if `train` can't be cross-fitted.
    """
    train, is_live = drop_zero_weights(train), get_live_mask(train, rules)
    rivals = get_rival_predictions(train, len(is_live)).copy()
    is_unobserved = np.isnan(rivals).all(axis=(0, 2)) & ~is_live
    # Surrogates are fitted on halves of the rows. So is the base then, to be equally accurate.
    folds = train.folds(2 if is_unobserved.any() else FOLD_COUNT, rng)
    # A shrinker is tested on its training items, a case that held-out rows can't represent.
    if len(train) < MIN_TRAINING_ROWS or folds.min() == folds.max() or train.variance is not None:
        return None
    # Each surrogate splits the rows in half differently, as independent firms' rows differ. The
    # fold count varies because grouped rows are not assigned at random.
    fold_sets = (train.folds(4 + 2 * index, rng) % 2 for index in range(MAX_SURROGATES))
    surrogates = cycle(
        CrossFitEnsemble(surrogate or base, train, halves, rng.spawn(1)[0]) for halves in fold_sets
    )
    try:
        ensemble = CrossFitEnsemble(base, train, folds, rng)
        for index in np.flatnonzero(is_unobserved):
            rivals[:, index] = next(surrogates).out_of_fold
    except Exception:  # a fit can fail on a fold alone, for example if it lacks a category
        if surrogate is not None and is_unobserved.any():
            BasePredictor(surrogate, train, rng)  # raises if the surrogate fails on all rows too
        return None
    rows = np.flatnonzero(np.isfinite(ensemble.out_of_fold).all(axis=1))
    if len(rows) < MIN_TRAINING_ROWS or np.isnan(rivals[rows][:, ~is_live]).all(axis=(0, 2)).any():
        return None
    arrays = (folds[rows], ensemble.out_of_fold[rows], rivals[rows])
    return CrossFitData(train.take(rows), *arrays, is_live, is_unobserved, ensemble)


def fit_best_response(
    base: BasePredictor,
    surrogate: Strategy | None,
    train: Points,
    rules: Rules,
    rng: np.random.Generator,
) -> BasePredictor | BestResponse:
    """Return a response that earns more than `base` on held-out rows of `train`, or else `base`.

    `surrogate` models each rival that is never observed. If it is None, the base strategy does.
    """
    has_constant_prize = not np.ptp(rules.prize(np.geomspace(1e-6, 1e6, 25)))
    if has_constant_prize and not len(get_live_mask(train, rules)):
        return base  # without rivals, every prediction earns the same
    if (data := cross_fit_players(base.strategy, surrogate, train, rules, rng)) is None:
        return base
    y, weights = data.train.y, resolve_weights(data.train)
    assert y is not None
    model = OpponentModel(data.is_live, is_classification=train.classes is not None)
    inputs = model.fit_predict(data.train, data.base, data.rivals, data.folds)
    # Systematic resampling by weight tilts the distribution towards the rows that pay most.
    rows = weights.cumsum().searchsorted(np.arange(len(y)) + 0.5)
    fit_data = (y[rows], inputs.take(rows), model.to_scores(data.rivals[rows]), data.is_live, rules)
    distribution = (ClassDistribution if train.classes else NumericDistribution)(*fit_data)
    response = BestResponse(base, data.fold_ensemble, model, distribution, rules)

    rows = np.sort(rng.permutation(len(y))[:MAX_VALIDATION_ROWS])
    differences = compute_payoff_differences(
        response, data, inputs.take(rows), rows, is_rival_assumed=surrogate is None
    )
    gains = compute_validated_gains(differences, weights[rows], has_constant_prize)
    best = int(gains.argmax())
    response.policy = POLICIES[best]
    response.diagnostics = {"replied": 1.0, "bold": best, "held-out gain": gains[best]}
    return response if gains.any() else base


def compute_payoff_differences(
    response: BestResponse,
    data: CrossFitData,
    inputs: EnsembleInputs,
    rows: Ints,
    is_rival_assumed: bool,
) -> Floats:
    """Return each of `POLICIES`' payoffs minus the base's, as (policies, rival sets, `rows`).

    `inputs` are the out-of-fold inputs of `response` for the `rows` of `data`. The first rival set
    is `data.rivals`. If `is_rival_assumed`, two further sets replace each unobserved rival by ridge
    regression and by a constant.
    """
    assert data.train.y is not None
    y, rules, rival_sets = data.train.y, response.rules, [data.rivals[rows]]
    if is_rival_assumed and data.is_unobserved.any():
        constant = np.broadcast_to(rules.form.best_constant(y), inputs.base.shape)
        rival_sets += [
            np.where(data.is_unobserved[:, None], simple[:, None], rival_sets[0])
            for simple in (response.opponent_model.from_scores(inputs.ridge), constant)
        ]
    predictions = np.array([data.base[rows], *response.apply_policies(inputs, *POLICIES)])
    payoffs = compute_payoff(rules, predictions[:, None], np.array(rival_sets), y[rows])
    return np.asarray(payoffs[1:] - payoffs[0])


def compute_validated_gains(
    differences: Floats, weights: Floats, has_constant_prize: bool
) -> Floats:
    """Return each policy's mean gain over the base, or 0 if it is within sampling error.

    The gain must exceed one standard error. It must exceed two where false positives are more
    likely: if the rivals were assumed, or if few rows must determine a loss-dependent prize.

    Args:
        differences: payoffs minus the base's, of shape (policies, rival sets, rows). The first
            rival set is the expected one. Against any others the mean must not be negative.
        weights: the weight of each row.
        has_constant_prize: whether the prize is independent of the loss.
    """
    _, rival_set_count, row_count = differences.shape
    is_risky = rival_set_count > 1 or (row_count < SMALL_SAMPLE_ROWS and not has_constant_prize)
    # Both have the shape (rival sets, policies).
    gains, standard_errors = np.apply_along_axis(estimate_gain, -1, differences, weights).T
    is_significant = gains[0] > (2 if is_risky else 1) * standard_errors[0]
    return np.where(is_significant & (gains >= 0).all(axis=0), gains[0], 0)


def estimate_gain(
    differences: Floats, weights: Floats, clusters: Ints | None = None
) -> tuple[float, float]:
    """Return the mean of `differences` by `weights`, and its standard error.

    `clusters` has a code for each row, shared by dependent rows; None means independent rows.
    """
    gain = float(np.average(differences, weights=weights))
    influence = (differences - gain) * weights / weights.sum()
    totals = (
        influence if clusters is None else np.bincount(np.unique_inverse(clusters)[1], influence)
    )
    return gain, float(np.linalg.norm(totals))
