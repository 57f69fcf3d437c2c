"""Nash equilibria of games with any number of seats.

`payoffs[seat, *profile]` is the payoff of `seat` in a pure profile. A mixed profile is a list with
one probability vector for each seat. "Flat" arrays concatenate such per-seat vectors.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np
lazy from scipy.optimize import least_squares

from outpredict.analysis.games.dominance import find_best_responses
from outpredict.analysis.games.game import RELATIVE_TOLERANCE, Game
from outpredict.analysis.games.nash import REGRET_TOLERANCE, build_mixture, find_equilibria
from outpredict.core.points import Floats, Ints

_MAX_STARTS = 60
_PAYOFF_BUDGET = 1_000_000
"""The limit on starts × payoffs in the search for mixed equilibria. At least 2 starts are made."""
_MIN_PROBABILITY = 1e-7
"""The solver's probabilities below this are outside the support."""


def find_pure_equilibria(payoffs: Floats) -> Ints:
    """Return every pure equilibrium of `payoffs`, as equilibria × seats player indices."""
    is_best = [
        np.moveaxis(find_best_responses(np.moveaxis(payoff, seat, 0)), 0, seat)
        for seat, payoff in enumerate(payoffs)
    ]
    return np.argwhere(np.all(is_best, axis=0))


def find_mixed_equilibria(payoffs: Floats) -> list[list[Floats]]:
    """Return mixed equilibria of `payoffs`, one for each support, smallest support first.

    Each is verified by its regret. If more than two seats have a choice, they come from a local
    search with several starts, which may miss some.
    """
    shape = payoffs.shape[1:]
    players = _find_undominated(payoffs)
    subgame = payoffs[np.ix_(range(len(shape)), *players)]
    tolerance = REGRET_TOLERANCE * np.ptp(subgame) + RELATIVE_TOLERANCE * np.abs(subgame).max()
    by_support: dict[bytes, list[Floats]] = {}
    for weights in _iter_mixed_candidates(subgame):
        profile = list(map(build_mixture, shape, players, weights, strict=True))
        support = np.concatenate(profile) > 0
        if support.sum() > len(shape) and compute_profile_regret(payoffs, profile) <= tolerance:
            by_support.setdefault(support.tobytes(), profile)
    return sorted(by_support.values(), key=lambda profile: sum(map(np.count_nonzero, profile)))


def average_over_seats(values: Floats, profile: Sequence[Floats], keep: Sequence[int]) -> Floats:
    """Return the expectation of `values` under `profile` over all seats but those in `keep`.

    `values` has one leading axis for each seat.
    """
    for seat in reversed(range(len(profile))):
        if seat not in keep:
            axes = [*range(seat), *range(seat + 1, values.ndim), seat]  # `moveaxis` is much slower
            values = values.transpose(axes) @ profile[seat]
    return values


def compute_profile_regret(payoffs: Floats, profile: Sequence[Floats]) -> float:
    """Return the largest gain of any seat from a unilateral deviation from `profile`."""
    values = compute_deviation_payoffs(payoffs, profile)
    return max(0.0, *(float(v.max() - v @ p) for v, p in zip(values, profile, strict=True)))


def compute_deviation_payoffs(payoffs: Floats, profile: Sequence[Floats]) -> list[Floats]:
    """Return, for each seat, the payoff of each of its players if the others play `profile`."""
    return [average_over_seats(payoff, profile, [seat]) for seat, payoff in enumerate(payoffs)]


def compute_multiplayer_survival(
    payoffs: Floats, profile: Sequence[Floats], resampled: Floats
) -> float:
    """Return the fraction of resampled games with an equilibrium on the support of `profile`.

    Each row of `resampled` is the flat deviation payoffs of one game. The probabilities are
    adjusted to each game by one Newton step, so the result is exact for a pure `profile`.
    """
    flat, membership = np.concatenate(profile), _build_membership(payoffs.shape[1:])
    support, seat = flat > 0, membership.argmax(axis=0)
    scale = np.abs(resampled[:, support]).max() or 1.0
    values, jacobian = resampled / scale, _compute_jacobian(payoffs, profile)[:, support] / scale
    # The unknowns are the changes of the probabilities on the support, and each seat's value.
    system = np.block(
        [
            [jacobian[support], -membership.T[support]],
            [membership[:, support], np.zeros((len(profile), len(profile)))],
        ]
    )
    targets = np.pad(-values[:, support], ((0, 0), (0, len(profile))))
    change, seat_values = np.split(targets @ np.linalg.pinv(system).T, [support.sum()], axis=1)
    gains = values + change @ jacobian.T - seat_values[:, seat]
    survives = (gains <= REGRET_TOLERANCE).all(axis=1) & (flat[support] + change > 0).all(axis=1)
    return float(survives.mean())


def _find_undominated(payoffs: Floats) -> list[Ints]:
    """Return each seat's players that survive iterated strict dominance."""
    players = [np.arange(size) for size in payoffs.shape[1:]]
    previous_count = 0
    while previous_count != (count := sum(map(len, players))):
        previous_count = count
        for seat, payoff in enumerate(payoffs):
            rows = np.moveaxis(payoff[np.ix_(*players)], seat, 0).reshape(len(players[seat]), -1)
            players[seat] = players[seat][[not (rows > row).all(axis=1).any() for row in rows]]
    return players


def _iter_mixed_candidates(payoffs: Floats) -> Iterator[list[Floats]]:
    """Yield unverified mixed profiles: from the exact solver if just two seats have a choice."""
    shape = payoffs.shape[1:]
    choosing = [seat for seat, size in enumerate(shape) if size > 1]
    if len(choosing) == 2:
        for equilibrium in find_equilibria(Game(*payoffs[choosing].squeeze())):
            mixtures = dict(zip(choosing, (equilibrium.row, equilibrium.column), strict=True))
            yield [mixtures.get(seat, np.ones(1)) for seat in range(len(shape))]
    elif len(choosing) > 2:
        # Regrets have the same equilibria as payoffs. Their median gives a robust unit.
        regrets = np.array([p.max(axis=seat, keepdims=True) - p for seat, p in enumerate(payoffs)])
        scaled = -regrets / (np.median(regrets[regrets > 0]) if regrets.any() else 1.0)
        rng = np.random.default_rng(0)
        for start in range(np.clip(_PAYOFF_BUDGET // payoffs.size, 2, _MAX_STARTS)):
            profile = [rng.dirichlet(np.full(size, 0.5 if start else 1e6)) for size in shape]
            yield _solve_complementarity(scaled, profile)


def _solve_complementarity(payoffs: Floats, start: list[Floats]) -> list[Floats]:
    """Search from the profile `start` for a solution of the equilibrium conditions.

    Each player's probability p and regret r must satisfy p ≥ 0, r ≥ 0 and p·r = 0, which holds
    exactly where the Fischer–Burmeister function p + r − √(p² + r²) is 0. The unknowns are the
    flat probabilities, followed by each seat's value.
    """
    membership = _build_membership(payoffs.shape[1:])
    offsets, seat_count = np.cumsum(payoffs.shape[1:]), len(start)

    def unpack_unknowns(unknowns: Floats) -> tuple[list[Floats], Floats, Floats]:
        *profile, seat_values = np.split(unknowns, offsets)
        values = np.concatenate(compute_deviation_payoffs(payoffs, profile))
        return profile, unknowns[:-seat_count], seat_values @ membership - values

    def compute_residuals(unknowns: Floats) -> Floats:
        _, p, r = unpack_unknowns(unknowns)
        return np.concatenate([p + r - np.hypot(p, r), membership @ p - 1])

    def compute_derivatives(unknowns: Floats) -> Floats:
        profile, p, r = unpack_unknowns(unknowns)
        by_p, by_r = 1 - np.array([p, r])[..., None] / np.maximum(np.hypot(p, r), 1e-300)[:, None]
        by_profile = by_p * np.eye(len(p)) - by_r * _compute_jacobian(payoffs, profile)
        zeros = np.zeros((seat_count, seat_count))
        return np.block([[by_profile, by_r * membership.T], [membership, zeros]])

    values = [v.max() for v in compute_deviation_payoffs(payoffs, start)]
    unknowns = least_squares(
        compute_residuals,
        np.concatenate([*start, values]),
        compute_derivatives,
        method="lm",
        x_scale=1.0,
        ftol=1e-4,
        xtol=1e-14,
        max_nfev=80,
    ).x
    return [np.where(p > _MIN_PROBABILITY, p, 0) for p in np.split(unknowns, offsets)[:-1]]


def _compute_jacobian(payoffs: Floats, profile: Sequence[Floats]) -> Floats:
    """Return the derivatives of the flat deviation payoffs by the flat probabilities."""
    blocks = [[np.zeros((len(a), len(b))) for b in profile] for a in profile]
    for seat, other in permutations(range(len(profile)), 2):
        block = average_over_seats(payoffs[seat], profile, [seat, other])
        blocks[seat][other] = block if seat < other else block.T
    return np.block(blocks)


def _build_membership(shape: Sequence[int]) -> Floats:
    """Return the seats × flat players indicator matrix for seats with `shape` players each."""
    return np.eye(len(shape)).repeat(shape, axis=1)
