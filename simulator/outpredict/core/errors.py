"""The errors that users see as messages rather than tracebacks."""

import re
from collections.abc import Iterable
lazy import difflib

Key = tuple[str | int, ...]

MAX_LISTED_CHOICES = 20


class InputError(ValueError):
    """A scenario, table or plugin is invalid. The message says how to fix it.

    `key` is the path of the invalid setting, such as `("data", "target")`. The command line
    reports it as a file and a line.
    """

    def __init__(self, message: str, key: Key = ()) -> None:
        super().__init__(message)
        self.key = key


class MissingData(InputError):
    """A public data set is not on this computer, and can't be downloaded."""


class UnknownNameError(InputError):
    """No loaded plugin registers a name that the scenario uses."""


class NonFiniteLossError(InputError):
    """The predictions given to `Rules.score` have, at index `row`, one without a finite loss."""

    def __init__(self, row: int, prediction: float) -> None:
        super().__init__(f"it predicted {prediction:g}, which has no finite loss")
        self.row = row


class PlayerError(RuntimeError):
    """A player raised an exception, returned invalid predictions, timed out or crashed."""

    joint = False
    """Whether it was fitted together with other players, one of which may be the cause."""

    refusal = False
    """Whether it raised an `InputError`, so that the scenario is invalid and not the strategy."""

    def __init__(self, player: str, repetition: int, reason: str, traceback: str = "") -> None:
        super().__init__(player, repetition, reason, traceback)
        self.player, self.repetition = player, repetition
        self.reason, self.traceback = reason, traceback

    def __str__(self) -> str:
        headline = f"player {self.player!r} failed in repetition {self.repetition}: {self.reason}"
        return f"{headline}\n{self.traceback}".rstrip()


def suggest(word: object, choices: Iterable[str], otherwise: str = "") -> str:
    """Return the sentence that follows "unknown ..." in an error message.

    Args:
        word: the unknown value that the user wrote.
        choices: the valid values. The closest match is suggested; without one, they are listed.
        otherwise: text to append if there is no close match.
    """
    names = list(choices)
    if close_matches := difflib.get_close_matches(str(word).lower(), names, n=1):
        return f"Did you mean {close_matches[0]!r}?"
    ending = ", ..." if len(names) > MAX_LISTED_CHOICES else "."
    listing = f"Choose from: {', '.join(names[:MAX_LISTED_CHOICES])}{ending}"
    return f"{listing if names else 'There are none.'} {otherwise}".rstrip()


def describe_exception(error: BaseException) -> str:
    """Format the `error` that a strategy raised, with a fix for two scikit-learn idioms."""
    message = f"{type(error).__name__}: {error}"
    if "type=frozen_instance" in message:
        return "a strategy is immutable; store what `fit` learns in the predictor that it returns"
    if isinstance(error, TypeError | ValueError) and re.search(r"'Points'|=Points\(", message):
        return f"{message}. A predictor receives `Points`; their features are `points.X`"
    return message
