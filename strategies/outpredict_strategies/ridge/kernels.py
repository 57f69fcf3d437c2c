"""The compiled loops of ridge regression. The targets are columns that follow the `d` features.

A number is one target. Classes give a target each: 1 on the class's rows and 0 elsewhere.

`origin` holds a value near the mean of each feature and target, which is subtracted so that columns
far from 0 lose no digits. Let A be the rows minus `origin`, with 0 where missing and a column of
ones appended; M the 0/1 matrix of missing values; and W the diagonal of row weights. `sums` holds
three square matrices, which are enough to impute means that are only known later:

    sums[GRAM] = AᵀWA, whose last entry is the total weight
    sums[MISSING_CROSS] = MᵀWA
    sums[MISSING_GRAM] = MᵀWM
"""

import numpy as np
from numpy.typing import NDArray

from outpredict import Floats, compiled
from outpredict_strategies.linear import CONSTANT_TOLERANCE

GRAM, MISSING_CROSS, MISSING_GRAM = range(3)

ORIGIN_SAMPLE_SIZE = 64
"""A column's origin is the mean of this many of its first observed values."""

MIN_PIVOT = 1e-6
"""Below this fraction of its diagonal entry, a Cholesky pivot may hide a dependent feature."""

TILE_SIZE = 256
"""The points predicted at a time, so that their features stay in the cache for all players."""


@compiled
def _encode_label(label: float, target_index: int, target_count: int) -> float:
    """Return the value of target column `target_index` for a row with `label`."""
    return label if target_count == 1 else 1.0 * (label == target_index)


@compiled
def shift_rows(
    X: Floats, y: Floats, weight: Floats, origin: Floats, sums: Floats, A: Floats
) -> None:
    """Write √W·A for `X` and `y` to `A`, and add to MᵀWA and MᵀWM in `sums`.

    The caller adds AᵀWA with BLAS, except for a single row, whose product is quicker to add here.
    An empty `weight` means ones. Entries of `origin` that are still NaN are set from these rows.
    """
    (row_count, d), width = X.shape, len(origin)
    for j in range(width):
        if np.isnan(origin[j]):
            total = count = 0.0
            for i in range(row_count):
                value = X[i, j] if j < d else _encode_label(y[i], j - d, width - d)
                if not np.isnan(value) and (len(weight) == 0 or weight[i] > 0):
                    total, count = total + value, count + 1
                if count == ORIGIN_SAMPLE_SIZE:
                    break
            origin[j] = total / count  # still NaN if all are missing
    for i in range(row_count):
        has_missing = False
        for j in range(d):
            value = X[i, j] - origin[j]
            has_missing |= np.isnan(value)
            A[i, j] = 0.0 if np.isnan(value) else value
        if width == d + 1:  # a loop of one iteration would cost half as much again
            A[i, d] = y[i] - origin[d]
        else:
            for j in range(d, width):
                A[i, j] = _encode_label(y[i], j - d, width - d) - origin[j]
        A[i, width] = 1.0
        if has_missing:
            row_weight = weight[i] if len(weight) else 1.0
            for j in range(d):
                if np.isnan(X[i, j]):
                    for k in range(width + 1):
                        sums[MISSING_CROSS, j, k] += row_weight * A[i, k]
                    for k in range(d):
                        sums[MISSING_GRAM, j, k] += row_weight * np.isnan(X[i, k])
    for i in range(min(row_count, len(weight))):
        for j in range(width + 1):
            A[i, j] = A[i, j] * np.sqrt(weight[i]) if weight[i] > 0 else 0.0
    if row_count == 1:
        for j in range(width + 1):
            value = A[0, j]
            for k in range(width + 1):
                sums[GRAM, j, k] += value * A[0, k]


@compiled
def compute_scatter(origin: Floats, sums: Floats, means: Floats) -> Floats:
    """Return the scatter matrix CᵀWC of the features and targets, and write their `means`.

    C is the rows with missing values imputed by the mean, then centered; W holds their weights.
    `sums` are the weighted sums of products of the rows minus `origin`. A constant column gets 0.
    """
    width = len(origin)
    total_weight = sums[GRAM, width, width]  # index `width` is the column of ones
    offset, scatter = np.empty(width), np.empty((width, width))  # offset = mean − origin
    for j in range(width):
        offset[j] = sums[GRAM, j, width] / max(total_weight - sums[MISSING_GRAM, j, j], 1e-12)
        means[j] = 0.0 if np.isnan(origin[j]) else origin[j] + offset[j]
    for j in range(width):
        for k in range(j + 1):
            value = sums[GRAM, j, k] - offset[j] * offset[k] * (
                total_weight - sums[MISSING_GRAM, j, k]
            )
            value += offset[j] * sums[MISSING_CROSS, j, k] + offset[k] * sums[MISSING_CROSS, k, j]
            scatter[j, k] = scatter[k, j] = value
    for j in range(width):
        if scatter[j, j] <= total_weight * (CONSTANT_TOLERANCE * means[j]) ** 2:
            for k in range(width):
                scatter[j, k] = scatter[k, j] = 0.0
    return scatter


@compiled
def solve_sweep(
    scatter: Floats, total_weight: float, alphas: Floats, standardize: NDArray[np.bool_],
    coefficients: Floats,
) -> bool:  # fmt: skip
    """Write `coefficients` for each player's entry in `alphas` and `standardize`.

    Return whether all were solved. A player whose factorization is unstable gets NaN as its first
    coefficient.
    """
    factors, all_solved = np.empty(scatter.shape), True
    for p in range(len(alphas)):
        if not _solve_ldl(
            scatter, factors, total_weight, alphas[p], standardize[p], coefficients[p]
        ):
            coefficients[p, 0, 0], all_solved = np.nan, False
    return all_solved


@compiled
def _solve_ldl(
    S: Floats, factors: Floats, total_weight: float, alpha: float, standardize: bool,
    coefficients: Floats,
) -> bool:  # fmt: skip
    """Write `coefficients` from the LDLᵀ `factors` of the scatter matrix `S`, perhaps in place.

    The penalty is `alpha`, times each feature's variance if `standardize`; `total_weight` is the
    sum of the row weights. Return False if the features are too nearly dependent to factorize.
    """
    d, width, per_row = coefficients.shape[1], len(S), 1 / max(total_weight, 1.0)
    # L·D is the lower triangle and Lᵀ the upper; a target's column becomes D⁻¹L⁻¹Cᵀy.
    column = coefficients[0]  # scratch space until the back substitution
    for j in range(d):
        diagonal = S[j, j] + alpha * (S[j, j] * per_row if standardize else 1.0) if S[j, j] else 1.0
        pivot = diagonal
        for k in range(j):
            column[k] = factors[k, j]
            pivot -= factors[j, k] * column[k]
        if not pivot > MIN_PIVOT * diagonal:
            return False
        inverse = 1 / pivot
        for i in range(j + 1, width):
            value = S[i, j]
            for k in range(j):
                value -= factors[i, k] * column[k]
            factors[i, j], factors[j, i] = value, value * inverse
    for target in range(width - d):
        for j in range(d - 1, -1, -1):
            value = factors[j, d + target]
            for k in range(d - 1 - j):
                value -= factors[j, d - 1 - k] * coefficients[target, d - 1 - k]
            coefficients[target, j] = value
    return True


@compiled
def predict_rows(X: Floats, means: Floats, coefficients: Floats, out: Floats) -> None:
    """Write the predictions for `X` to `out`, which is players × targets × points, flattened.

    Unlike in a BLAS product, players with equal `coefficients` get bitwise equal predictions.
    """
    (point_count, d), (player_count, target_count, _) = X.shape, coefficients.shape
    tile = np.empty((d, min(point_count, TILE_SIZE)))
    for start in range(0, point_count, TILE_SIZE):
        block = X[start : start + TILE_SIZE]
        size = len(block)
        for j in range(d):
            mean = means[j]
            for i in range(size):
                value = block[i, j] - mean
                tile[j, i] = 0.0 if np.isnan(value) else value
        for index in range(player_count * target_count):
            player, target = divmod(index, target_count)
            total, beta = out[index * point_count + start :], coefficients[player, target]
            intercept = means[d + target]
            for i in range(size):
                total[i] = intercept
            for j in range(0, d - 3, 4):  # four features a pass, to save loads and stores
                b0, b1, b2, b3 = beta[j], beta[j + 1], beta[j + 2], beta[j + 3]
                x0, x1, x2, x3 = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
                for i in range(size):
                    total[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]
            for j in range(d - d % 4, d):
                b0, x0 = beta[j], tile[j]
                for i in range(size):
                    total[i] += b0 * x0[i]


@compiled
def normalize_scores(scores: Floats, out: Floats) -> None:
    """Write classes × points `scores` to points × classes `out`, clipped at 0 and summing to 1."""
    class_count, point_count = scores.shape
    for i in range(point_count):
        total = 0.0
        for c in range(class_count):
            total += max(scores[c, i], 0.0)
        for c in range(class_count):
            out[i, c] = max(scores[c, i], 0.0) / total if total > 0 else 1 / class_count


@compiled
def predict_step(state: Floats, x: Floats, out: Floats) -> bool:
    """Write the prediction for `x` to `out`; return False if that needs an unstable factorization.

    `state` holds, in order: means, coefficients, alpha, `standardize`, origin, sums and the target
    count. Its last mean is NaN if rows were added since the coefficients were solved for.
    """
    d, target_count = len(x), len(out)
    width = d + target_count
    if np.isnan(state[width - 1]) and not _solve_state(state, d, target_count):
        return False
    for target in range(target_count):
        total, start = state[d + target], width + target * d
        for j in range(d):
            value = x[j] - state[j]
            total += (0.0 if np.isnan(value) else value) * state[start + j]
        out[target] = total
    if target_count > 1:
        normalize_scores(out.copy().reshape(target_count, 1), out.reshape(1, target_count))
    return True


@compiled
def update_step(state: Floats, x: Floats, y: float) -> bool:
    """Add the row `x` with label `y` to `state`, and mark its coefficients as stale."""
    d, target_count = len(x), int(state[-1])
    _, origin, sums = _unpack_statistics(state, d, target_count)
    A = np.empty((1, len(origin) + 1))
    shift_rows(x.reshape(1, d), np.full(1, y), origin[:0], origin, sums, A)
    state[d + target_count - 1] = np.nan
    return True


@compiled
def _solve_state(state: Floats, d: int, target_count: int) -> bool:
    """Update the means and coefficients in `state`; return whether that succeeded."""
    (parameters, origin, sums), width = _unpack_statistics(state, d, target_count), d + target_count
    coefficients = state[width : width + target_count * d].reshape(target_count, d)
    alpha, standardize = parameters[0], parameters[1] != 0
    scatter = compute_scatter(origin, sums, state[:width])
    is_solved = _solve_ldl(scatter, scatter, sums[GRAM, -1, -1], alpha, standardize, coefficients)
    state[width - 1] = state[width - 1] if is_solved else np.nan
    return is_solved


@compiled
def _unpack_statistics(state: Floats, d: int, target_count: int) -> tuple[Floats, Floats, Floats]:
    """Return views of (alpha, `standardize`), `origin` and `sums` in `state`."""
    width = d + target_count
    rest = state[width + target_count * d : -1]
    return rest[:2], rest[2 : 2 + width], rest[2 + width :].reshape(3, width + 1, width + 1)
