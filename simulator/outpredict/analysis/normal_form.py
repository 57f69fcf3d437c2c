"""Games of n firms: payoffs by profile, regrets and equilibria.

A mixed profile is a list with a probability vector over each seat's `Summary.seat_players`.
Everything but `NormalFormSummary` also accepts a duel of two firms.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from numbers import Real
from typing import Any, override

import numpy as np

from outpredict.analysis.duels import is_survival_significant, sample_game_weights
from outpredict.analysis.estimates import Estimate
from outpredict.analysis.games import format_nfg, multiplayer
from outpredict.analysis.rows import Row
from outpredict.analysis.significance import Ranking, rank_players
from outpredict.analysis.summary import Summary
from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.text import format_names
from outpredict.store.directory import RunDirectory

type NamedProfile = Sequence[str | Mapping[str, float]]
"""For each seat, a player's name or a mapping from names to probabilities."""

MAX_PURE_EQUILIBRIA, MAX_MIXED_EQUILIBRIA = 1000, 20


class NormalFormSummary(Summary):
    """A summary with a cell for each seat of each profile.

    Seats with the same players and training size are exchangeable, so their cells are pooled.
    """

    is_normal_form = True

    def __init__(self, directory: RunDirectory, index: int, segment: str | None = None) -> None:
        super().__init__(directory, index, segment)
        sizes = [None] * self.firms if self.variant.symmetric else self.variant.data["train"]
        keys = list(zip(self.seat_players, sizes, strict=False))
        self.seat_groups = np.array([keys.index(key) for key in keys])
        """For each seat, the first seat that is exchangeable with it."""
        self._cells = _pool_profiles(list(map(len, self.seat_players)), self.seat_groups)
        self.cell_count = len(self.players) + int(self._cells.max(initial=-1)) + 1

    @cached_property
    @override
    def seat_players(self) -> list[list[int]]:
        seats = [player.seats or () for player in self.player_records]
        return [[i for i, s in enumerate(seats) if seat in s] for seat in range(self.firms)]

    @override
    def estimate_profiles(self, seat: int, metric: str = "payoff", index: Any = ()) -> Estimate:
        return self._estimate_cells(metric)[len(self.players) + self._cells[seat][index]]

    @override
    def estimate_overall(self, metric: str = "payoff", seat: int | None = None) -> Estimate:
        """Return each player's mean `metric` over the other seats' profiles.

        The player is in `seat`, or by default in the first seat that can choose it.
        """
        if seat is not None and not 0 <= seat < self.firms:
            raise InputError(f"`seat` must be from 0 to {self.firms - 1}; got {seat!r}.")
        cells_by_player: dict[int, Ints] = {}
        for index in reversed(range(self.firms)) if seat is None else [seat]:  # the last one wins
            cells = len(self.players) + np.moveaxis(self._cells[index], index, 0)
            cells_by_player |= zip(self.seat_players[index], map(np.ravel, cells), strict=True)

        def average_profiles(values: Floats) -> Floats:
            means = np.full((len(self.players), *values.shape[1:]), np.nan)
            for player, player_cells in cells_by_player.items():
                means[player] = values[player_cells].mean(axis=0)
            return means

        return self._estimate_cells(metric).map(average_profiles)

    @cached_property
    @override
    def _match_cells(self) -> Ints:
        return len(self.players) + self._cells.reshape(self.firms, -1).T

    @override
    def _index_contested_cells(self, seat: Ints, player: Ints, rival: Ints, is_solo: Mask) -> Ints:
        # The log has the seats of each match in consecutive rows.
        profiles = player[~is_solo].reshape(-1, self.firms).T
        index = map(np.searchsorted, self.seat_players, profiles, strict=True)
        cells = np.zeros_like(player)
        cells[~is_solo] = np.moveaxis(self._cells, 0, -1)[tuple(index)].ravel()
        return cells


def build_profile_table(summary: Summary) -> list[Row]:
    """Return the payoff of each seat in each profile of `summary`, with its interval."""
    seats = [summary.estimate_profiles(seat) for seat in range(summary.firms)]
    profiles = product(*map(summary.get_names, summary.seat_players))
    keys = [(profile, seat) for profile in profiles for seat in range(summary.firms)]
    values = np.stack([[s.mean, *s.compute_interval().values()] for s in seats], axis=-1)
    columns = zip(keys, *values.reshape(3, -1).tolist(), strict=True)
    return [
        {"profile": profile, "seat": seat, "payoff": payoff, "low": low, "high": high}
        for (profile, seat), payoff, low, high in columns
        if not np.isnan(payoff)  # a published player never meets itself
    ]


def build_regret_table(summary: Summary, named_profile: NamedProfile) -> list[Row]:
    """Return each seat's best response to `named_profile`, and its gain from switching to it.

    The largest of several noisy gains is biased upwards. So `low` is the largest lower bound
    with a Bonferroni correction for the alternatives. `high` is the largest uncorrected upper
    bound, which is at least that of the true best response.
    """
    profile, rows = parse_profile(summary, named_profile), []
    for seat, mixture in enumerate(profile):
        ranking, payoff = rank_deviations(summary, profile, seat)
        gains = (ranking.estimates - payoff)[ranking.is_ranked]
        # A pure strategy is not an alternative to itself.
        alternative_count = len(gains.mean) - (np.count_nonzero(mixture) == 1)
        bounds = {
            "regret": gains.mean,
            "low": gains.compute_interval(alternative_count)["low"],
            "high": gains.compute_interval()["high"],
        }
        rows.append(
            {"seat": seat, "best_response": summary.players[ranking.leader]}
            | {name: float(values.max(initial=0.0)) for name, values in bounds.items()}
        )
    return rows


def build_deviation_table(summary: Summary, named_profile: NamedProfile) -> list[Row]:
    """Return each seat's `payoff` in `named_profile`, and its `loss` from the best `alternative`.

    An alternative is a player outside the seat's support. Seats that have none are omitted.
    """
    profile, rows = parse_profile(summary, named_profile), []
    for seat, mixture in enumerate(profile):
        ranking, payoff = rank_deviations(summary, profile, seat)
        support = np.compress(mixture > 0, summary.seat_players[seat])
        for player in [i for i in ranking.sort_players() if i not in support][:1]:
            loss = (payoff - ranking.estimates[player]).to_interval(ranking.comparison_count)
            row: Row = {"seat": seat, "payoff": float(payoff.mean)}
            row |= {"alternative": summary.players[player]}
            rows.append(row | dict(zip(("loss", "low", "high"), loss, strict=True)))
    return rows


def build_equilibrium_table(summary: Summary) -> list[Row]:
    """Return the Nash equilibria of the mean payoffs of `summary`, significant ones first."""
    payoffs = stack_payoffs(summary)
    pure = multiplayer.find_pure_equilibria(payoffs)[:MAX_PURE_EQUILIBRIA]
    profiles = [to_mixed_profile(summary, positions) for positions in pure]
    profiles += multiplayer.find_mixed_equilibria(payoffs)[:MAX_MIXED_EQUILIBRIA]
    rows = [_build_equilibrium_row(summary, payoffs, profile) for profile in profiles]
    return sorted(rows, key=lambda row: not row["sure"])


def format_game_nfg(summary: Summary, title: str) -> str:
    """Return the game of `summary` in Gambit's format. A duel's has only the candidates."""
    payoffs, players = stack_payoffs(summary), summary.seat_players
    if summary.is_duel:
        players = [summary.candidates] * 2
        payoffs = payoffs[np.ix_(range(2), *players)]
    return format_nfg(payoffs, list(map(summary.get_names, players)), title)


def rank_deviations(
    summary: Summary, profile: Sequence[Floats], seat: int
) -> tuple[Ranking, Estimate]:
    """Rank the players that `seat` can choose against `profile`, and return its payoff in it.

    The ranking is indexed like `summary.players`. A published player can't be replaced.
    """
    players, support = summary.seat_players[seat], np.flatnonzero(profile[seat])
    payoffs = estimate_deviations(summary, profile, seat)
    is_option = np.isin(np.arange(len(summary.players)), players) & ~summary.published
    if summary.published[first := players[support[0]]]:
        is_option = np.arange(len(summary.players)) == first
    # A player that the seat can't choose gets an arbitrary valid position, and is not ranked.
    positions = np.searchsorted(players, np.arange(len(summary.players))).clip(max=len(players) - 1)
    ranking = rank_players(payoffs[positions], summary.secondary_comparison_count, is_option)
    return ranking, payoffs.map(lambda values: profile[seat][support] @ values[support])


def estimate_deviations(
    summary: Summary, profile: Sequence[Floats], seat: int, metric: str = "payoff"
) -> Estimate:
    """Return the `metric` of each of the players of `seat` if the other seats play `profile`."""
    supports = [np.flatnonzero((mixture > 0) | (i == seat)) for i, mixture in enumerate(profile)]
    weights = list(map(np.take, profile, supports, strict=True))
    cells = summary.estimate_profiles(seat, metric, np.ix_(*supports))
    return cells.map(lambda values: multiplayer.average_over_seats(values, weights, [seat]))


def is_significant_equilibrium(summary: Summary, profile: Sequence[Floats]) -> bool:
    """Return whether each seat's player in the pure `profile` is its significant best response."""
    return all(
        rank_deviations(summary, profile, seat)[0].is_significant_leader[players[mixture.argmax()]]
        for seat, (players, mixture) in enumerate(zip(summary.seat_players, profile, strict=True))
    )


def stack_payoffs(summary: Summary) -> Floats:
    """Return the mean payoffs of `summary`, with an axis for the seat before the profile's."""
    return np.array([summary.estimate_profiles(seat).mean for seat in range(summary.firms)])


def to_mixed_profile(summary: Summary, positions: Sequence[int] | Ints) -> list[Floats]:
    """Return the profile in which each seat plays its entry of `positions` in `seat_players`."""
    return [np.eye(len(p))[i] for p, i in zip(summary.seat_players, positions, strict=True)]


def parse_profile(summary: Summary, named_profile: NamedProfile) -> list[Floats]:
    """Validate `named_profile` against `summary`, and return it as probability vectors."""
    summary.estimate_profiles(0, index=(0,) * summary.firms)  # raises for an unsuitable format
    is_sequence = isinstance(named_profile, list | tuple | np.ndarray)
    if not is_sequence or len(named_profile) != summary.firms:
        raise InputError(
            f"`profile` must be a list with a player's name, or a mapping from names to "
            f"probabilities, for each of the {summary.firms} seats; got {named_profile!r}."
        )
    profile = [_parse_mixture(summary, seat, entry) for seat, entry in enumerate(named_profile)]
    if np.isnan(rank_deviations(summary, profile, 0)[1].mean):
        raise InputError(f"`profile` {named_profile!r} was not played, so it has no payoffs.")
    return profile


def _parse_mixture(summary: Summary, seat: int, entry: str | Mapping[str, float]) -> Floats:
    """Return the name or mapping `entry` as probabilities over the players of `seat`."""
    named = {entry: 1.0} if isinstance(entry, str) else entry
    is_valid = isinstance(named, Mapping) and all(isinstance(p, Real) for p in named.values())
    if not (is_valid and abs(sum(named.values()) - 1) < 1e-6 and min(named.values()) >= 0):
        raise InputError(
            f"`profile[{seat}]` must be a player's name, or a mapping from names to probabilities "
            f"≥ 0 that sum to 1; got {entry!r}."
        )
    players = summary.seat_players[seat]
    mixture = np.zeros(len(players))
    for name, probability in named.items():
        player = summary.get_player_index(name)
        if player not in players:
            options = format_names(summary.get_names(players))
            raise InputError(f"seat {seat} can't choose {name!r}; its players are {options}.")
        if summary.published[player] and len(named) > 1:
            raise InputError(f"`profile[{seat}]` can't mix {name!r}, which is published.")
        mixture[players.index(player)] = probability
    return mixture / float(mixture.sum())


def _build_equilibrium_row(summary: Summary, payoffs: Floats, profile: list[Floats]) -> Row:
    """Return the row of `Run.equilibria` for `profile`, an equilibrium of `payoffs`."""
    deviations = [estimate_deviations(summary, profile, seat) for seat in range(summary.firms)]
    leads = [d[mixture.argmax()] - d for d, mixture in zip(deviations, profile, strict=True)]
    survival, weights = np.nan, sample_game_weights(leads)
    if weights is not None:
        resampled = weights @ np.concatenate([d.stack_samples() for d in deviations]).T
        survival = multiplayer.compute_multiplayer_survival(payoffs, profile, resampled)
    is_pure = all(np.count_nonzero(mixture) == 1 for mixture in profile)
    return {
        "profile": tuple(
            {summary.players[i]: p for i, p in zip(players, mixture.tolist(), strict=True) if p}
            for players, mixture in zip(summary.seat_players, profile, strict=True)
        ),
        "pure": is_pure,
        "payoff": float(deviations[0].mean @ profile[0]),
        "regret": multiplayer.compute_profile_regret(payoffs, profile),
        "survival": survival,
        "sure": is_significant_equilibrium(summary, profile)
        if is_pure
        else is_survival_significant(summary, survival),
    }


def _pool_profiles(shape: Sequence[int], seat_groups: Ints) -> Ints:
    """Return a cell index for each seat of each profile, as seats × `shape`.

    Permuting the players among seats with the same entry in `seat_groups` permutes the cells.
    """
    profiles = np.indices(shape)
    canonical = profiles.copy()
    for group in np.unique(seat_groups):
        canonical[seat_groups == group] = np.sort(profiles[seat_groups == group], axis=0)
    groups = seat_groups.reshape(-1, *[1] * len(shape))
    keys = (np.ravel_multi_index(tuple(canonical), shape) * len(shape) + groups) * max(shape)
    return np.unique_inverse(keys + profiles).inverse_indices
