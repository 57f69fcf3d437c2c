"""The playback controls of a live match: play, pause, step, and changes that keep the step."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from time import monotonic
from typing import NamedTuple

from outpredict.execution.match_worker import MatchScores, MatchSpec, MatchWorker, Parameter

CANCEL_TIMEOUT_SECONDS = 3.0
"""An obsolete request that has run this long is cancelled, by killing the worker's process."""

SLOW_REQUEST_SECONDS = 1.0
"""After a request has run this long, the state names the player that it is waiting for."""


@dataclass(frozen=True)
class PlaybackState:
    """What a page shows.

    Attributes:
        match, steps: the requested match, and the requested number of steps.
        scored_match, scored_steps: the request that `scores` answer, which may be an earlier one.
        parameters: those of the players of `match`; empty until the worker has listed them.
        awaited_player: the player whose call is delaying the current request, if any.
    """

    match: MatchSpec
    steps: int = 0
    is_playing: bool = False
    scored_match: MatchSpec | None = None
    scored_steps: int | None = None
    scores: MatchScores = field(default_factory=MatchScores)
    parameters: Sequence[Parameter] = ()
    awaited_player: str | None = None

    @property
    def is_stopped(self) -> bool:
        """Whether the match has finished or failed."""
        has_ended = self.scores.is_finished or bool(self.scores.error)
        return has_ended and self.scored_match == self.match


class _PendingRequest(NamedTuple):
    match: MatchSpec
    steps: int
    future: Future[MatchScores]
    start_time: float


class Playback:
    """Controls `match` on `worker`. Any thread may queue a change; only `poll_state` applies it."""

    def __init__(self, worker: MatchWorker, match: MatchSpec) -> None:
        self.worker, self.state = worker, PlaybackState(match)
        self._changes: SimpleQueue[Callable[[PlaybackState], PlaybackState]] = SimpleQueue()
        self._pending: _PendingRequest | None = None

    def toggle_playing(self) -> None:
        self._changes.put(lambda state: replace(state, is_playing=not state.is_playing))

    def step_forward(self) -> None:
        self._changes.put(lambda s: s if s.is_stopped else replace(s, steps=s.steps + 1))

    def reset_match(self) -> None:
        self._changes.put(lambda state: replace(state, steps=0, is_playing=False))

    def select_match(self, match: MatchSpec) -> None:
        """Go to the start of `match`, keeping the repetition."""
        self._changes.put(lambda s: PlaybackState(replace(match, repetition=s.match.repetition)))

    def set_repetition(self, repetition: int) -> None:
        """Replay up to the same step in another `repetition`."""
        self._changes.put(lambda s: replace(s, match=replace(s.match, repetition=repetition)))

    def set_player(self, seats: Sequence[int], name: str) -> None:
        """Put the unchanged player `name` in `seats`. Other seats keep their changes."""

        def apply_change(state: PlaybackState) -> PlaybackState:
            players = tuple(name if i in seats else p for i, p in enumerate(state.match.players))
            changes = frozenset(change for change in state.match.changes if change[0] not in seats)
            match = replace(state.match, players=players, changes=changes)
            return replace(state, match=match, parameters=(), scored_steps=None)

        self._changes.put(apply_change)

    def set_parameter(self, seat: int, key: str, value: float | None) -> None:
        """Set the parameter `key` of `seat` to `value`, or with None, back to the player's."""

        def apply_change(state: PlaybackState) -> PlaybackState:
            changes = {change for change in state.match.changes if change[:2] != (seat, key)}
            changes |= set() if value is None else {(seat, key, value)}
            return replace(state, match=replace(state.match, changes=frozenset(changes)))

        self._changes.put(apply_change)

    def poll_state(self) -> PlaybackState:
        """Apply the queued changes, collect any response and send the next request. Never block."""
        while not self._changes.empty():
            self.state = self._changes.get()(self.state)
        if self._pending:
            self._collect_response(self._pending)
        if not self._pending:
            self._send_request()
        return self.state

    def _collect_response(self, request: _PendingRequest) -> None:
        """Take the response to `request` if it is ready, or cancel it if obsolete and slow."""
        state, seconds = replace(self.state, awaited_player=None), monotonic() - request.start_time
        is_current = request.match == state.match and request.steps <= state.steps
        if request.future.done():
            self._pending = None
            state = _apply_scores(state, request) if is_current else state
        elif not is_current and seconds > CANCEL_TIMEOUT_SECONDS:
            self._pending = None
            if not request.future.cancel():
                self.worker.cancel_match(request.match)
        elif seconds > SLOW_REQUEST_SECONDS:
            player = self.worker.process.get_running_player(request.match.variant)
            state = replace(state, awaited_player=player)
        self.state = state

    def _send_request(self) -> None:
        """Request the scores that the state lacks, or during play, those of the next step."""
        state = self.state
        if (state.scored_match, state.scored_steps) == (state.match, state.steps):
            if state.is_stopped or not state.is_playing:
                return
            state = self.state = replace(state, steps=state.steps + 1)
        future = self.worker.request_scores(state.match, state.steps)
        self._pending = _PendingRequest(state.match, state.steps, future, monotonic())


def _apply_scores(state: PlaybackState, request: _PendingRequest) -> PlaybackState:
    """Return `state` with the response to the completed `request`."""
    scores = request.future.result()
    # An empty result for the same match means that the worker crashed: keep the earlier scores.
    if not scores.size and state.scored_match == state.match:
        scores = replace(state.scores, error=scores.error)
    return replace(
        state,
        scored_match=state.match,
        scored_steps=request.steps,
        scores=scores,
        parameters=scores.parameters or state.parameters,
        is_playing=state.is_playing and not (scores.is_finished or scores.error),
    )
