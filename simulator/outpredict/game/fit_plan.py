"""Planning the fewest fits that cover a table of matches."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from outpredict.core.format import MatchTable
from outpredict.core.points import Ints
from outpredict.core.strategy import Strategy
from outpredict.game.repetition import Repetition, TrainingAssignment
from outpredict.scenario.model import GameSettings
from outpredict.scenario.players import Player


class ObservedRivals(NamedTuple):
    """For each rival of a reply, its row of the prediction matrix, or None if it is unobserved."""

    past: tuple[int | None, ...]
    """The rivals whose predictions on the reply's training rows are observed."""
    live: tuple[int | None, ...]
    """The rivals whose predictions on each test point are observed."""
    published: tuple[bool, ...]
    """For each rival, whether it is a published player."""


class FitKey(NamedTuple):
    """Everything on which a fit depends, within one repetition."""

    training_set_count: int
    seat: int
    """With `training_set_count`, it selects the training set and the random generator."""
    players: tuple[int, ...]
    """The indices of the players that are fitted; several if their strategy has a `fit_many`."""
    observed: ObservedRivals | None = None
    """What a call of `reply` observes; None for a call of `fit`."""


class Origin(NamedTuple):
    """The `fit` that makes a row of predictions, and its player's `position` in `fit.players`."""

    fit: FitKey
    position: int = 0


@dataclass(frozen=True)
class FitPlan:
    """The rows of a world's prediction matrix: which fit makes each, and who plays it.

    Players that differ only in their margin have a row each, from the same fit.
    """

    assignment: TrainingAssignment
    origins: list[Origin]
    """For each row, the fit that makes it. A reply's row follows those that it observes."""
    players: list[int]
    """For each row, the index of its player."""
    prediction_indices: Ints
    """For each entry of the match table, its row."""
    rounds: Sequence[Ints] = ()
    """If anyone replies: `prediction_indices` before the first round of replies and after each."""

    @property
    def match_table(self) -> MatchTable:
        return self.assignment.match_table

    @cached_property
    def fits(self) -> dict[FitKey, slice]:
        """The rows of each distinct fit, in move order."""
        starts: dict[FitKey, int] = {}
        for row, (key, _) in enumerate(self.origins):
            starts.setdefault(key, row)
        bounds = pairwise([*starts.values(), len(self.origins)])
        return {key: slice(*rows) for key, rows in zip(starts, bounds, strict=True)}


def plan_shared_fits(
    assignment: TrainingAssignment, repetition: Repetition, separate_players: Collection[str] = ()
) -> FitPlan:
    """Plan each distinct fit in `assignment` once, so that equal players on equal rows tie exactly.

    The players named in `separate_players` are not fitted jointly with the rest of their sweep.
    """
    players = repetition.players
    _, first_entries, inverse = np.unique(
        assignment.compute_keys(), return_index=True, return_inverse=True
    )
    columns = (assignment.training_set_count, assignment.seat, assignment.match_table.player)
    counts, seats, indices = (column[first_entries].tolist() for column in columns)
    canonical_seats = {count: repetition.find_canonical_seats(count) for count in set(counts)}
    strategy_keys = [_get_strategy_key(player.strategy) for player in players]
    # For each player, the first with an equal strategy, and the first with an equal margin too.
    same_fit = _find_first_equal(strategy_keys)
    same_row = _find_first_equal(
        list(zip(strategy_keys, (player.margin for player in players), strict=True))
    )
    needed_rows = [
        (count, canonical_seats[count][seat], same_row[index])
        for count, seat, index in zip(counts, seats, indices, strict=True)
    ]
    groups: dict[tuple[int, int, object], list[int]] = defaultdict(list)
    for count, seat, index in dict.fromkeys(needed_rows):
        strategy_type = type(players[index].strategy)
        # A fit on no rows may fail and be replaced by a constant, which is decided for each player.
        is_joint = (
            strategy_type.shares_work()
            and players[same_fit[index]].name not in separate_players
            and len(repetition.get_training_set(count, seat)) > 0
        )
        groups[count, seat, strategy_type if is_joint else same_fit[index]].append(index)
    origins, rows = [], dict[tuple[int, int, int], int]()
    for (count, seat, _), group in groups.items():
        key = FitKey(count, seat, tuple(dict.fromkeys(same_fit[index] for index in group)))
        for index in group:
            rows[count, seat, index] = len(rows)
            origins.append(Origin(key, key.players.index(same_fit[index])))
    prediction_indices = np.array([rows[row] for row in needed_rows])[inverse]
    plan = FitPlan(assignment, origins, [index for *_, index in rows], prediction_indices)
    return _add_replies(plan, players, repetition.variant.game)


def plan_fit_per_seat(assignment: TrainingAssignment) -> FitPlan:
    """Plan a separate fit, with its own row of predictions, for each seat of `assignment`.

    Under feedback no fit can be shared, since equal players learn from different points.
    """
    players = assignment.match_table.player.tolist()
    seats = zip(
        assignment.training_set_count.tolist(), assignment.seat.tolist(), players, strict=True
    )
    origins = [Origin(FitKey(count, seat, (player,))) for count, seat, player in seats]
    return FitPlan(assignment, origins, players, np.arange(len(players)))


def _add_replies(plan: FitPlan, players: Sequence[Player], game: GameSettings) -> FitPlan:
    """Extend `plan` with a fit and a prediction row for each distinct call of a `reply` method.

    A reply is a strategy that is refitted against its rivals' predictions. In each of `game.rounds`
    rounds, the replies among `players` move in seat order, against their rivals' latest fits.
    `game.sees` sets which rivals are observed: on training rows, the published ones under "none"
    and otherwise all; on test points, under "live", all but the replies in later seats.
    """
    table = plan.match_table
    is_reply = np.array([player.strategy.replies for player in players])[table.player]
    if not is_reply.any():
        return plan
    is_published = np.array([player.strategy.published for player in players])[table.player]
    is_visible = is_published | (game.sees != "none")

    def observe_rivals(entry: int, indices: list[int]) -> ObservedRivals:
        """Return what `entry` of the match table observes, given each entry's prediction index."""
        end = int(table.offsets.searchsorted(entry, side="right"))
        rivals = [rival for rival in range(*table.offsets[end - 1 : end + 1]) if rival != entry]
        return ObservedRivals(
            past=tuple(indices[rival] if is_visible[rival] else None for rival in rivals),
            live=tuple(
                indices[rival]
                if game.sees == "live" and (rival < entry or not is_reply[rival])
                else None
                for rival in rivals
            ),
            published=tuple(is_published[rivals].tolist()),
        )

    reply_indices: dict[FitKey, int] = {}
    rounds = [plan.prediction_indices]
    for _ in range(game.rounds):
        indices = rounds[-1].tolist()
        for entry in np.flatnonzero(is_reply).tolist():
            fit, position = plan.origins[plan.prediction_indices[entry]]
            key = fit._replace(
                players=(fit.players[position],), observed=observe_rivals(entry, indices)
            )
            indices[entry] = reply_indices.setdefault(key, len(plan.origins) + len(reply_indices))
        rounds.append(np.array(indices))
    return replace(
        plan,
        origins=[*plan.origins, *map(Origin, reply_indices)],
        players=[*plan.players, *(key.players[0] for key in reply_indices)],
        prediction_indices=rounds[-1],
        rounds=rounds,
    )


def _find_first_equal(keys: Sequence[Hashable]) -> list[int]:
    """Return, for each of `keys`, the index of the first key that equals it."""
    first_indices: dict[Hashable, int] = {}
    return [first_indices.setdefault(key, index) for index, key in enumerate(keys)]


def _get_strategy_key(strategy: Strategy) -> Hashable:
    """Return `strategy` if it is hashable, and otherwise its identity."""
    try:
        hash(strategy)
    except TypeError:  # a parameter is a list or a dict
        return id(strategy)
    return strategy
