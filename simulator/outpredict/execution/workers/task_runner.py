"""Playing tasks in this process. Every kind of worker calls this."""

import sys
from collections import ChainMap
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import perf_counter

import numpy as np
from joblib import parallel_config
from threadpoolctl import ThreadpoolController

from outpredict.core.errors import InputError, PlayerError
from outpredict.core.fit_cache import preserve_random_state
from outpredict.core.limits import granted_threads
from outpredict.execution.isolation.player_process import PlayerProcessPool
from outpredict.execution.isolation.precomputing import precompute_predictions, restore_cached_fits
from outpredict.execution.isolation.proxies import (
    IsolatedStrategy,
    IsolatingRepetition,
    connect_players,
    get_startup_timeout,
)
from outpredict.execution.job import Job
from outpredict.execution.recording import Recorder
from outpredict.execution.scheduling.tasks import Task, TaskResult
from outpredict.execution.workers.child import ParentConnection
from outpredict.game.call_monitor import STATUS_FIELDS, CallMonitor, CallStatus
from outpredict.game.repetition import Repetition
from outpredict.game.tournament import Tournament, load_variants, play_block, play_worlds
from outpredict.game.world import World
from outpredict.scenario.resolve import Variant

MIN_SLOW_FIT_SECONDS = 0.02
"""The time, with its predictions, above which a fit's predictions are cached."""

_SPLIT_SECONDS = 0.01
"""A generous estimate of the time to split the data for one repetition."""

_PREDICTIONS_PER_ROW = 10
"""The number of predictions that take about the memory of one row of the log."""


def serve_requests(parent: ParentConnection) -> None:
    """Receive a job from `parent`, and then answer each `WorkerRequest`."""
    runner = TaskRunner(parent.receive_message().load_value(), parent.status)
    parent.send_message(True)
    while True:
        parent.send_message(parent.receive_message().run(runner))


class TaskRunner:
    """Plays tasks of `job`, and shows the running call in `status` if a parent monitors that."""

    def __init__(self, job: Job, status: CallStatus | None = None) -> None:
        self.job, self.status = job, [0] * len(STATUS_FIELDS) if status is None else status
        self.processes = PlayerProcessPool()
        self._prepared_ids: set[int] = set()
        self._slow_players: set[str] = set()
        self._module_count = 0

    def play_task(self, task: Task) -> TaskResult:
        """Play `task`. A failure is returned in the result, with the repetitions before it."""
        variants = [
            connect_players(self.job.variants[index].exclude_players(task.excluded), self.processes)
            for index in task.variants
        ]
        self.processes.worker_count = task.worker_count
        self.processes.has_feedback = variants[0].game.feedback != "none"
        if task.single_player or task.is_retry:
            self.processes.close(keep=None if task.is_retry else task.single_player)
        self.processes.release_memory()  # this also ends a process that has been leaking
        result = TaskResult()
        try:
            for variant in () if task.single_player else variants:
                self.prepare_strategies(variant, task.repetitions.start)
            with self.isolate_global_state(task.thread_count):
                if task.single_player:
                    self._compute_predictions(task, task.single_player, variants[0], result)
                else:
                    self._play_matches(task, variants, result)
        except (PlayerError, InputError) as error:
            result.failure = error
            self.processes.close()
        cached = (task.predictions | result.predictions).values()
        prediction_count = sum(fit.predictions.size for fits in cached for fit in fits)
        result.row_count += prediction_count // _PREDICTIONS_PER_ROW
        result.output = self.processes.take_output()
        return result

    def prepare_strategies(self, variant: Variant, repetition: int) -> None:
        """Call `prepare` on each strategy of `variant` that this process has not yet prepared.

        An isolated strategy is skipped, since its own process prepares it.

        Raises:
            PlayerError: for the index `repetition`, if `prepare` fails, or if a strategy responds
                to its rivals' predictions (`replies`) in a game with feedback.
        """
        for player in variant.players:
            strategy, timeout = player.strategy, get_startup_timeout(player.strategy)
            monitor = CallMonitor(self.status, repetition, player.name, extra_seconds=timeout)
            if strategy.replies and variant.game.feedback != "none":
                monitor.call(_reject_reply_with_feedback)
            is_local = not isinstance(strategy, IsolatedStrategy)
            if is_local and id(strategy) not in self._prepared_ids:
                monitor.call(strategy.prepare)
                self._prepared_ids.add(id(strategy))

    @contextmanager
    def isolate_global_state(self, threads: int) -> Iterator[None]:
        """Limit BLAS and joblib to one thread, and restore the global generators on exit.

        `threads` is what `outpredict.threads()` returns within the block.
        """
        if self._module_count != len(sys.modules):  # an import may have loaded another BLAS
            self._module_count, self._thread_pools = len(sys.modules), ThreadpoolController()
        with (
            preserve_random_state(),
            granted_threads.set(threads),
            self._thread_pools.limit(limits=1),
            np.errstate(all="ignore"),  # scoring detects an overflow, and names its player
            parallel_config("sequential"),
        ):
            yield

    def _compute_predictions(
        self, task: Task, player: str, variant: Variant, result: TaskResult
    ) -> None:
        """Fit `player` of `variant` in each repetition of `task`; `result` gets its predictions."""
        tournament, start_time = Tournament(variant, task.unbatched_players), perf_counter()
        for index in task.repetitions:
            repetition = self._create_repetition(task, variant, index)
            fits = precompute_predictions(player, tournament.get_plan(repetition), repetition)
            result.predictions[player, index] = fits
            result.finished_count += 1
            result.seconds = perf_counter() - start_time
        # The timing sizes the next task, so it excludes the one-time start of the player's process.
        seconds = sum(fit.total_seconds for fits in result.predictions.values() for fit in fits)
        overhead_seconds = seconds + _SPLIT_SECONDS * result.finished_count  # an upper estimate
        result.seconds = min(result.seconds, seconds + overhead_seconds)

    def _play_matches(self, task: Task, variants: Sequence[Variant], result: TaskResult) -> None:
        """Put into `result` the log tables of `variants` for the repetitions of `task`."""
        names = [player.name for player in variants[0].players]
        recorders = [Recorder(variant.name, names, variant.game.format) for variant in variants]
        try:
            tournaments = [Tournament(variant, task.unbatched_players) for variant in variants]
            play = partial(self._play_repetition, task, tournaments, recorders, result)
            start_time, block_size = perf_counter(), 1
            while block := task.repetitions[result.finished_count :][:block_size]:
                play_block(list(map(play, block)))
                result.seconds = perf_counter() - start_time
                block_size = tournaments[0].choose_block_size(
                    result.seconds / result.finished_count
                )
        finally:  # the repetitions before a failure are kept
            stop = task.repetitions.start + result.finished_count
            result.tables = [recorder.encode_tables(stop) for recorder in recorders]
            result.row_count = sum(recorder.rows.row_count for recorder in recorders)

    def _play_repetition(
        self,
        task: Task,
        tournaments: Sequence[Tournament],
        recorders: Sequence[Recorder],
        result: TaskResult,
        index: int,
    ) -> Generator[None]:
        """Split, fit, play and record repetition `index` of `task`, yielding between these stages.

        `tournaments` and `recorders` have an item for each variant. `result` counts it once done.
        """
        repetition = self._create_repetition(task, tournaments[0].variant, index)
        if task.predictions or self._slow_players & task.cacheable_players:
            self._substitute_fits(task, tournaments[0], repetition, result)
        for recorder, tournament in zip(recorders, tournaments, strict=True):
            recorder.repetition = index
            recorder.record_split(repetition, tournament.variant.log_points)
        yield
        for worlds in load_variants(tournaments, repetition):
            yield
            play_worlds(worlds)
            yield
            self._slow_players = _find_slow_players(worlds[0])
            for recorder, world in zip(recorders, worlds, strict=True):
                recorder.repetition = index
                recorder.record_world(world)
        result.finished_count += 1

    def _substitute_fits(
        self, task: Task, tournament: Tournament, repetition: Repetition, result: TaskResult
    ) -> None:
        """Make `repetition` of `tournament` replay `task.predictions` instead of fitting again.

        Players that were slow to fit and are missing there are fitted first. Their predictions are
        added to `result`, for the scheduler to cache.
        """
        plan, computed = tournament.get_plan(repetition), {}
        for name in sorted(self._slow_players & task.cacheable_players):
            if (key := (name, repetition.index)) not in task.predictions:
                computed[key] = fits = precompute_predictions(name, plan, repetition)
                if any(fit.total_seconds > MIN_SLOW_FIT_SECONDS for fit in fits):
                    result.predictions[key] = fits
        predictions = ChainMap(computed, task.predictions)
        repetition.shared_fits = restore_cached_fits(predictions, plan, repetition)

    def _create_repetition(self, task: Task, variant: Variant, index: int) -> Repetition:
        """Return repetition `index` of `variant`, on the data of `task`."""
        data = self.job.data[task.variant]
        return IsolatingRepetition(self.processes, variant, data, index, self.status)


def _find_slow_players(world: World) -> set[str]:
    """Return the names of the players that had a slow fit in the finished `world`."""
    fits = (firm.fitted for firm in world.firms)
    return {fit.players[0].name for fit in fits if fit.monitor.seconds > MIN_SLOW_FIT_SECONDS}


def _reject_reply_with_feedback() -> None:
    """Raise as `check_players` does, which runs before a submission's traits are known."""
    raise InputError("it replies to its rivals, which needs `game.feedback: none`.")
