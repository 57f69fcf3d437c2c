"""One repetition's data, and the training set that each seat of each match gets."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from random import seed as seed_python
from typing import Any, Self

import numpy as np
from numpy.random import seed as seed_numpy  # bound at import, in case a plugin replaces it

from outpredict.core.errors import InputError
from outpredict.core.fit_cache import FitCache
from outpredict.core.format import MatchTable
from outpredict.core.points import Ints, Points
from outpredict.core.source import Deal
from outpredict.game.call_monitor import STATUS_FIELDS, CallMonitor, CallStatus
from outpredict.scenario.players import Player
from outpredict.scenario.resolve import Variant

NO_TRAINING_SET = 0
"""The `training_set_count` of a published player."""


@dataclass(frozen=True)
class TrainingAssignment:
    """The training set of each entry of a match table. Published players get none."""

    match_table: MatchTable
    training_set_count: Ints
    """For each entry, the number of training sets into which the rows are split."""
    seat: Ints
    """For each entry, the index of its training set among those."""

    @classmethod
    def from_match_table(
        cls, table: MatchTable, variant: Variant, players: Sequence[Player]
    ) -> Self:
        """Assign the training sets of `variant` to `table`, whose entries index `players`."""
        is_published = np.array([player.strategy.published for player in players])[table.player]
        # A trainer is an entry that is not published. Its rank is its index among its match's.
        trainers_before = np.append(0, (~is_published).cumsum())
        sizes, trainer_counts = np.diff(table.offsets), np.diff(trainers_before[table.offsets])
        counts = variant.count_training_sets(trainer_counts).repeat(sizes)
        counts[table.is_solo] = variant.training_set_counts[0]
        ranks = trainers_before[:-1] - trainers_before[table.offsets[:-1]].repeat(sizes)
        seats = np.where(is_published, 0, table.seat if variant.seat_sizes else ranks)
        return cls(table, np.where(is_published, NO_TRAINING_SET, counts), seats)

    def compute_keys(self) -> Ints:
        """Return an integer for each entry that identifies its training set and its player."""
        columns = (self.training_set_count, self.seat, self.match_table.player)
        return np.asarray(np.ravel_multi_index(columns, [column.max() + 1 for column in columns]))


class Repetition:
    """The test set of one repetition of a variant, and its training sets for each seat count.

    Attributes:
        deal, stream: the split for the largest seat count, and its test points.
        rules: the variant's rules, scaled to this test set.
        shared_fits: if several variants play this repetition, the fits that all of them use.
        fit_cache: the fits that replies have made through `fit_shared`.
    """

    def __init__(self, variant: Variant, data: Any, index: int, status: CallStatus | None = None):
        """Split the loaded `data` of `variant`. Strategy calls are reported in `status`."""
        self.variant, self.data, self.index = variant, data, index
        self.players: Sequence[Player] = variant.players
        self.status = [0] * len(STATUS_FIELDS) if status is None else status
        self.draw, self._deals = variant.make_draw(index), dict[int, Deal]()
        self.deal = deal = self.get_deal(self.draw.seats)
        self.stream = variant.rules.form.attach_to(deal.stream).having(weight=None)
        self.rules = variant.rules.scaled_to(deal.truth, deal.weight)
        self.shared_fits: dict[Any, Any] | None = None
        self.fit_cache: FitCache = {}

    def copy_for_variant(self, variant: Variant) -> Self:
        """Return this repetition under a `variant` that differs only in its rules, sharing fits."""
        self.shared_fits = {} if self.shared_fits is None else self.shared_fits
        other = copy(self)
        other.variant = variant
        other.rules = variant.rules.scaled_to(self.deal.truth, self.deal.weight)
        return other

    def get_deal(self, seats: int) -> Deal:
        """Return the split into `seats` training sets, which is made on the first call."""
        if seats not in self._deals:
            deal = self.variant.source.deal(self.data, self.variant.make_draw(self.index, seats))
            by_point = [deal.truth, deal.weight, deal.reserve]
            lengths = sorted({len(array) for array in by_point if array is not None})
            if (len(deal.seats), lengths) != (seats, [len(deal.stream)]):
                raise InputError(
                    f"the source must return {seats} training set(s), and a `truth` (and any "
                    f"`weight` or `reserve`) for each of its {len(deal.stream):,} test points; got "
                    f"{len(deal.seats)} set(s), and arrays of lengths {lengths}.",
                    ("data", "source"),
                )
            if self._deals and not np.array_equal(deal.rows, self.deal.rows):
                raise InputError(
                    f"the source must return the same test rows for every seat count, but they "
                    f"differ between {self.draw.seats} and {seats} seats.",
                    ("data", "source"),
                )
            self._deals[seats] = deal
        return self._deals[seats]

    def get_training_set(self, count: int, seat: int) -> Points:
        """Return the training set at index `seat` among `count`. Pass a strategy a `copy` of it."""
        if count == NO_TRAINING_SET:
            return self.stream.take(np.arange(0)).labelled(np.empty(0))
        return self.rules.form.attach_to(self.get_deal(count).seats[seat])

    def find_canonical_seats(self, count: int) -> tuple[int, ...]:
        """Return, for each of `count` seats, the first seat that has the same training set.

        `count` is the number of training sets. `NO_TRAINING_SET` gives one seat, for the players
        that don't train.
        """
        seats = [None] if count == NO_TRAINING_SET else self.get_deal(count).seats
        first_seats: dict[int, int] = {}
        return tuple(first_seats.setdefault(id(rows), seat) for seat, rows in enumerate(seats))

    def create_monitor(self, player: int, is_joint: bool = False) -> CallMonitor:
        """Return a monitor for the calls of the player at index `player`."""
        name, limit = self.players[player].name, self.variant.game.time_limit
        return CallMonitor(self.status, self.index, name, limit, is_joint)

    def seed_globals(self, purpose: str, seat: int = 0) -> None:
        """Seed `np.random` and `random` from `purpose` and `seat`, for strategies that use them."""
        seed = self.draw.entropy(f"global {purpose}", seat) % 2**32
        seed_numpy(seed)  # noqa: NPY002
        seed_python(seed)
