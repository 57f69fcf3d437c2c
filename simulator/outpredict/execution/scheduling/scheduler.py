"""Choosing the next task, logging results, and applying the retry and forfeit policy."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from outpredict.core.errors import InputError, PlayerError
from outpredict.execution.job import Job
from outpredict.execution.scheduling.tasks import Task, TaskResult
from outpredict.game.call_monitor import CallInterrupted
from outpredict.scenario.resolve import Variant
from outpredict.store.directory import Part, RunDirectory
from outpredict.store.writer import RunWriter

MIN_TASK_SECONDS, MAX_TASK_SECONDS = 0.4, 10.0
"""A task is long enough to hide its overhead, and short enough to lose in a crash."""

TASK_FRACTION = 0.2
"""Between those limits, a task's duration as a fraction of the time elapsed."""

MAX_TASK_ROWS = 250_000
"""The limit on a task's log rows, which keeps memory use independent of the repetitions."""


class TaskTiming(NamedTuple):
    """The cost of one repetition in the latest task of its kind."""

    seconds: float
    row_count: float


@dataclass(eq=False)
class VariantQueue:
    """The state of the job's variant number `index`: its logged `parts` and `pending` ranges."""

    index: int
    variant: Variant
    group: int
    """The index of the first variant with which it shares its fits."""
    parts: list[Part]
    excluded: list[str]
    pending: deque[range] = field(default_factory=deque)
    unbatched_players: frozenset[str] = frozenset()
    pending_retries: dict[tuple[str | None, int], PlayerError] = field(default_factory=dict)
    """Failures that await a retry, by `Task.single_player` (None for matches) and repetition."""
    timings: dict[str | None, TaskTiming] = field(default_factory=dict)
    """By `Task.single_player`, so `timings[None]` is that of playing the matches."""

    @property
    def pending_count(self) -> int:
        return sum(map(len, self.pending))

    @property
    def has_players(self) -> bool:
        """Whether any player has not forfeited."""
        return len(self.excluded) < len(self.variant.players)

    def pop_repetitions(self, count: int) -> None:
        """Remove the first `count` repetitions of the first pending range."""
        self.push_repetitions(self.pending.popleft()[count:])

    def push_repetitions(self, repetitions: range) -> None:
        """Put `repetitions` at the front of the queue, unless no player is left to play them."""
        if repetitions and self.has_players:
            self.pending.appendleft(repetitions)

    def exclude_player(self, name: str) -> list[Part]:
        """Exclude the player `name`. Return the parts played with it, which are requeued last."""
        stale_parts, self.parts = self.parts, []
        self.excluded.append(name)
        self.pending.extend(range(part.start, part.stop) for part in sorted(stale_parts))
        self.pending_retries = {k: e for k, e in self.pending_retries.items() if e.player != name}
        if not self.has_players:
            self.pending.clear()
        return stale_parts


def build_queues(job: Job, directory: RunDirectory) -> list[VariantQueue]:
    """Return a queue for each variant of `job`, with the repetitions that `directory` lacks."""
    queues = []
    for index, (variant, group) in enumerate(zip(job.variants, job.group_variants(), strict=True)):
        parts, stop = list(directory.parts_by_variant[index]), variant.repetitions
        queue = VariantQueue(index, variant, group, parts, directory.excluded[index])
        for part in reversed(parts):
            queue.push_repetitions(range(part.stop, stop))
            stop = part.start
        queue.push_repetitions(range(stop))
        queues.append(queue)
    return queues


class Scheduler:
    """Turns `queues` into tasks. Workers call `take_task` and `finish_task` from their threads.

    Args:
        queues: one for each variant of the job, in order.
        writer: receives the results and forfeits.
        report_progress: called with the finished and the total number of repetitions.
        note: called with each message for the user.
    """

    def __init__(
        self,
        queues: list[VariantQueue],
        writer: RunWriter,
        report_progress: Callable[[int, int], None],
        note: Callable[[str], None],
    ) -> None:
        self.queues, self.writer = queues, writer
        self.report_progress, self.note = report_progress, note
        self.groups: dict[int, list[VariantQueue]] = defaultdict(list)
        for queue in queues:
            self.groups[queue.group].append(queue)
        self.total_count = sum(queue.variant.repetitions for queue in queues)
        self.pending_count = sum(queue.pending_count for queue in queues)
        self.running_tasks: set[Task] = set()
        self.worker_count = self.thread_count = 1
        self.error: BaseException | None = None
        self.start_time = self.latest_repetition_seconds = 0.0
        self.condition = threading.Condition()
        report_progress(self._count_finished(), self.total_count)

    @property
    def is_finished(self) -> bool:
        """Whether the run was aborted, or has no pending or running work."""
        return self.error is not None or not (self.pending_count or self.running_tasks)

    @property
    def max_task_count(self) -> int:
        """The number of tasks into which the pending repetitions could be split."""
        return sum(queue.pending_count * self._count_stages(queue) for queue in self.queues)

    def wait_until_finished(self, timeout: float) -> bool:
        """Wait for at most `timeout` seconds, and return whether the run has ended."""
        with self.condition:
            return self.condition.wait_for(lambda: self.is_finished, timeout)

    def get_elapsed_seconds(self) -> float:
        """Return the seconds since the first task was taken."""
        return monotonic() - self.start_time if self.start_time else 0.0

    def estimate_pending_seconds(self) -> float:
        """Estimate the pending work's duration. An untimed variant takes the latest timing."""
        with self.condition:
            default = self.latest_repetition_seconds or (
                self.get_elapsed_seconds() * self._count_stages(self.queues[0])
            )
            return sum(
                q.pending_count * (q.timings[None].seconds if None in q.timings else default)
                for q in self.queues
            )

    def take_task(self, last_task: Task | None = None) -> Task | None:
        """Return the next task for the worker that ran `last_task`, or None if the run has ended.

        Blocks while no task is ready but a running one may still produce more work.
        """
        with self.condition:
            while not self.is_finished:
                for group in self.groups.values():
                    # The variant that lags goes first, so that the group stays in step.
                    queues = [queue for queue in group if queue.pending]
                    queues.sort(key=lambda queue: queue.pending[0].start)
                    if queues and (task := self._select_task(queues, last_task)):
                        self.start_time = self.start_time or monotonic()
                        self.running_tasks.add(task)
                        return task
                self.condition.wait(1.0)
            return None

    def finish_task(self, task: Task, result: TaskResult) -> None:
        """Log the `result` of `task`, requeue what it did not finish, and handle its failure."""
        with self.condition:
            for player, text in result.output.items():
                self.writer.write_output(player, text, self.note)
            for position, queue in enumerate(self.queues[index] for index in task.variants):
                self.pending_count -= queue.pending_count
                self._record_timing(task, result, queue)
                self._store_result(task, result, queue, position)
                if result.failure:
                    self._handle_failure(task, queue, result.failure)
                self.pending_count += queue.pending_count
            self.running_tasks.remove(task)
            self.report_progress(self._count_finished(), self.total_count)
            self.condition.notify_all()

    def abort_run(self, error: BaseException) -> None:
        """End the run. `error` is kept unless an earlier one is."""
        with self.condition:
            self.error = self.error or error
            self.condition.notify_all()

    def _select_task(self, queues: list[VariantQueue], last_task: Task | None) -> Task | None:
        """Return the next task of one group's non-empty `queues`, or None if none is ready."""
        return self._take_matches(queues, queues[0].pending[0])

    def _take_matches(self, queues: list[VariantQueue], repetitions: range) -> Task:
        """Dequeue the start of `repetitions` from `queues[0]`, and from those that can join it."""
        first, start = queues[0], repetitions.start
        batch = [first]
        if (None, start) not in first.pending_retries:
            compatible = [queue for queue in queues if _can_play_together(queue, first)]
            batch = [queue for queue in compatible if queue.pending[0].start == start]
            bounds = [n for q in compatible for n in (q.pending[0].start, q.pending[0].stop)]
            repetitions = repetitions[: min(bound for bound in bounds if bound > start) - start]
        task = self._build_task(batch, repetitions, None)
        for queue in batch:
            queue.pop_repetitions(len(task.repetitions))
            self.pending_count -= len(task.repetitions)
        return task

    def _build_task(
        self, batch: list[VariantQueue], repetitions: range, player: str | None
    ) -> Task:
        """Return a task of suitable length, from the start of `repetitions`, for the `batch`.

        With a `player`, the task computes only that player's predictions. Until a task of its kind
        has been timed, and for a retry, it has one repetition.
        """
        first, size, start = batch[0], 1, repetitions.start
        is_retry = (player, start) in first.pending_retries
        if (timing := first.timings.get(player)) and not is_retry:
            seconds = min(self.get_elapsed_seconds() * TASK_FRACTION, MAX_TASK_SECONDS)
            if self.worker_count > 1 and not player:  # so that all workers finish together
                seconds = min(seconds, self.estimate_pending_seconds() / self.worker_count / 2)
            seconds = max(seconds, MIN_TASK_SECONDS)
            limit = min(seconds / timing.seconds, MAX_TASK_ROWS / max(timing.row_count, 1))
            retries = (n for name, n in first.pending_retries if name == player and n > start)
            size = min([max(1, int(limit / len(batch))), *(n - start for n in retries)])
        # The threads are divided among the tasks that can run at once.
        task_count = self.worker_count if player else self.pending_count + len(self.running_tasks)
        return Task(
            tuple(queue.index for queue in batch),
            repetitions[:size],
            tuple(first.excluded),
            first.unbatched_players,
            player,
            is_retry=is_retry,
            thread_count=max(1, self.thread_count // min(self.worker_count, task_count)),
            worker_count=self.worker_count,
        )

    def _record_timing(self, task: Task, result: TaskResult, queue: VariantQueue) -> None:
        """Update `queue` with the speed of `task`, and clear a retry that `result` has passed."""
        if not (count := result.finished_count * len(task.variants)):
            return
        timing = TaskTiming(max(result.seconds, 1e-6) / count, result.row_count / count)
        queue.timings[task.single_player] = timing
        if error := queue.pending_retries.pop((task.single_player, task.repetitions.start), None):
            self.note(
                f"{error.player!r} failed in repetition {error.repetition} ({error.reason}), but "
                "succeeded when retried in a fresh process."
            )

    def _store_result(
        self, task: Task, result: TaskResult, queue: VariantQueue, position: int
    ) -> None:
        """Write `result.tables[position]` as a part of `queue`, unless a forfeit outdated it."""
        count = result.finished_count if len(task.excluded) == len(queue.excluded) else 0
        if finished := task.repetitions[:count]:
            part = Part(queue.index, finished.start, finished.stop, len(task.excluded))
            self.writer.write_part(part, result.tables[position])
            queue.parts.append(part)
            self.latest_repetition_seconds = queue.timings[None].seconds
        queue.push_repetitions(task.repetitions[count:])

    def _handle_failure(
        self, task: Task, queue: VariantQueue, failure: PlayerError | InputError
    ) -> None:
        """Retry `task`, exclude the player of `failure` from `queue`, or raise `failure`.

        A forfeit, a timeout or a crash counts only if it recurs in a fresh process.
        """
        if isinstance(failure, InputError):
            raise failure
        if len(task.excluded) != len(queue.excluded):
            return  # a forfeit has since changed the split, so the task is played again
        players, should_stop = queue.variant.players, queue.variant.game.on_error == "stop"
        player = next(player for player in players if player.name == failure.player)
        key = (task.single_player, failure.repetition)
        is_repeat = task.is_retry and queue.pending_retries.get(key, failure).player == player.name
        if failure.joint:  # it was fitted with its sweep, so separate fits must find the cause
            siblings = {p.name for p in players if type(p.strategy) is type(player.strategy)}
            queue.unbatched_players |= siblings
        elif not is_repeat and (isinstance(failure, CallInterrupted) or not should_stop):
            queue.pending_retries[key] = failure
        elif not should_stop:
            self._forfeit_player(queue, failure)
        elif failure.refusal:  # the strategy raised an `InputError`
            raise InputError(f"player {player.name!r}: {failure.reason}", player.key)
        else:
            raise failure

    def _forfeit_player(self, queue: VariantQueue, failure: PlayerError) -> None:
        """Exclude the player of `failure` from `queue`, or raise if its matches need it."""
        excluded = [*queue.excluded, failure.player]
        message = (
            f"{failure.player!r} forfeits in repetition {failure.repetition}: {failure.reason}"
        )
        if (remaining := queue.variant.exclude_players(excluded)).players:
            try:
                remaining.list_matches()
            except InputError as error:
                raise InputError(f"{message}\nThe run can't continue, because {error}") from None
        self.writer.write_forfeit(queue.index, queue.variant.name, len(excluded), failure)
        self.note(message)
        for part in queue.exclude_player(failure.player):
            self.writer.remove_part(part)

    def _count_stages(self, queue: VariantQueue) -> int:
        """Return the number of tasks that can work on one repetition of `queue` in parallel."""
        return 1

    def _count_finished(self) -> int:
        """Return the number of finished repetitions, over all variants."""
        tasks = (task for task in self.running_tasks if not task.single_player)
        running_count = sum(len(task.repetitions) * len(task.variants) for task in tasks)
        return self.total_count - self.pending_count - running_count


def _can_play_together(queue: VariantQueue, first: VariantQueue) -> bool:
    """Return whether `queue` can join a task of `first`, which is in the same group."""
    return (
        set(queue.excluded) == set(first.excluded)
        and queue.unbatched_players == first.unbatched_players
        and (None, queue.pending[0].start) not in queue.pending_retries
    )
