"""Best responses, dominance and ties. `payoff` is always players × rivals."""

import numpy as np
from numpy.typing import ArrayLike

from outpredict.analysis.games.game import RELATIVE_TOLERANCE, Game, compute_regret_matrix
from outpredict.core.points import Floats, Ints, Mask


def find_best_responses(payoff: ArrayLike) -> Mask:
    """Return a mask whose `[i, j]` is true if no player has a higher `payoff` against j than i."""
    return compute_regret_matrix(np.asarray(payoff, dtype=float)) <= 0


def compute_max_regrets(payoff: ArrayLike) -> Floats:
    """Return each player's largest regret in `payoff`: the least ε for which it is ε-dominant."""
    return np.asarray(compute_regret_matrix(np.asarray(payoff, dtype=float)).max(axis=1))


def find_closest_rivals(payoff: Floats) -> Ints:
    """Return an array whose `[i, k]` is the rival j that minimises payoff[i, j] − payoff[k, j]."""
    closest = np.zeros((len(payoff), len(payoff)), dtype=np.int64)
    for i, row in enumerate(payoff):
        differences = row - payoff[:i]
        closest[i, :i], closest[:i, i] = differences.argmin(axis=1), differences.argmax(axis=1)
    return closest


def find_undominated(game: Game) -> tuple[Ints, Ints]:
    """Return each seat's players that survive iterated strict dominance in `game`."""
    game.require_two_firms("iterated dominance")
    seats = game.seats[: 1 if game.symmetric else 2]
    remaining = [np.ones(len(seat), dtype=bool) for seat in seats]
    # Decrementing the counts, instead of recounting, keeps the total time cubic.
    violations = [_count_dominance_violations(seat) for seat in seats]
    while True:
        dominated = [
            mask & (count == 0).any(axis=0)
            for mask, count in zip(remaining, violations, strict=True)
        ]
        if not any(mask.any() for mask in dominated):
            return np.flatnonzero(remaining[0]), np.flatnonzero(remaining[-1])
        for seat, payoff in enumerate(seats):
            remaining[seat] &= ~dominated[seat]
            violations[seat] -= _count_dominance_violations(payoff[:, dominated[seat - 1]])


def find_tied_players(game: Game) -> list[list[int]]:
    """Return the groups of players of `game` that have equal payoffs against every rival."""
    first, second = game.seats
    labels = find_first_duplicates(np.hstack(game.seats) if len(first) == len(second) else first)
    return [np.flatnonzero(labels == i).tolist() for i in np.flatnonzero(np.bincount(labels) > 1)]


def find_first_duplicates(rows: Floats) -> Ints:
    """Return, for each of `rows`, the index of the first row that equals it within tolerance."""
    # Rows can be equal only if their weighted sums are, which rules out most pairs cheaply.
    weights = np.sqrt(np.arange(2, rows.shape[1] + 2))
    sums, tolerances = rows @ weights, 2 * RELATIVE_TOLERANCE * np.abs(rows) @ weights
    first = np.arange(len(rows))
    for i, row in enumerate(rows):
        if first[i] != i:
            continue
        close = i + np.flatnonzero(abs(sums[i:] - sums[i]) <= tolerances[i])
        if len(close) > 1:
            is_equal = np.abs(rows[close] - row) <= RELATIVE_TOLERANCE * np.abs(row)
            first[close[is_equal.all(axis=1)]] = i
    return first


def _count_dominance_violations(payoff: Floats) -> Ints:
    """Return an array whose `[i, k]` counts the rivals against which i does not beat k."""
    counts = np.zeros((len(payoff), len(payoff)), dtype=np.int64)
    # Comparing small integer ranks and counting in bytes is many times faster than with floats.
    rank_type = np.min_scalar_type(len(payoff))
    for start in range(0, payoff.shape[1], 255):
        block_counts = np.zeros(counts.shape, np.uint8)
        for column in payoff.T[start : start + 255]:
            ordered = np.sort(column)
            lower = ordered.searchsorted(column).astype(rank_type)
            upper = ordered.searchsorted(column + RELATIVE_TOLERANCE * np.abs(column), "right")
            block_counts += (lower[:, None] < upper.astype(rank_type)).view(np.uint8)
        counts += block_counts
    return counts
