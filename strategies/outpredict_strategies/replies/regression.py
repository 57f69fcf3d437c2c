"""The predictive distribution of a numeric target, jointly with the rivals' predictions.

The model is target = location + scale * residual. The location stacks the available models, the
scale is a regression of the absolute errors, and the residuals are out-of-fold training errors.
"""

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from outpredict import Floats, Rules
from outpredict_strategies.replies.arrays import Mask
from outpredict_strategies.replies.decision import DecisionProblem, subsample_opponents
from outpredict_strategies.replies.opponent_model import EnsembleInputs

EVALUATIONS_PER_ROW = 1100
"""The approximate number of (candidate, sample) pairs that are scored for each test row."""
ROWS_PER_BIN, MAX_BINS = 500, 8
"""Residuals are sampled within quantile bins of the location, because their shape can vary."""
PRIOR_ROW_COUNT = 150
"""The weight, in rows, of the prior that the errors are normal with a constant scale."""
MIN_STEP = 1e-4
"""The distance from an exactly known rival to the adjacent candidates, in units of the scale."""
CANDIDATE_SHIFTS = np.array([0.25, -0.25, 0.6, -0.6, 1.2, -1.2, 2.2, -2.2])[:, None]
"""The distances from the median to further candidates, in units of the scale."""


class NumericDistribution:
    """A location-scale model of the target, with paired residuals of the opponent model.

    Args:
        y: the target of each training row.
        inputs: the out-of-fold predictions for those rows.
        rival_scores: what the rivals actually predicted for them.
        is_live: for each rival, whether its predictions for the test rows are observed.
        rules: the rules of the match.
    """

    def __init__(
        self, y: Floats, inputs: EnsembleInputs, rival_scores: Floats, is_live: Mask, rules: Rules
    ) -> None:
        self.rules, self.is_live, self.support = rules, is_live, Support(y)
        self._fit_location_and_scale(y, inputs)
        location, scale = self._predict_location_and_scale(inputs)
        residuals = (y - location) / scale
        opponent_residuals = (rival_scores - inputs.rivals) / scale[:, None, None]
        opponent_residuals[:, is_live] = 0
        self.opponent_errors = np.nanmedian(np.abs(self._to_numbers(opponent_residuals)), axis=0)
        """The median absolute residual of each rival's model, in units of the scale."""

        bin_count = int(np.clip(len(y) // ROWS_PER_BIN, 1, MAX_BINS))
        self.bin_edges = np.unique(np.quantile(location, np.arange(1, bin_count) / bin_count))
        bins = self.bin_edges.searchsorted(location)
        masks = [bins == index for index in range(len(self.bin_edges) + 1)]
        # A bin with too few rows uses all rows.
        masks = [mask if mask.sum() >= ROWS_PER_BIN / 4 else np.ones_like(mask) for mask in masks]
        levels = rules.form.levels or [0.5]
        self.quantiles = np.array([np.quantile(residuals[mask], levels) for mask in masks])
        medians = location + scale * self.quantiles[bins, 0]
        self.loss_shift = 0.0 if rules.form.levels else _find_loss_shift(rules, medians, scale, y)
        """The distance from the median to the loss-minimizing number, in units of the scale."""

        first_row = self._generate_candidates(inputs.take(slice(1)), location[:1], scale[:1])
        sample_count = int(np.clip(EVALUATIONS_PER_ROW // first_row.shape[1], 32, 96))
        samples = [_sample_pairs(residuals[m], opponent_residuals[m], sample_count) for m in masks]
        self.residuals, self.opponent_residuals = map(np.array, zip(*samples, strict=True))

    def build_problem(self, inputs: EnsembleInputs) -> DecisionProblem:
        """Return the candidate predictions and the samples for the rows of `inputs`."""
        location, scale = self._predict_location_and_scale(inputs)
        bins = self.bin_edges.searchsorted(location)
        targets = self.support.project_values(
            location[:, None] + scale[:, None] * self.residuals[bins]
        )
        rivals = inputs.rivals[:, None]
        if not self.is_live.all():
            rivals = rivals + scale[:, None, None, None] * self.opponent_residuals[bins]
        candidates = self._generate_candidates(inputs, location, scale)
        probabilities = np.full_like(targets, 1 / targets.shape[1])
        return DecisionProblem(candidates, targets, probabilities, rivals)

    def _fit_location_and_scale(self, y: Floats, inputs: EnsembleInputs) -> None:
        """Fit the location by stacking `inputs` to predict `y`, and the scale on its errors."""
        members = self._clip_members(inputs)
        self.weights, self.intercept = _stack_numbers(members, y)
        location = members @ self.weights + self.intercept
        self.median_location, errors = float(np.median(location)), np.abs(y - location)
        self.min_scale = max(0.2 * errors.mean(), 1e-9 * np.abs(y).max(), 1e-300)
        features = self._build_scale_features(inputs, members, location)
        shrinkage_weight = len(y) / (len(y) + PRIOR_ROW_COUNT)
        clipped_errors = np.minimum(errors, 10 * errors.mean())
        self.scale_weights = shrinkage_weight * _solve_nonnegative(features, clipped_errors)
        self.scale_weights[0] += (1 - shrinkage_weight) * errors.mean()

    def _predict_location_and_scale(self, inputs: EnsembleInputs) -> tuple[Floats, Floats]:
        members = self._clip_members(inputs)
        location = members @ self.weights + self.intercept
        features = self._build_scale_features(inputs, members, location)
        return location, np.maximum(features @ self.scale_weights, self.min_scale)

    def _generate_candidates(
        self, inputs: EnsembleInputs, location: Floats, scale: Floats
    ) -> Floats:
        """Return the loss-minimizing prediction, then predictions near the rivals and median.

        The shape is (rows, candidates, width), with any quantiles sorted along the last axis.
        """
        scale, bins = scale[:, None, None], self.bin_edges.searchsorted(location)
        quantiles = location[:, None, None] + scale * self.quantiles[bins, None]
        truthful = quantiles + scale * self.loss_shift
        central = [quantiles, quantiles + scale * CANDIDATE_SHIFTS]
        if self.rules.form.levels:  # narrower quantiles win more often when they cover the target
            median = self._to_numbers(truthful)[..., None]
            narrow = median + (truthful - median) * np.array([0.6, 0.2])[:, None]
            central += [narrow, narrow[:, 1:] + scale * CANDIDATE_SHIFTS[2:6]]
        if self.support.is_discrete:
            central = [self.support.project_values(np.concatenate(central, axis=1))]
        rivals = np.where(np.isnan(inputs.rivals), truthful, inputs.rivals)
        step = scale * (MIN_STEP + 2 * self.opponent_errors[:, None])
        step = np.maximum(step, self.rules.resolution or 0)
        sort_keys = self._to_numbers(inputs.rivals)
        rivals, step = (subsample_opponents(values, sort_keys) for values in (rivals, step))
        adjacent = [rivals + step, rivals - step]
        if rivals.shape[1] <= 2:
            inward = np.sign(truthful - rivals) * step
            adjacent += [rivals + 0.5 * inward, rivals + 2 * inward, rivals]
            adjacent += [rivals + part * (truthful - rivals) for part in (0.02, 0.25, 0.5, 0.75)]
        return np.sort(np.concatenate([truthful, *adjacent, *central], axis=1))

    def _clip_members(self, inputs: EnsembleInputs) -> Floats:
        """Return each model's point prediction, clipped to the target's bounds or the base's."""
        members, (low, high) = self._to_numbers(inputs.stack_members()), self.support.bounds
        return members.clip(np.minimum(members[:, :1], low), np.maximum(members[:, :1], high))

    def _build_scale_features(
        self, inputs: EnsembleInputs, members: Floats, location: Floats
    ) -> Floats:
        """Return the predictors of the error's size: extremity, disagreement and quantile range."""
        deviations, offset = np.abs(members - location[:, None]), location - self.median_location
        extremity = [np.maximum(offset, 0), np.maximum(-offset, 0)]
        disagreement = [deviations[:, 0], deviations[:, 1:].mean(axis=1)]
        quantile_range = inputs.base[:, -1] - inputs.base[:, 0]
        return np.column_stack([np.ones(len(location)), *extremity, *disagreement, quantile_range])

    def _to_numbers(self, predictions: Floats) -> Floats:
        """Return point predictions, without the width axis of `predictions`."""
        return self.rules.form.as_numbers(self.rules.form.from_vectors(predictions))


class Support:
    """The values that the target `y` can take: a few repeated values, or an interval.

    Attributes:
        floor, cap: the extreme values of `y` if they are point masses, else infinite.
        bounds: the range of `y`, extended by half of its length on each side.
    """

    def __init__(self, y: Floats) -> None:
        values, counts = np.unique(y, return_counts=True)
        self.is_discrete = len(values) <= 100 and (counts == 1).sum() <= 0.05 * len(y)
        self.values = values if self.is_discrete else values[:0]
        is_point_mass = counts >= max(0.02 * len(y), 3)
        self.floor = values[0] if is_point_mass[0] else -np.inf
        self.cap = values[-1] if is_point_mass[-1] else np.inf
        self.bounds = values[0] - np.ptp(values) / 2, values[-1] + np.ptp(values) / 2

    def project_values(self, numbers: Floats) -> Floats:
        """Return the possible value nearest to each of `numbers`."""
        numbers, values = numbers.clip(self.floor, self.cap), self.values
        if not self.is_discrete:
            return numbers
        nearest = values[((values[1:] + values[:-1]) / 2).searchsorted(numbers)]
        return np.where((numbers < values[0]) | (numbers > values[-1]), numbers, nearest)


def _stack_numbers(members: Floats, y: Floats) -> tuple[Floats, float]:
    """Return non-negative weights of the columns of `members`, and an intercept, to predict `y`.

    This is Huber regression by iteratively reweighted least squares. Two pseudo-observations for
    each member shrink the weights towards equal weights.
    """
    member_count, errors = members.shape[1], np.abs(y - members[:, 0])
    for _ in range(6):
        scale = np.mean(np.minimum(errors, np.quantile(errors, 0.95))) + 1e-300
        row_weights = scale / np.maximum(errors, scale)
        member_means, y_mean = (row_weights @ array / row_weights.sum() for array in (members, y))
        root, prior = np.sqrt(row_weights), scale * np.sqrt(2)
        weights = _solve_nonnegative(
            np.vstack([(members - member_means) * root[:, None], prior * np.eye(member_count)]),
            np.append((y - y_mean) * root, np.full(member_count, prior / member_count)),
        )
        errors = np.abs(y - y_mean - (members - member_means) @ weights)
    return weights, float(y_mean - member_means @ weights)


def _find_loss_shift(rules: Rules, medians: Floats, scale: Floats, y: Floats) -> float:
    """Return the multiple of `scale` that minimizes the mean loss when added to `medians`."""
    shifts, rows = np.linspace(-3, 3, 61), slice(None, None, 1 + len(y) // 4000)
    shifts = shifts[np.argsort(np.abs(shifts))]  # a tie then selects the smallest shift
    losses = rules.losses(medians[rows] + shifts[:, None] * scale[rows], y[rows]).mean(axis=1)
    return float(shifts[np.nan_to_num(losses, nan=np.inf).argmin()])


def _solve_nonnegative(X: Floats, y: Floats) -> Floats:
    """Return the non-negative least-squares coefficients, solved on columns scaled to [-1, 1]."""
    X = np.asfortranarray(X)  # NumPy is slow to reduce the columns of a narrow row-major array
    column_scales, y_scale = np.abs(X).max(axis=0), np.abs(y).max() or 1.0
    column_scales[column_scales == 0] = 1
    coefficients = nnls(X / column_scales, y / y_scale, maxiter=50 * X.shape[1])[0]
    return np.asarray(coefficients * y_scale / column_scales)


def _sample_pairs(
    residuals: Floats, opponent_residuals: Floats, count: int
) -> tuple[Floats, Floats]:
    """Return `count` quantiles of `residuals`, and `opponent_residuals` to pair with them.

    Each quantile is paired with a row from its stratum of `residuals`. The rank of that row's
    opponent residual within the stratum follows a low-discrepancy (golden ratio) sequence. With
    few rows, the quantiles are shrunk towards those of a normal distribution.
    """
    row_count, order, totals = len(residuals), np.argsort(residuals), opponent_residuals.sum((1, 2))
    starts = np.arange(count + 1) * row_count // count
    ranks = (0.5 + np.arange(count) * (5**0.5 - 1) / 2) % 1
    strata = starts.searchsorted(np.arange(row_count), side="right")
    positions = starts[:-1] + (ranks * np.diff(starts)).astype(np.int64)
    selected_rows = order[np.lexsort((totals[order], strata))[positions]]
    levels = (np.arange(count) + 0.5) / count
    empirical, normal = np.quantile(residuals[order], levels), ndtri(levels)
    normal *= np.abs(empirical - np.median(empirical)).mean() / np.abs(normal).mean()
    weight = row_count / (row_count + PRIOR_ROW_COUNT) if row_count < ROWS_PER_BIN else 1
    return weight * empirical + (1 - weight) * normal, opponent_residuals[selected_rows]
