"""String helpers that error messages and reports share."""

import re
import shlex
import subprocess
import sys
from collections.abc import Sequence


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in the singular or plural, such as `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_count_range(counts: Sequence[int], noun: str) -> str:
    """Format the range of `counts` with `noun`, as in `20 to 2,000 rows` or `1 row`."""
    largest = format_count(max(counts), noun)
    return f"{min(counts):,} to {largest}" if min(counts) < max(counts) else largest


def format_list(names: Sequence[str], max_names: int = 4) -> str:
    """Join `names` as `a, b and c`, ending in `and 7 others` if there are over `max_names`."""
    if len(names) > max_names:
        names = [*names[: max_names - 1], f"{len(names) - max_names + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def quote_name(name: str) -> str:
    """Return `name` in quotes, so that a name such as `us` can't be read as a word."""
    return f"'{name}'"


def format_names(names: Sequence[str], max_names: int = 4) -> str:
    """Quote `names` and join them, listing at most `max_names`."""
    return format_list([quote_name(name) for name in names], max_names)


def format_command(arguments: Sequence[str]) -> str:
    """Join `arguments` into a command line, quoted for this operating system's shell."""
    return subprocess.list2cmdline(arguments) if sys.platform == "win32" else shlex.join(arguments)


def strip_copy_number(player_name: str) -> str:
    """Return `player_name` without the `#3` suffix that `count` gives each copy."""
    return re.sub(r"#\d+$", "", player_name)


def get_file_name(path: str) -> str:
    """Return the last component of `path`, which may be a POSIX or a Windows path."""
    return re.split(r"[\\/]", path)[-1]
