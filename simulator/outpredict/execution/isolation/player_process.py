"""Calling a strategy that runs in a separate process. `player_server` is the other end."""

import itertools
import random
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from outpredict.core.errors import PlayerError
from outpredict.core.limits import granted_threads
from outpredict.core.points import Points
from outpredict.execution.isolation import player_server
from outpredict.execution.workers.process import ChildProcess, ProcessExited
from outpredict.game.call_monitor import (
    CALL_COUNT,
    EXTRA_SECONDS,
    PLAYER,
    CallInterrupted,
    ProcessEnded,
)
from outpredict.plugins.pickling import SerializedObject
from outpredict.store.writer import MAX_OUTPUT_BYTES

MAX_IDLE_BYTES = 2e9
"""The memory, over all workers, of the players' processes that are kept for later matches."""


class PlayerProcessPool:
    """One worker's player processes. They start on demand, and are closed when memory is short."""

    def __init__(self) -> None:
        self.by_name: dict[str, PlayerProcess] = {}
        self.output: dict[str, bytes] = defaultdict(bytes)
        self.worker_count, self.has_feedback = 1, False
        self.random_state: tuple[Any, Any] | None = None
        """The states of the global generators when they were last seeded."""

    def get_process(self, name: str, strategy: SerializedObject, timeout: int) -> PlayerProcess:
        """Return the process of the player `name`, replacing one that holds another `strategy`.

        `timeout` is the seconds beyond the time limit that its `prepare` may take.
        """
        if name in self.by_name and self.by_name[name].strategy != strategy:
            self.by_name.pop(name).close()
        return self.by_name.setdefault(name, PlayerProcess(self, name, strategy, timeout))

    def capture_random_state(self) -> None:
        """Record the global generators' states, which the next calls send to their processes."""
        self.random_state = (np.random.get_state(), random.getstate())  # noqa: NPY002

    def release_memory(self) -> None:
        """Close processes until the rest fit in this worker's share of `MAX_IDLE_BYTES`.

        Those with live predictors are kept first. With feedback they are never closed, since a
        refit would lose what they have learned.
        """
        kept_bytes = 0
        for process in sorted(self.by_name.values(), key=lambda process: not process.predictors):
            if process.child and not (self.has_feedback and process.predictors):
                kept_bytes += process.child.measure_resident_bytes()
                if kept_bytes > MAX_IDLE_BYTES / self.worker_count:
                    process.close()

    def close(self, keep: str | None = None) -> None:
        """Close every process except that of the player named `keep`."""
        for name in self.by_name.keys() - {keep}:
            self.by_name[name].close()

    def take_output(self) -> dict[str, bytes]:
        """Return what each player has printed since the last call."""
        for process in self.by_name.values():
            process.collect_output()
        output, self.output = self.output, defaultdict(bytes)
        return {name: text for name, text in output.items() if text}


@dataclass(eq=False)
class PlayerProcess:
    """The child process, in `pool`, that runs the `strategy` of the player `name`."""

    pool: PlayerProcessPool
    name: str
    strategy: SerializedObject
    startup_timeout: int
    time_limit: float | None = None
    child: ChildProcess | None = None
    seconds: float = 0.0
    """The total time that the strategy's code has taken."""

    def __post_init__(self) -> None:
        self.predictors: WeakValueDictionary[int, RemotePredictor] = WeakValueDictionary()
        self.predictor_ids = itertools.count()
        self.tables: dict[int, Points] = {}

    def start(self, method: str = "prepare") -> Any:
        """Start the child unless it is running, and return the result of `method(strategy)`."""
        if self.child:
            return None
        self.pool.release_memory()
        self.output_file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.child = ChildProcess(player_server.__name__, self.output_file)
        self.sent_state: Any = None
        result, _ = self.call_method(method, self.strategy, extra_seconds=self.startup_timeout)
        return result

    def call_method(
        self, method: str, *arguments: Any, random_state: Any = None, extra_seconds: int = 0
    ) -> Any:
        """Call `method(*arguments)` in the child, and return its result and its seconds.

        `random_state` overrides the pool's, and `extra_seconds` adds to the time limit.
        """
        child, state = self.child, random_state or self.pool.random_state
        assert child is not None
        child.status[CALL_COUNT] += 1
        child.time_limit, child.status[EXTRA_SECONDS] = self.time_limit, extra_seconds
        child.status[PLAYER] = 1  # any nonzero value means that a call is running
        # The generators' state is sent only if it was seeded again since the previous call.
        new_state, self.sent_state = None if state is self.sent_state else state, state
        try:
            encoded = list(map(self._encode_argument, arguments))
            child.send_message((method, encoded, new_state, granted_threads.get()))
            while isinstance(response := child.receive_message(), player_server.TableRequest):
                points = self.tables[response.table_id].part(0, 0)
                points._table_rows, points._X = response.rows, response.X
                child.send_message(points.table)
        except PlayerError:
            child.status[PLAYER] = 0
            raise
        except (ProcessExited, MemoryError, OSError, RuntimeError) as error:
            self.close()
            has_exited = isinstance(error, ProcessExited)
            details = error.args if has_exited else ("its process failed", str(error))
            raise ProcessEnded(CallInterrupted(self.name, 0, *details)) from None
        child.status[PLAYER] = 0
        return response

    def collect_output(self) -> None:
        """Move what the child has printed into the pool's `output`."""
        if self.child:
            self.output_file.seek(0)
            text = self.pool.output[self.name] + self.output_file.read(MAX_OUTPUT_BYTES + 1)
            self.pool.output[self.name] = text[: MAX_OUTPUT_BYTES + 1]
            self.output_file.truncate(self.output_file.seek(0))

    def close(self) -> None:
        if self.child:
            self.child.close()
            self.collect_output()
            self.output_file.close()
            self.child, self.tables = None, {}

    def _encode_argument(self, value: Any) -> Any:
        """Return `value` for sending. `Points` become their fields, with an id for their table."""
        if not isinstance(value, Points):
            return value
        fields = {name: getattr(value, name) for name in Points.__slots__}
        if (table := fields["_table"]) is not None:
            fields["_table"], self.tables[id(table)] = (id(table), len(table)), value
        return fields


class RemotePredictor:
    """A predictor that `process` fits on `train`: by `fit`, or by `reply` if `rules` are given.

    If the process was closed to release memory, the next call repeats the fit.
    """

    def __init__(
        self, process: PlayerProcess, train: Points, rules: SerializedObject | None, rng: Any
    ) -> None:
        self._process, self._id = process, next(process.predictor_ids)
        self._arguments, self._random_state = (train, rules, rng), process.pool.random_state
        if not process.predictors:
            process.tables = {}
        process.predictors[self._id] = self
        self._methods, seconds = self._fit_remotely()
        process.seconds += seconds

    def __call__(self, points: Points) -> Any:
        return self._call_remotely("predict", points)

    def __getattr__(self, name: str) -> Any:
        if name == "diagnostics":
            return self._call_remotely("read_diagnostics")
        if not name.startswith("_") and name in self._methods:
            return partial(self._call_remotely, name)
        raise AttributeError(name)

    def _fit_remotely(self) -> Any:
        """Fit in the process, and return the predictor's optional methods and the seconds."""
        process = self._process
        process.start()
        self._child, live_ids = process.child, list(process.predictors)
        arguments = (self._id, live_ids, *self._arguments)
        return process.call_method("fit", *arguments, random_state=self._random_state)

    def _call_remotely(self, method: str, *arguments: Any) -> Any:
        """Return the result of the remote predictor's `method(*arguments)`."""
        if self._child is not self._process.child:
            self._fit_remotely()
        result, seconds = self._process.call_method(method, self._id, *arguments)
        self._process.seconds += seconds
        return result
