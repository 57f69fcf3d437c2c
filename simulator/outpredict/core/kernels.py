"""The compiled loops that allocate points to seats and sum what each seat wins.

All are in one file, because Numba's cache notices a change only in a kernel's own file.

Each matrix has a row for each forecaster and a column for each point:

- `cost` decides who wins. A forecaster that makes no offer has an infinite cost.
- `bounds` is the lowest cost that rounding errors in the inputs allow. Under `LOWEST`, a seat wins
  if its bound is at most the match's lowest cost, so costs that differ only by rounding tie.
- `values` stacks the matrices that are summed over the points won: the prize, then any others.

The forecasters `rows[offsets[m]:offsets[m + 1]]` meet in match m, and add to those columns of
`sums`, which is `Totals.sums`.
"""

import numpy as np
from numba.extending import register_jitable

from outpredict.core.compiled import compiled
from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.rule_types import EXPONENTIAL, LINEAR, LOWEST, SUM_TOLERANCE
from outpredict.core.totals import (
    ANSWERED,
    LOSS,
    PAIR_POINT_COUNT,
    PAYOFF,
    SERVED,
    SHARE,
    WINNER_LOSS,
)

INPUT_TOLERANCE = 64 * 2.0**-52
"""The relative error allowed in a prediction or a label: that of 15 significant digits."""

MIN_TOTAL_WEIGHT = 1e-200
"""A smaller sum of choice weights may have underflowed."""


# Inlined, because for a few seats the call costs as much as the body.
@register_jitable(forceinline=True, error_model="numpy")  # type: ignore[untyped-decorator]
def compute_choice_weights(costs: Floats, bounds: Floats, odds: int) -> float:
    """Overwrite one point's `costs` with weights proportional to the shares, and return their sum.

    A cost of infinity or NaN gets weight 0. Otherwise the weight depends on `odds`:

    - `LOWEST`: 1 if the entry of `bounds` is at most the lowest cost, and otherwise 0.
    - `EXPONENTIAL`: exp(lowest cost − cost).
    - `LINEAR`: 1 − cost + the mean of the other costs.
    """
    lowest, cost_sum, count, total = np.inf, 0.0, 0, 0.0
    for cost in costs:
        if cost < np.inf:
            lowest, cost_sum, count = min(lowest, cost), cost_sum + cost, count + 1
    for seat, cost in enumerate(costs):
        if not cost < np.inf:
            costs[seat] = 0.0
        elif odds == LOWEST:
            costs[seat] = bounds[seat] <= lowest
        elif odds == EXPONENTIAL:
            costs[seat] = np.exp(lowest - cost) if cost - lowest < 745 else 0.0
        else:
            costs[seat] = 1 - cost + (cost_sum - cost) / (count - 1) if count > 1 else 1.0
        total += costs[seat]
    return total


@compiled
def compute_tolerance(cost: float, error: float, magnitude: float) -> float:
    """Return how much rounding errors can have added to `cost`.

    `error` is prediction − label, and `magnitude` is the label's absolute value. The subtraction
    amplifies the relative error of its inputs by `magnitude` / |`error`|.
    """
    amplified = INPUT_TOLERANCE * magnitude / abs(error) if error else 0.0
    return abs(cost) * (SUM_TOLERANCE + (amplified if amplified < 1 else 1.0))


@compiled
def compute_bounds(cost: Floats, errors: Floats, magnitudes: Floats) -> Floats:
    """Overwrite `errors` with the bounds of `cost`, and return each row's sum of tolerances."""
    tolerance_sums = np.empty(len(cost))
    for row in range(len(cost)):
        tolerance_sum = 0.0
        for point in range(len(magnitudes)):
            tolerance = compute_tolerance(cost[row, point], errors[row, point], magnitudes[point])
            errors[row, point] = cost[row, point] - tolerance
            tolerance_sum += tolerance
        tolerance_sums[row] = tolerance_sum
    return tolerance_sums


@compiled
def draw_winner(costs: Floats, errors: Floats, magnitude: float, odds: int, uniform: float) -> int:
    """Return the index of one point's winner, sampled by share, or −1 if no cost is finite.

    `uniform` is a variate on [0, 1). This overwrites `costs` and `errors`.
    """
    for seat in range(len(costs)):
        errors[seat] = costs[seat] - compute_tolerance(costs[seat], errors[seat], magnitude)
    remainder, winner = uniform * compute_choice_weights(costs, errors, odds), -1
    for seat in range(len(costs)):
        if costs[seat] > 0 and remainder >= 0:
            winner, remainder = seat, remainder - costs[seat]
    return winner


@compiled
def compute_shares(
    cost: Floats, bounds: Floats, rival_cost: Floats, rival_bounds: Floats, rival_indices: Ints,
    odds: int, splits_ties: bool,
) -> Floats:  # fmt: skip
    """Return the share of a point that each of n offers wins against its rivals.

    Args:
        cost, bounds: those of the n offers.
        rival_cost, rival_bounds: those of the rivals, as rivals × m.
        rival_indices: for each of the n offers, the index of its rivals among the m.
        odds: the formula of `compute_choice_weights`.
        splits_ties: whether tied winners split the point, or each takes all of it.
    """
    rival_count, size = rival_cost.shape
    lowest_cost, lowest_bound = np.full(size, np.inf), np.full(size, np.inf)
    for rival in range(rival_count):
        for index in range(size):
            if rival_cost[rival, index] < np.inf:
                lowest_cost[index] = min(lowest_cost[index], rival_cost[rival, index])
                lowest_bound[index] = min(lowest_bound[index], rival_bounds[rival, index])
    # Most offers win or lose outright. This loop has no branches: it writes 1 for a win, 0 for a
    # loss, and −1 for a possible tie or a random choice, which the next loop resolves.
    shares = np.empty(len(cost))
    for offer in range(len(cost)):
        column = np.uintp(rival_indices[offer])  # unsigned, so that no test for negatives is made
        has_won, may_win = cost[offer] < lowest_bound[column], bounds[offer] <= lowest_cost[column]
        shares[offer] = 2 * has_won - (has_won | may_win) if odds == LOWEST else -1
    seat_costs, seat_bounds = np.empty(1 + rival_count), np.empty(1 + rival_count)
    for offer, index in enumerate(rival_indices):
        if shares[offer] >= 0:
            continue
        seat_costs[0], seat_bounds[0] = cost[offer], bounds[offer]
        for rival in range(rival_count):
            seat_costs[1 + rival] = rival_cost[rival, index]
            seat_bounds[1 + rival] = rival_bounds[rival, index]
        total = compute_choice_weights(seat_costs, seat_bounds, odds)
        shares[offer] = seat_costs[0] / (total if total and (splits_ties or odds != LOWEST) else 1)
    return shares


@compiled
def sum_values(values: Floats) -> float:
    """Return the sum of the 1-D array `values`, with less overhead than NumPy."""
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


@compiled
def sum_rows(matrix: Floats, weight: Floats, rows: Ints) -> Floats:
    """Return `(matrix @ weight)[rows]`. Unlike BLAS, it gives equal rows exactly equal sums."""
    row_sums, selected = np.empty(len(matrix)), np.empty(len(rows))
    for row in range(len(matrix)):
        total = 0.0
        for point in range(len(weight)):
            total += matrix[row, point] * weight[point]
        row_sums[row] = total
    for index in range(len(rows)):  # indexing by an array is slow to compile
        selected[index] = row_sums[rows[index]]
    return selected


@compiled
def accumulate_pair_losses(
    loss: Floats, answered: Floats, weight: Floats, rows: Ints, sums: Floats
) -> None:
    """For matches of two seats, sum the losses on the points where `answered` is 1 for both."""
    for first in range(0, len(rows), 2):
        a, b = rows[first], rows[first + 1]
        loss_a = loss_b = total_weight = count = 0.0
        for point in range(len(weight)):
            both = answered[a, point] * answered[b, point]
            count, point_weight = count + both, both * weight[point]
            loss_a += point_weight * loss[a, point]
            loss_b += point_weight * loss[b, point]
            total_weight += point_weight
        for column, loss_sum in ((first, loss_a), (first + 1, loss_b)):
            sums[LOSS, column] += loss_sum
            sums[ANSWERED, column] += total_weight
            sums[PAIR_POINT_COUNT, column] += count


@compiled
def score_untied_pairs(
    loss: Floats, tolerance_sums: Floats, prize: Floats, weight: Floats,
    rows: Ints, offsets: Ints, is_scored: Mask, sums: Floats,
) -> None:  # fmt: skip
    """Score the solo matches, and the pairs in which one `loss` is clearly lower at every point.

    This takes one pass over the points, and marks the match in `is_scored`. Losses are clearly
    unequal if they differ by more than the rows' `tolerance_sums`, from `compute_bounds`. A pair
    whose shares don't add up to the total weight has a possible tie, and is left unscored.
    """
    total_weight = sum_values(weight)
    for match in range(len(is_scored)):
        first, last = offsets[match], offsets[match + 1] - 1
        if last > first + 1:
            continue
        a, b = rows[first], rows[last]
        gap = tolerance_sums[a] + tolerance_sums[b] if last > first else -np.inf  # a solo seat wins
        payoff_a = payoff_b = share_a = share_b = winner_loss = 0.0
        for point in range(len(weight)):
            loss_a, loss_b, point_weight = loss[a, point], loss[b, point], weight[point]
            won_a = point_weight if loss_b - loss_a > gap else 0.0
            won_b = point_weight if loss_b - loss_a < -gap else 0.0
            payoff_a, share_a = payoff_a + won_a * prize[a, point], share_a + won_a
            payoff_b, share_b = payoff_b + won_b * prize[b, point], share_b + won_b
            winner_loss += point_weight * (loss_a if loss_a < loss_b else loss_b)
        is_scored[match] = share_a + share_b >= total_weight * (1 - SUM_TOLERANCE)
        for column in range(first, last + 1 if is_scored[match] else first):
            sums[PAYOFF, column] += payoff_a if column == first else payoff_b
            sums[SHARE, column] += share_a if column == first else share_b
            sums[WINNER_LOSS, column] += winner_loss
            sums[SERVED, column] += total_weight


@compiled
def score_pairs(
    cost: Floats, bounds: Floats, splits_ties: bool, values: Floats, loss: Floats, weight: Floats,
    answered: Floats, rows: Ints, offsets: Ints, is_scored: Mask, sums: Floats,
) -> None:  # fmt: skip
    """Score, under `LOWEST`, the other matches of one or two seats, and mark them in `is_scored`.

    Each pass over the points serves both seats. The arguments are as for `score_matches`.
    """
    point_weight, won = weight.copy(), np.empty((2, len(weight)))
    for match in range(len(is_scored)):
        first, last = offsets[match], offsets[match + 1] - 1
        if is_scored[match] or last > first + 1:
            continue
        a, b, is_scored[match] = rows[first], rows[last], True
        for point in range(answered.shape[1]):
            point_weight[point] = weight[point] * answered[a, point] * answered[b, point]
        # The fraction of a tied point that a seat gives up. A solo seat ties with itself.
        forgone = 0.5 if splits_ties and last > first else 0.0
        share_a = share_b = served = winner_loss = 0.0
        for point in range(len(weight)):
            available = point_weight[point]
            won_a = available if bounds[a, point] <= cost[b, point] else 0.0
            won_b = available if bounds[b, point] <= cost[a, point] else 0.0
            tied = won_a if won_a < won_b else won_b
            served += won_a + won_b - tied
            winner_loss += (won_a - tied / 2) * loss[a, point] + (won_b - tied / 2) * loss[b, point]
            won_a, won_b = won_a - forgone * tied, won_b - forgone * tied
            won[0, point], won[1, point] = won_a, won_b
            share_a, share_b = share_a + won_a, share_b + won_b
        for index in range(len(values)):
            value_a = value_b = 0.0
            for point in range(len(weight)):
                value_a += won[0, point] * values[index, a, point]
                value_b += won[1, point] * values[index, b, point]
            sums[PAYOFF + index, first] += value_a
            sums[PAYOFF + index, last] += value_b if last > first else 0.0
        for column in range(first, last + 1):
            sums[SHARE, column] += share_a if column == first else share_b
            sums[WINNER_LOSS, column] += winner_loss
            sums[SERVED, column] += served


@compiled
def score_matches(
    cost: Floats,
    terms: Floats,
    odds: int,
    splits_ties: bool,
    values: Floats,
    loss: Floats,
    weight: Floats,
    answered: Floats,
    rows: Ints,
    offsets: Ints,
    is_scored: Mask,
    sums: Floats,
) -> None:
    """Allocate the points of the matches not marked in `is_scored`, and add the winnings to `sums`.

    `terms` holds the bounds under `LOWEST`, and numbers ∝ exp(−cost) under `EXPONENTIAL`, where
    `cost` and `terms` may have an extra last row for an outside option. Unless `answered` is
    empty, each match has two seats, and counts only the points where it is 1 for both.
    """
    size, max_seats = len(weight), 0
    for match in range(len(is_scored)):
        max_seats = max(max_seats, offsets[match + 1] - offsets[match])
    lowest, factors = np.empty(size if odds == LOWEST else 0), np.empty(size)
    point_weight = weight.copy()
    choice_weights = np.empty((0 if odds == LOWEST else max_seats + 1, size))
    winnings, split_winnings = np.zeros((len(sums), max_seats)), np.zeros((len(sums), max_seats))
    for match in range(len(is_scored)):
        if is_scored[match]:
            continue
        seats = rows[offsets[match] : offsets[match + 1]]
        for point in range(answered.shape[1]):
            point_weight[point] = (
                weight[point] * answered[seats[0], point] * answered[seats[1], point]
            )
        served, winner_loss, available, output = np.inf, 0.0, 0.0, winnings
        if odds == LOWEST:  # first assume that there are no ties
            available = _find_lowest(cost, seats, point_weight, lowest)
            served, winner_loss = _sum_winnings(
                terms, lowest, point_weight, values, loss, seats, winnings
            )
            output = winnings if splits_ties else split_winnings
        if served > available * (1 + SUM_TOLERANCE):
            if odds == LOWEST:
                _count_winners(terms, lowest, seats, factors)
            else:
                _gather_choice_weights(
                    cost, terms, odds, seats, len(cost) > len(loss), choice_weights, factors
                )
            for point in range(size):
                quotient = point_weight[point] / factors[point]
                factors[point] = quotient if factors[point] > 0 else 0.0
            served, winner_loss = _sum_winnings(
                terms if odds == LOWEST else choice_weights,
                lowest,
                factors,
                values,
                loss,
                seats,
                output,
            )
        for seat in range(len(seats)):
            winnings[SERVED, seat], winnings[WINNER_LOSS, seat] = served, winner_loss
            for index in range(len(sums)):
                sums[index, offsets[match] + seat] += winnings[index, seat]


@compiled
def _find_lowest(cost: Floats, seats: Ints, weight: Floats, lowest: Floats) -> float:
    """Write each point's `lowest` cost in the rows `seats`. Return Σ `weight` where finite."""
    available, first = 0.0, seats[0]
    for point in range(len(lowest)):
        lowest[point] = cost[first, point]
    for seat in range(1, len(seats)):
        row = seats[seat]
        for point in range(len(lowest)):
            lowest[point] = cost[row, point] if cost[row, point] < lowest[point] else lowest[point]
    for point in range(len(lowest)):
        point_weight = weight[point]
        available += point_weight if lowest[point] < np.inf else 0.0
    return available


@compiled
def _count_winners(bounds: Floats, lowest: Floats, seats: Ints, counts: Floats) -> None:
    """Write, for each point, how many of the rows `seats` have `bounds` at most `lowest`."""
    counts.fill(0.0)
    for row in seats:
        for point in range(len(counts)):
            counts[point] += 1.0 if bounds[row, point] <= lowest[point] else 0.0


@compiled
def _gather_choice_weights(
    cost: Floats,
    terms: Floats,
    odds: int,
    seats: Ints,
    has_outside_option: bool,
    choice_weights: Floats,
    totals: Floats,
) -> None:
    """Write the `choice_weights` of each of the rows `seats`, and each point's total.

    They are the `terms`, except at points where those underflow or `odds` is `LINEAR`.
    """
    option_count, underflow_count = len(seats) + has_outside_option, 0
    totals.fill(0.0)
    for seat in range(0 if odds == LINEAR else option_count):
        row = seats[seat] if seat < len(seats) else len(cost) - 1
        for point in range(len(totals)):
            choice_weights[seat, point] = terms[row, point]
            totals[point] += terms[row, point]
    for point in range(len(totals)):
        underflow_count += totals[point] < MIN_TOTAL_WEIGHT
    if not underflow_count:
        return
    point_costs = np.empty(option_count)
    for point in range(len(totals)):
        if totals[point] < MIN_TOTAL_WEIGHT:
            point_costs[-1] = cost[-1, point]
            for seat in range(len(seats)):
                point_costs[seat] = cost[seats[seat], point]
            totals[point] = compute_choice_weights(point_costs, point_costs, odds)
            for seat in range(len(seats)):
                choice_weights[seat, point] = point_costs[seat]


@compiled
def _sum_winnings(
    terms: Floats,
    lowest: Floats,
    factors: Floats,
    values: Floats,
    loss: Floats,
    seats: Ints,
    winnings: Floats,
) -> tuple[float, float]:
    """Write each seat's share and sums of `values`. Return the total share and winners' loss.

    A seat wins `factors` where its bound in `terms` is at most `lowest`. If `lowest` is empty,
    `terms` holds choice weights by seat, and a seat wins its choice weight × `factors`.
    """
    served = winner_loss = 0.0
    for seat in range(len(seats)):
        row = seats[seat]
        for index in range(len(values)):
            value = share = seat_loss = 0.0
            for point in range(len(factors)):
                won = factors[point]
                if len(lowest):
                    won = won if terms[row, point] <= lowest[point] else 0.0
                else:
                    won *= terms[seat, point]
                value += won * values[index, row, point]
                share, seat_loss = share + won, seat_loss + won * loss[row, point]
            winnings[PAYOFF + index, seat], winnings[SHARE, seat] = value, share
        served, winner_loss = served + share, winner_loss + seat_loss
    return served, winner_loss
