"""Calling a strategy's code so that every failure is attributed to its player."""

import signal
import traceback
import zlib
from collections.abc import Callable, MutableSequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from outpredict.core.errors import InputError, PlayerError, describe_exception

CallStatus = MutableSequence[int]
"""Shared integers from which another process reads whose call hung or crashed."""
REPETITION, PLAYER, JOINT, CALL_COUNT, EXTRA_SECONDS = STATUS_FIELDS = range(5)
"""The indices of a `CallStatus`. PLAYER is from `hash_player_name`, and is 0 between calls.
EXTRA_SECONDS is added to the time limit."""

_HIDDEN_MODULE_PREFIXES = ("outpredict.", "importlib")
"""A player's traceback starts after the frames of these modules."""


class ContractViolation(Exception):
    """A strategy returned an invalid value, so there is no traceback of its code to show."""


class CallInterrupted(PlayerError):
    """A call timed out or its process ended, which the player may not have caused."""


class ProcessEnded(BaseException):
    """Carries a `CallInterrupted` through handlers that catch ordinary exceptions."""


def require_callable(method: str, predictor: Any) -> Any:
    """Return the `predictor` that a strategy's `method` returned, or raise if it isn't callable."""
    if not callable(predictor):
        raise ContractViolation(
            f"`{method}` must return a function of points; got {type(predictor)}"
        )
    return predictor


def format_timeout_message(limit: float) -> str:
    """Return the failure reason for a call that exceeded `limit` seconds."""
    return f"a call took longer than `game.time_limit`, {limit:g} s"


def hash_player_name(name: str) -> int:
    """Return a positive 63-bit hash of `name` that is the same in every process."""
    encoded = name.encode(errors="replace")
    return zlib.crc32(encoded) << 30 | zlib.adler32(encoded) % 2**30 | 1 << 62


@dataclass
class CallMonitor:
    """Times the calls of the player `name` in one `repetition`, and shows each in `status`."""

    status: CallStatus
    repetition: int
    name: str
    time_limit: float | None = None
    is_joint: bool = False
    """Whether other players were fitted with this one, so that they may cause a failure."""
    extra_seconds: int = 0
    clock: Callable[[], float] = perf_counter
    seconds: float = 0.0
    """The total duration of the successful calls."""

    def __post_init__(self) -> None:
        self._name_hash = hash_player_name(self.name)

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return `function(*arguments)`.

        Raises:
            PlayerError: it raised an exception, or exceeded the time limit.
        """
        status = self.status
        status[CALL_COUNT] += 1
        status[REPETITION], status[JOINT] = self.repetition, self.is_joint
        status[EXTRA_SECONDS], status[PLAYER] = self.extra_seconds, self._name_hash
        start = self.clock()
        try:
            result = function(*arguments)
            seconds = self.clock() - start
            if self.time_limit and seconds > self.time_limit + self.extra_seconds:
                raise CallInterrupted(
                    self.name, self.repetition, format_timeout_message(self.time_limit)
                )
        except BaseException as error:
            # A worker process ignores SIGINT, so there the strategy raised the KeyboardInterrupt.
            if (
                isinstance(error, KeyboardInterrupt)
                and signal.getsignal(signal.SIGINT) is not signal.SIG_IGN
            ):
                raise
            raise self._wrap_exception(error) from error
        finally:
            status[PLAYER] = 0
        self.seconds += seconds
        return result

    def _wrap_exception(self, error: BaseException) -> PlayerError:
        """Return `error` as a `PlayerError` that names this player and repetition."""
        error = error.args[0] if isinstance(error, ProcessEnded) else error
        if isinstance(error, PlayerError):  # already formatted, perhaps by another process
            failure = type(error)(self.name, self.repetition, error.reason, error.traceback)
            failure.refusal = error.refusal
        elif isinstance(error, ContractViolation | InputError):
            failure = PlayerError(self.name, self.repetition, str(error))
            failure.refusal = isinstance(error, InputError)
        else:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(
                _HIDDEN_MODULE_PREFIXES
            ):
                frames = frames.tb_next
            trace = "".join(traceback.format_exception(type(error), error, frames))
            failure = PlayerError(self.name, self.repetition, describe_exception(error), trace)
        failure.joint = self.is_joint
        return failure
