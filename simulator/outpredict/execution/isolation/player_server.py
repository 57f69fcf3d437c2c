"""What runs in an isolated player's process: its strategy, and nothing of the game."""

import random
import threading
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from outpredict.core.errors import PlayerError
from outpredict.core.limits import granted_threads
from outpredict.core.points import Floats, Ints, Points
from outpredict.execution.workers.child import ParentConnection
from outpredict.game.call_monitor import STATUS_FIELDS, CallMonitor, require_callable
from outpredict.plugins.pickling import SerializedObject
from outpredict.plugins.submissions import Traits, check_required_fields

OPTIONAL_METHODS = ("update", "observe", "predict_target")


def serve_requests(parent: ParentConnection) -> None:
    """Answer each call from `parent` with its result and its seconds, or with a `PlayerError`."""
    server = _StrategyServer(parent)
    # These are bound before the strategy is imported, since it may patch them.
    set_numpy_state, set_python_state = np.random.set_state, random.setstate
    np.seterr(all="ignore")  # scoring detects an overflow, and names its player
    while True:
        method, arguments, random_state, thread_count = parent.receive_message()
        granted_threads.set(thread_count)
        if random_state:
            set_numpy_state(random_state[0])
            set_python_state(random_state[1])
        monitor = CallMonitor([0] * len(STATUS_FIELDS), repetition=0, name="")
        try:
            result = monitor.call(getattr(server, method), *arguments)
            parent.send_message((result, monitor.seconds))
        except PlayerError as failure:
            parent.send_message(failure)


class _StrategyServer:
    """The methods that `parent` can call. They return plain values, which carry no plugin code."""

    def __init__(self, parent: ParentConnection) -> None:
        self.parent = parent
        self.tables: dict[tuple[int, int], _RemoteTable] = {}
        self.predictors: dict[int, Any] = {}

    def read_traits(self, submission: SerializedObject) -> Traits:
        return Traits.from_strategy(submission.load_value().load_strategy())

    def prepare(self, strategy: SerializedObject) -> None:
        self.strategy = strategy.load_value()
        self.strategy.prepare()

    def fit(
        self,
        predictor_id: int,
        live_ids: Collection[int],
        train: Any,
        rules: SerializedObject | None,
        rng: np.random.Generator,
    ) -> list[str]:
        """Fit on `train`, or reply if `rules` are given, and return the optional methods found.

        The predictor is kept under `predictor_id`, and those not in `live_ids` are released.
        """
        self.predictors = {key: p for key, p in self.predictors.items() if key in live_ids}
        check_required_fields(self.strategy, train := self._decode_points(train))
        if rules is None:
            method, predictor = "fit", self.strategy.fit(train, rng)
        else:
            method, predictor = "reply", self.strategy.reply(train, rules.load_value(), rng)
        self.predictors[predictor_id] = require_callable(method, predictor)
        return [name for name in OPTIONAL_METHODS if hasattr(predictor, name)]

    def predict(self, predictor_id: int, points: Any) -> Floats:
        return np.asarray(self.predictors[predictor_id](self._decode_points(points)), np.float64)

    def predict_target(self, predictor_id: int, points: Any) -> Floats:
        predictor = self.predictors[predictor_id]
        return np.asarray(predictor.predict_target(self._decode_points(points)), np.float64)

    def update(self, predictor_id: int, points: Any) -> bool:
        return self.predictors[predictor_id].update(self._decode_points(points)) is not False

    def observe(self, predictor_id: int, outcome: Any) -> None:
        self.predictors[predictor_id].observe(outcome)

    def read_diagnostics(self, predictor_id: int) -> dict[str, float]:
        reported = getattr(self.predictors[predictor_id], "diagnostics", None) or {}
        (diagnostics,) = reported if isinstance(reported, list) else [reported]
        return {str(name): float(value) for name, value in diagnostics.items()}

    def _decode_points(self, fields: dict[str, Any]) -> Points:
        """Return read-only `Points` from their `fields`, with a proxy for their table."""
        points = Points.__new__(Points)
        for array in (*fields.values(), *fields["extra"].values()):
            if isinstance(array, np.ndarray):
                array.setflags(write=False)
        for name, value in fields.items():
            setattr(points, name, value)
        if key := fields["_table"]:  # `Points.concat` relies on one object for each table
            points._table = self.tables.setdefault(key, _RemoteTable(self.parent, *key))
        return points


class TableRequest(NamedTuple):
    """Asks the parent for `Points.table` of some rows, since building it for every call is slow."""

    table_id: int
    rows: Ints
    X: Floats | None


@dataclass(frozen=True)
class _RemoteTable:
    """A proxy for a raw table of `size` rows that stays in the `parent` process."""

    parent: ParentConnection
    table_id: int
    size: int
    lock: ClassVar[threading.Lock] = threading.Lock()

    def __len__(self) -> int:
        return self.size

    def frame(self, rows: Ints, X: Floats | None) -> Any:
        """Return the DataFrame of `rows`, whose encoded features are `X`."""
        with self.lock:
            self.parent.send_message(TableRequest(self.table_id, rows, X))
            return self.parent.receive_message()
