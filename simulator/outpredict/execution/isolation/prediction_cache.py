"""Keeping predictions until their matches are played, and scheduling their computation.

An isolated player predicts for many repetitions before any of their matches is played. So only one
player's process need be alive in each worker, and nobody predicts again after another's forfeit.
The predictions of slow players are kept as well, so that a player can be added to a finished run.
"""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from outpredict.execution.isolation.precomputing import (
    compute_in_process_keys,
    compute_isolated_keys,
)
from outpredict.execution.scheduling.scheduler import Scheduler, VariantQueue
from outpredict.execution.scheduling.tasks import (
    CachedPredictionMap,
    CachedPredictions,
    Task,
    TaskResult,
)
from outpredict.store.tables import encode_parquet
from outpredict.store.writer import PREDICTION_CACHE, RunWriter

WINDOW_SIZE = 200
"""The number of repetitions for which predictions are computed before their matches are played."""

MAX_CACHE_BYTES = 2e9
"""Above this size, predictions are dropped once played. A later forfeit computes them again."""

MAX_RETAINED_BYTES = 50e6
"""The limit on the predictions that remain in a finished run's directory."""


class PredictionCache:
    """Parquet files of predictions in the directory of `writer`, where a resumed run finds them.

    Attributes:
        paths: for each cache key and repetition, the file that holds its predictions.
    """

    def __init__(self, writer: RunWriter) -> None:
        self.writer, self.byte_count = writer, 0
        self.paths: dict[str, dict[int, Path]] = defaultdict(dict)
        for path in (writer.path / PREDICTION_CACHE).glob("*.parquet"):
            self._index_file(path)

    def write_predictions(self, key: str, predictions: CachedPredictionMap) -> None:
        """Store one player's `predictions` in one file, under `key`."""
        fits: list[Any] = [(i, fit) for (_, i), entries in predictions.items() for fit in entries]
        columns = {
            "repetition": [index for index, _ in fits],
            # The fields of `CachedPredictions`, with the array's shape in place of the array.
            "fit": [json.dumps(fit._replace(predictions=fit.predictions.shape)) for _, fit in fits],
            "predictions": [fit.predictions.ravel() for _, fit in fits],
        }
        rows = pa.table(columns)
        (_, first), (_, last) = min(predictions), max(predictions)
        relative_path = f"{PREDICTION_CACHE}/{key}-{first}-{last}.parquet"
        self.writer.write_file(relative_path, encode_parquet(rows.schema, [rows]))
        self._index_file(self.writer.path / relative_path)

    def read_predictions(self, keys: dict[str, str], repetitions: range) -> CachedPredictionMap:
        """Return what is stored for `repetitions`. `keys` maps player names to cache keys."""
        predictions: CachedPredictionMap = {}
        for name, key in keys.items():
            for path in set(filter(None, map(self.paths[key].get, repetitions))):
                try:
                    with pq.ParquetFile(path, page_checksum_verification=True) as file:
                        columns = file.read(use_threads=False).columns
                except (OSError, pa.ArrowException) as error:
                    raise OSError(f"{path} is damaged ({error}). Delete it and resume.") from None
                for index, fields, values in zip(columns[0].to_pylist(), *columns[1:], strict=True):
                    if index in repetitions and self.paths[key].get(index) == path:
                        count, seat, shape, *rest = json.loads(fields.as_py())
                        array = values.values.to_numpy(writable=True, zero_copy_only=False)
                        fit = CachedPredictions(count, seat, array.reshape(shape), *rest)
                        predictions.setdefault((name, index), []).append(fit)
        return predictions

    def evict_if_full(self, key: str, played: range) -> None:
        """If the cache is full, remove the files of `key` that end within the range `played`."""
        paths = self.paths[key] if self.byte_count > MAX_CACHE_BYTES else {}
        evicted = {paths[n] for n in played if n in paths and paths[n] != paths.get(n + 1)}
        for path in evicted:
            self.byte_count -= path.stat().st_size
            path.unlink()
            self.paths[key] = {index: p for index, p in self.paths[key].items() if p != path}

    def _index_file(self, path: Path) -> None:
        """Add the file at `path`, named by its key and its first and last repetitions."""
        key, first, last = path.stem.split("-")
        self.paths[key].update(dict.fromkeys(range(int(first), int(last) + 1), path))
        self.byte_count += path.stat().st_size


def trim_prediction_cache(directory: Path, max_bytes: float = MAX_RETAINED_BYTES) -> None:
    """Remove cached predictions from the run directory `directory`, until `max_bytes` remain."""
    for path in sorted((directory / PREDICTION_CACHE).glob("*")):
        if (max_bytes := max_bytes - path.stat().st_size) < 0:
            path.unlink()


class PrecomputingScheduler(Scheduler):
    """A `Scheduler` that fills a `PredictionCache` before it schedules the matches that need it.

    `callbacks` are the `report_progress` and `note` of `Scheduler`.
    """

    def __init__(self, queues: list[VariantQueue], writer: RunWriter, *callbacks: Any) -> None:
        self.cache = PredictionCache(writer)
        self._keys: dict[tuple[int, int, bool], dict[str, str]] = {}
        self._task_keys: dict[Task, str] = {}
        super().__init__(queues, writer, *callbacks)

    def _get_keys(self, queue: VariantQueue, in_process: bool = False) -> dict[str, str]:
        """Return, by name, the cache keys of the isolated players that `queue` precomputes.

        With `in_process`, return instead those of the players that are not isolated. They predict
        during their matches, and the predictions are cached only if the fit was slow.
        """
        if (state := (queue.index, len(queue.excluded), in_process)) not in self._keys:
            compute_keys = compute_in_process_keys if in_process else compute_isolated_keys
            variant = queue.variant.exclude_players(queue.excluded)
            self._keys[state] = compute_keys(variant, queue.group) if queue.has_players else {}
        return self._keys[state]

    def _select_task(self, queues: list[VariantQueue], last_task: Task | None) -> Task | None:
        """Return a task for missing predictions, or else one of matches with their predictions."""
        first, repetitions = queues[0], queues[0].pending[0]
        if keys := self._get_keys(first):
            window = _list_window(first)
            if not all(self.cache.paths[key].keys() >= set(window) for key in keys.values()):
                return self._select_prediction_task(first, window, last_task)
            repetitions = repetitions[: window[-1] + 1 - repetitions.start]
        task = self._take_matches([q for q in queues if self._get_keys(q) == keys], repetitions)
        in_process_keys = self._get_keys(first, in_process=True)
        keys = keys | in_process_keys
        if error := first.pending_retries.get((None, repetitions.start)):
            keys.pop(error.player, None)  # a retry must call the player that failed
        predictions = self.cache.read_predictions(keys, task.repetitions)
        cacheable = frozenset(in_process_keys if self.cache.byte_count < MAX_RETAINED_BYTES else ())
        return replace(task, predictions=predictions, cacheable_players=cacheable)

    def _select_prediction_task(
        self, queue: VariantQueue, window: list[int], last_task: Task | None
    ) -> Task | None:
        """Return a task for predictions that the repetitions `window` of `queue` lack, if any.

        The player of `last_task` is preferred, as its process is alive; then one that is idle.
        """
        running: dict[str, set[int]] = defaultdict(set)
        for task, key in self._task_keys.items():
            running[key].update(task.repetitions)
        keys, last_player = self._get_keys(queue), last_task and last_task.single_player
        for player in sorted(keys, key=lambda name: (name != last_player, keys[name] in running)):
            key = keys[player]
            if running[key] and player not in queue.timings:
                continue  # its first task may yet show that it is broken
            if missing := set(window).difference(self.cache.paths[key], running[key]):
                *_, last = takewhile(missing.__contains__, range(min(missing), max(missing) + 1))
                task = self._build_task([queue], range(min(missing), last + 1), player)
                self._task_keys[task] = key
                return task
        return None

    def _store_result(
        self, task: Task, result: TaskResult, queue: VariantQueue, position: int
    ) -> None:
        """Also cache the predictions of `result`. A task for a single player has nothing else."""
        if task.single_player:
            keys = {task.single_player: self._task_keys.pop(task)}
        else:
            super()._store_result(task, result, queue, position)
            for key in self._get_keys(queue).values():
                self.cache.evict_if_full(key, task.repetitions[: result.finished_count])
            is_current = position == 0 and len(task.excluded) == len(queue.excluded)
            keys = self._get_keys(queue, in_process=True) if is_current else {}
        for name in keys.keys() & {name for name, _ in result.predictions}:
            entries = {key: fits for key, fits in result.predictions.items() if key[0] == name}
            self.cache.write_predictions(keys[name], entries)

    def _count_stages(self, queue: VariantQueue) -> int:
        return max(1, len(self._get_keys(queue)))

    def _count_finished(self) -> int:
        """Also count repetitions whose predictions are cached, so that progress is steady."""
        count = super()._count_finished()
        for queue in self.queues:
            if queue.pending and (keys := self._get_keys(queue)):
                cached_count = sum(len(self.cache.paths[key]) for key in keys.values()) // len(keys)
                played_count = queue.variant.repetitions - queue.pending_count
                count += max(0, min(cached_count - played_count, queue.pending_count - 1))
        return count


def _list_window(queue: VariantQueue) -> list[int]:
    """Return the pending repetitions of `queue` whose predictions are computed next."""
    first = queue.pending[0].start
    if first == 0 and queue.variant.format.own_seats:
        # In a market a forfeit changes the others' training sets, so failures are found first.
        return [0]
    low = first - first % WINDOW_SIZE
    ranges = (range(max(r.start, low), min(r.stop, low + WINDOW_SIZE)) for r in queue.pending)
    return sorted(index for repetitions in ranges for index in repetitions)
