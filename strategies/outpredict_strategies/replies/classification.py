"""The predictive distribution of a class target, jointly with the rivals' predictions."""

import numpy as np
from scipy.optimize import minimize

from outpredict import Floats, Ints, Rules
from outpredict_strategies.replies.arrays import Mask
from outpredict_strategies.replies.decision import DecisionProblem, subsample_opponents
from outpredict_strategies.replies.opponent_model import EnsembleInputs
from outpredict_strategies.utils import compute_softmax

MAX_CLASSES = 8
"""Only this many of a row's most probable classes are sampled."""
SAMPLE_COUNT = 32
"""The approximate number of samples for a row, if any rival's prediction is estimated."""
MAX_STACKING_CELLS = 400_000
"""The stacking weights are fitted on at most this many rows times classes."""


class ClassDistribution:
    """Stacked class probabilities, with samples of the opponent model's residuals by true class.

    Args:
        y: the class index of each training row.
        inputs: the out-of-fold scores for those rows.
        rival_scores: the logits that the rivals actually predicted for them.
        is_live: for each rival, whether its predictions for the test rows are observed.
        rules: the rules of the match.
    """

    def __init__(
        self, y: Floats, inputs: EnsembleInputs, rival_scores: Floats, is_live: Mask, rules: Rules
    ) -> None:
        labels, class_count = y.astype(np.int64), inputs.base.shape[1]
        subsample = slice(None, None, 1 + len(y) * class_count // MAX_STACKING_CELLS)
        self.is_live, self.resolution = is_live, rules.resolution or 0
        self.weights, self.intercepts = _stack_logits(
            inputs.take(subsample).stack_members(), labels[subsample]
        )
        sample_count = 1 if is_live.all() else max(SAMPLE_COUNT // min(class_count, MAX_CLASSES), 6)
        residuals = rival_scores - inputs.rivals
        self.opponent_residuals = np.array(
            [
                _sample_residuals(residuals, labels, label, sample_count)
                for label in range(class_count)
            ]
        )
        """Shape (true classes, samples, rivals, width)."""

    def build_problem(self, inputs: EnsembleInputs) -> DecisionProblem:
        """Return the candidate predictions and the samples for the rows of `inputs`."""
        calibrated = compute_softmax(self.weights @ inputs.stack_members() + self.intercepts)
        top_classes = np.argsort(-calibrated, axis=1, kind="stable")[:, :MAX_CLASSES]
        sample_count, *rival_shape = self.opponent_residuals.shape[1:]
        probabilities = np.take_along_axis(calibrated, top_classes, axis=1).repeat(
            sample_count, axis=1
        )
        is_live, live = self.is_live[:, None], inputs.live_predictions
        expected_rivals = np.where(is_live, live, compute_softmax(inputs.rivals))
        rivals = expected_rivals[:, None]
        if not is_live.all():
            residuals = self.opponent_residuals[top_classes].reshape(len(live), -1, *rival_shape)
            sampled = compute_softmax(inputs.rivals[:, None] + residuals)
            rivals = np.where(is_live, live[:, None], sampled)
        candidates = _generate_candidates(
            calibrated[:, None], top_classes, expected_rivals, self.resolution
        )
        targets = top_classes.repeat(sample_count, axis=1).astype(np.float64)
        return DecisionProblem(candidates, targets, probabilities / sample_count, rivals)


def _generate_candidates(
    calibrated: Floats, top_classes: Ints, rivals: Floats, resolution: float
) -> Floats:
    """Return `calibrated`, and steps from it and from the `rivals` towards the `top_classes`.

    `calibrated` are the stacked probabilities, of shape (rows, 1, classes), and `top_classes` each
    row's most probable classes. A step from a rival changes a probability by at least `resolution`,
    so that rounding preserves it.
    """
    one_hot = np.eye(calibrated.shape[-1])[top_classes]
    # A step of 0.51 makes a class the most probable, with a lower log loss than certainty has.
    sharpened = [
        calibrated + step * (one_hot[:, :class_count] - calibrated)
        for step, class_count in ((0.2, 2), (0.51, MAX_CLASSES), (0.8, 2), (1.0, 3))
    ]
    top_probability = np.take_along_axis(rivals, top_classes[:, None, :1], axis=-1)[..., 0]
    rivals = subsample_opponents(np.where(np.isnan(rivals), calibrated, rivals), top_probability)
    steps = (1e-4, 0.05, 0.25) if rivals.shape[1] <= 2 else (0.01,)
    directions = [one_hot[:, [rank]] - rivals for rank in (0, 1)]
    adjacent = [
        rivals + d * np.clip(resolution / d.max(axis=-1, keepdims=True).clip(1e-12), step, 1)
        for step in steps
        for d in directions
    ]
    midpoints = (rivals[:, :2] + calibrated) / 2
    return np.concatenate([calibrated, *sharpened, *adjacent, midpoints], axis=1)


def _stack_logits(members: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Return a non-negative weight for each member's logits, and an intercept for each class.

    They maximize the likelihood of `labels`, with an L2 penalty towards equal weights. `members`
    has shape (rows, members, classes).
    """
    row_count, member_count, class_count = members.shape
    one_hot = np.eye(class_count)[labels]
    prior = np.append(np.full(member_count, 1 / member_count), np.zeros(class_count))

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        weights, intercepts = parameters[:member_count], parameters[member_count:]
        probabilities = compute_softmax(weights @ members + intercepts)
        errors, offset = probabilities - one_hot, parameters - prior
        loss = -np.log(probabilities[np.arange(row_count), labels] + 1e-300).sum()
        gradient = np.append(np.einsum("rmk,rk->m", members, errors), errors.sum(axis=0))
        return (loss + offset @ offset) / row_count, (gradient + 2 * offset) / row_count

    bounds = [(0, None)] * member_count + [(None, None)] * class_count
    result = minimize(
        compute_loss_and_gradient, prior, jac=True, bounds=bounds, options={"maxiter": 40}
    )
    return result.x[:member_count], result.x[member_count:]


def _sample_residuals(residuals: Floats, labels: Ints, label: int, count: int) -> Floats:
    """Return `count` `residuals`, evenly spaced in rank, from the rows of class `label`.

    If that class has fewer than `count` rows, all rows are used.
    """
    if (labels == label).sum() >= count:
        residuals = residuals[labels == label]
    order = np.argsort(residuals[..., label].sum(axis=1))
    ranks = ((np.arange(count) + 0.5) * len(residuals) / count).astype(np.int64)
    return np.asarray(residuals[order[ranks]])
