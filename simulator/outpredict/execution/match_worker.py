"""Play one match step by step in a child process, which a strategy may safely hang or end."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from outpredict.core.errors import InputError, PlayerError
from outpredict.execution.job import Job
from outpredict.execution.single_match import select_match_players
from outpredict.execution.workers.pool import WorkerProcess, list_limits
from outpredict.execution.workers.task_runner import TaskRunner
from outpredict.plugins.submissions import Submission
from outpredict.scenario.parameters import (
    list_numeric_parameters,
    replace_parameters,
    suggest_parameter_values,
)
from outpredict.scenario.players import Player
lazy from outpredict.game.tournament import WATCH_STEP_COUNT, build_match_world

MAX_PARAMETERS = 24


@dataclass(frozen=True)
class MatchSpec:
    """Everything that determines a match of a job.

    Attributes:
        variant: the variant's index.
        players: the name of the player in each seat.
        changes: triples of a seat, a parameter of its player, and the value to use for it.
    """

    variant: int
    players: tuple[str, ...]
    repetition: int = 0
    changes: frozenset[tuple[int, str, float]] = frozenset()

    def get_seat_changes(self, seat: int) -> dict[str, float]:
        """Return the changed parameters of `seat`, by key."""
        return {key: value for index, key, value in sorted(self.changes) if index == seat}


class Parameter(NamedTuple):
    """A numeric parameter `key` of the player in `seat`, with the `values` to offer for it."""

    seat: int
    key: str
    default: float
    values: list[float]


@dataclass(frozen=True)
class MatchScores:
    """The state of a match after some steps.

    Attributes:
        size: the number of test rows.
        points: the number of rows played after each step.
        means: after each step, each seat's running mean of `payoff`, `share` and `loss`.
        error: why the match can't continue, if it can't.
        training_rows: the size of each seat's training set; 0 for a published player.
        parameters: the first `MAX_PARAMETERS` numeric parameters of the seats' players.
    """

    size: int = 0
    points: tuple[int, ...] = ()
    means: tuple[Mapping[str, list[float]], ...] = field(default=(), compare=False)
    error: str = ""
    training_rows: tuple[int, ...] = ()
    parameters: Sequence[Parameter] = ()

    @property
    def is_finished(self) -> bool:
        return self.points[-1:] == (self.size,)


class MatchWorker:
    """Serves requests for the matches of `job` one at a time, from any thread."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.process = WorkerProcess(lambda: job.pickled, list_limits(job.variants))
        self._executor, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._running_match: MatchSpec | None = None
        self._executor.submit(self.process.start)

    def request_scores(self, match: MatchSpec, steps: int) -> Future[MatchScores]:
        """Request the scores of `match` after `steps` steps, or where it ends or fails."""
        return self._executor.submit(self._send_request, _ScoresRequest(match, steps))

    def cancel_match(self, match: MatchSpec) -> None:
        """Kill the process if it is playing `match`. The next request starts another."""
        with self._lock:
            if self._running_match == match and (child := self.process.child):
                child.kill()

    def close(self) -> None:
        """Kill the process, and cancel the pending requests."""
        self.process.stop()
        self._executor.shutdown(cancel_futures=True)

    def _send_request(self, request: _ScoresRequest) -> MatchScores:
        """Return the response to `request`, or only an error if the process ends."""
        self._running_match = request.match
        try:
            scores: MatchScores = self.process.send_request(request)
            return scores
        except (PlayerError, OSError, MemoryError, RuntimeError) as error:
            return MatchScores(error=str(error) or repr(error))
        finally:
            with self._lock:
                self._running_match = None


@dataclass(frozen=True)
class _ScoresRequest:
    """A `WorkerRequest` for the scores of `match` after `steps` steps."""

    match: MatchSpec
    steps: int

    @property
    def variant(self) -> int:
        return self.match.variant

    def run(self, runner: TaskRunner) -> MatchScores:
        return _open_match(runner, self.match).play_steps(self.steps)


class _OpenMatch:
    """The world of `match` in the child process, with the seeds and threads that a run uses."""

    def __init__(self, runner: TaskRunner, match: MatchSpec) -> None:
        variant, data = runner.job.variants[match.variant], runner.job.data[match.variant]
        self.runner, self.scores = runner, MatchScores()
        players = select_match_players(variant, match.players)
        try:
            changed = [
                replace_parameters(_load_submission(player), changes) if changes else player
                for player, changes in zip(
                    players, map(match.get_seat_changes, range(len(players))), strict=True
                )
            ]
            runner.prepare_strategies(replace(variant, players=changed), match.repetition)
            with runner.isolate_global_state(threads=1):
                self.world = build_match_world(
                    variant, changed, data, match.repetition, runner.status
                )
            assignment = self.world.plan.assignment
            counts, seats = assignment.training_set_count.tolist(), assignment.seat.tolist()
            training_sets = map(self.world.repetition.get_training_set, counts, seats, strict=True)
            self.scores = MatchScores(self.world.size, training_rows=tuple(map(len, training_sets)))
            players = list(map(_load_submission, players))  # only now is its import known to work
        except (InputError, PlayerError) as error:
            self.scores = MatchScores(error=str(error))
        items = [
            (s, *item) for s, p in enumerate(players) for item in list_numeric_parameters(p).items()
        ]
        self.parameters = [
            Parameter(
                seat, key, value, suggest_parameter_values(players[seat], key, variant.players)
            )
            for seat, key, value in items[:MAX_PARAMETERS]
        ]

    def play_steps(self, steps: int) -> MatchScores:
        """Return the scores after `steps` steps, playing those that are still missing."""
        try:
            with self.runner.isolate_global_state(threads=1):
                while (
                    len(self.scores.points) < steps and not self.scores.error and self.world.running
                ):
                    self._play_step()
        except (InputError, PlayerError) as error:
            self.scores = replace(self.scores, error=str(error))
        scores = replace(self.scores, parameters=self.parameters)
        if scores.points and steps <= len(scores.points):  # any error comes later
            return replace(
                scores, points=scores.points[:steps], means=scores.means[:steps], error=""
            )
        return scores

    def _play_step(self) -> None:
        """Play the next 1 / `WATCH_STEP_COUNT` of the test rows, and record the running means."""
        world, scores = self.world, self.scores
        stop = world.now + -(-world.size // WATCH_STEP_COUNT)
        while world.running and world.now < stop:
            world.step()
        totals = world.accumulator.totals.compute_means()
        means = {metric: totals[metric].tolist() for metric in ("payoff", "share", "loss")}
        self.scores = replace(
            scores, points=(*scores.points, world.now), means=(*scores.means, means)
        )


def _load_submission(player: Player) -> Player:
    """Return `player`, with the strategy from its file if it is an entry of a `folder`."""
    if isinstance(player.strategy, Submission):
        return replace(player, strategy=player.strategy.load_strategy())
    return player


_open_match = lru_cache(maxsize=1)(_OpenMatch)
