"""Undoing the changes that importing a plugin file makes to the settings of this process."""

import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np

from outpredict.core.fit_cache import preserve_random_state

_PATCHABLE_MODULE = re.compile(
    r"(builtins|math|random|time|numpy|pandas|scipy|sklearn|outpredict)(\.|$)"
)
"""The modules whose functions and classes are restored."""


@contextmanager
def preserve_process_state() -> Iterator[None]:
    """Restore the process-wide settings, and any rebound library functions, when the block exits.

    The settings are NumPy's error and print options, the warning filters, the global generators,
    the working directory, the environment, the standard streams, the recursion limit and the
    signal handlers.
    """
    with ExitStack() as stack:
        # Each changes nothing on entry, and restores the previous state on exit.
        for manager in (
            np.errstate(),
            np.printoptions(),
            warnings.catch_warnings(),
            preserve_random_state(),
            chdir("."),
            redirect_stdout(sys.stdout),
            redirect_stderr(sys.stderr),
        ):
            stack.enter_context(manager)
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        stack.callback(_restore_environment, dict(os.environ))
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(_restore_signal_handler, number, signal.getsignal(number))
        for name, module in list(sys.modules.items()):
            if module and _PATCHABLE_MODULE.match(name):
                stack.callback(_restore_callables, vars(module), dict(vars(module)))
        yield


def _restore_environment(variables: dict[str, str]) -> None:
    """Make `os.environ` equal to `variables`."""
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


def _restore_signal_handler(number: int, handler: Any) -> None:
    """Reinstall `handler` for the signal `number` if it was replaced."""
    if handler is not None and signal.getsignal(number) is not handler:
        signal.signal(number, handler)


def _restore_callables(namespace: dict[str, Any], snapshot: dict[str, Any]) -> None:
    """Restore the functions and classes of a module's `namespace` from `snapshot`, its copy."""
    namespace.update({name: value for name, value in snapshot.items() if callable(value)})
