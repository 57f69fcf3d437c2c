"""Format an option for a message as its reader would type it: in Python, or in a shell."""

import json
import shlex
from contextvars import ContextVar, Token
from typing import Any

is_command_line = ContextVar("is_command_line", default=False)


def use_command_line_syntax() -> Token[bool]:
    """Return a context in which `format_flag` and `format_setting` give command-line options."""
    return is_command_line.set(True)


def format_flag(name: str) -> str:
    """Return the Boolean option `name` switched on, as `--resume` or `resume=True`."""
    return f"--{name}" if is_command_line.get() else f"{name}=True"


def format_setting(key: str, value: Any) -> str:
    """Return the option that sets the dotted `key` to `value`: `--set ...` or `set={...}`."""
    if is_command_line.get():
        return f"--set {shlex.quote(f'{key}={json.dumps(value, ensure_ascii=False)}')}"
    return f"set={ {key: value}!r}"
