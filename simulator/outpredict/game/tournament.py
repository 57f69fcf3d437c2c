"""Building the worlds in which one variant's repetitions are played."""

from collections.abc import Collection, Generator, Iterator, Sequence
from itertools import chain, takewhile, zip_longest
from operator import attrgetter
from typing import Any

import numpy as np

from outpredict.core.errors import InputError, PlayerError
from outpredict.core.format import MatchTable
from outpredict.game.call_monitor import CallStatus
from outpredict.game.fit_plan import FitPlan, plan_fit_per_seat, plan_shared_fits
from outpredict.game.repetition import Repetition, TrainingAssignment
from outpredict.scenario.players import Player
from outpredict.scenario.resolve import Variant
lazy from outpredict.game.world import World

BLOCK_SECONDS, MAX_BLOCK_REPETITIONS = 0.04, 24
"""The limits of a block of repetitions, all of whose data and fits are in memory at once."""

WATCH_STEP_COUNT = 100
"""About how many steps a single match takes in `outpredict.world` and `outpredict watch`."""


class Tournament:
    """A variant's matches: those of its format, and a solo match for each player.

    Attributes:
        separate_players: the names of players that are not fitted jointly with their sweep.
        learning_plans: a plan for each match with feedback.
        static_assignment: the training sets of all the matches without feedback.
    """

    def __init__(self, variant: Variant, separate_players: Collection[str] = ()) -> None:
        self.variant, self.separate_players = variant, separate_players
        matches = variant.list_matches()
        table = MatchTable.from_matches(matches, variant.format.cells)
        solo_table = _build_solo_matches(variant, len(matches))
        learning_tables = table.split_matches() if variant.game.feedback != "none" else []
        *learning, self.static_assignment = (
            TrainingAssignment.from_match_table(part, variant, variant.players)
            for part in (*learning_tables, solo_table if learning_tables else table + solo_table)
        )
        self.learning_plans = list(map(plan_fit_per_seat, learning))
        self._plans: dict[Any, FitPlan] = {}
        self._idle_worlds: list[World] = []

    def iter_worlds(self, repetition: Repetition) -> Iterator[World]:
        """Yield one world, loaded in turn with each plan of `repetition`.

        The caller plays it before asking for the next. The world is then closed, and reused.
        """
        # All randomness comes from the repetition, so the world's own seed is irrelevant.
        world = self._idle_worlds.pop() if self._idle_worlds else World(rng=0)
        plans = [(plan, True) for plan in self.learning_plans]
        if len(self.static_assignment.match_table):
            plans.append((self.get_plan(repetition), False))
        for plan, has_feedback in plans:
            world.load_matches(repetition, plan, has_feedback)
            yield world
            world.close()
        self._idle_worlds.append(world)

    def choose_block_size(self, seconds_per_repetition: float) -> int:
        """Return how many repetitions of this duration to pass to `play_block` at once.

        A block keeps several fits of each player alive, which a plugin with shared state may not
        allow, so every strategy must have a `fit_many`. With feedback, a repetition has several
        worlds, and the log rows of different repetitions would interleave.
        """
        strategies = {type(player.strategy) for player in self.variant.players}
        if self.learning_plans or not all(strategy.shares_work() for strategy in strategies):
            return 1
        return min(max(int(BLOCK_SECONDS / seconds_per_repetition), 1), MAX_BLOCK_REPETITIONS)

    def get_plan(self, repetition: Repetition) -> FitPlan:
        """Return the plan of the matches without feedback in `repetition`.

        It depends only on which training sets are empty or identical, so repetitions share it.
        """
        counts = self.variant.training_set_counts
        is_empty = tuple(
            not len(train) for count in counts for train in repetition.get_deal(count).seats
        )
        key = (is_empty, *map(repetition.find_canonical_seats, counts))
        if key not in self._plans:
            self._plans[key] = plan_shared_fits(
                self.static_assignment, repetition, self.separate_players
            )
        return self._plans[key]


def _build_solo_matches(variant: Variant, first_match: int) -> MatchTable:
    """Return a solo match for each player of `variant`, numbered from `first_match`.

    All use seat 0's rows, so that comparisons are paired, unless players have fixed, unequal seats.
    """
    challenge, layout = variant.challenge, variant.format.cells
    indices = [
        index
        for index, player in enumerate(variant.players)
        if layout != "alone" and (not challenge or player.name in challenge.candidates)
    ]
    table = MatchTable.from_matches(np.array(indices, np.int64)[:, None], "alone", first_match)
    if variant.format.own_seats and not variant.symmetric and not challenge:
        table.seat[:] = table.player
    return table


def load_variants(
    tournaments: Sequence[Tournament], first: Repetition
) -> Iterator[tuple[World, ...]]:
    """Make the fits of one repetition of `tournaments`, which share them, and yield the worlds.

    `first` is the first tournament's repetition. Each tuple has a world of each tournament, for
    `play_worlds`, and is closed when the next is requested.
    """
    repetitions = [first, *(first.copy_for_variant(other.variant) for other in tournaments[1:])]
    return zip(*map(Tournament.iter_worlds, tournaments, repetitions, strict=True), strict=True)


def play_worlds(worlds: Sequence[World]) -> None:
    """Step `worlds` to their end in lockstep, so that a shared fit predicts each point once."""
    while worlds[0].running:
        for world in worlds:
            world.step()


def play_block(repetitions: Sequence[Generator[None]]) -> None:
    """Run `repetitions`, generators that yield between their stages, one stage at a time.

    Each stage's code then stays in the CPU's caches, which saves about a quarter of a short
    repetition. If one fails, those before it are finished first, as if all had run in sequence.
    """
    try:
        list(zip_longest(*repetitions))  # advances each generator in turn, until all have ended
    except PlayerError, InputError:
        # The generator that failed is the first that is not suspended.
        list(chain(*takewhile(attrgetter("gi_suspended"), repetitions)))
        raise


def build_match_world(
    variant: Variant,
    players: Sequence[Player],
    data: Any,
    index: int,
    status: CallStatus | None = None,
) -> World:
    """Return the world of one match of `players`, by seat, with an agent for each and short steps.

    `variant`, `data`, `index` and `status` are the arguments of its `Repetition`.
    """
    repetition = Repetition(variant, data, index, status)
    repetition.players = players
    table = MatchTable.from_matches(np.arange(len(players))[None, :], "player")
    assignment = TrainingAssignment.from_match_table(table, variant, players)
    world = World(rng=repetition.draw.entropy("world") % 2**32)
    if variant.game.feedback != "none":
        world.load_matches(
            repetition, plan_fit_per_seat(assignment), has_feedback=True, has_agent_per_seat=True
        )
    else:
        plan = plan_shared_fits(assignment, repetition, {player.name for player in players})
        world.load_matches(repetition, plan, has_agent_per_seat=True)
        world.points_per_step = -(-world.size // WATCH_STEP_COUNT)
    return world
