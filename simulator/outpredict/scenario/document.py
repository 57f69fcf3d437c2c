"""A scenario as plain data, with the line that each setting came from."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from outpredict.core.errors import InputError, Key, suggest
from outpredict.core.settings import expand_path
from outpredict.scenario.yaml_text import MAX_BYTES, parse_yaml

_PACKAGE = Path(__file__).parents[1]

type ScenarioLike = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Document:
    """Unvalidated `settings`, the `path` of their file, and the line number of each key."""

    settings: dict[str, Any]
    path: Path | None = None
    lines: Mapping[Key, int] = field(default_factory=dict)
    changes: Mapping[str, Any] = field(default_factory=dict)
    """The settings that were overridden after reading, by dotted key."""

    @property
    def directory(self) -> Path:
        """The directory that the scenario's paths are relative to."""
        return self.path.parent if self.path else Path()

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Prefix the file, line and key to any `InputError` with a key that the block raises.

        A key in `changes` has no line, since its value is not the one in the file.
        """
        try:
            yield
        except InputError as error:
            if not (key := error.key):
                raise
            prefixes = (key[:size] for size in range(len(key), 0, -1) if key[:size] in self.lines)
            is_changed = is_within_keys(format_key(key), self.changes)
            line = None if is_changed else self.lines.get(next(prefixes, ()))
            location = [self.path and self.path.name, line and f"line {line}", format_key(key)]
            raise type(error)(f"{', '.join(map(str, filter(None, location)))}: {error}") from None


def format_key(key: Key) -> str:
    """Return `key` in dotted form, such as `players.0.params`."""
    return ".".join(map(str, key))


def is_within_keys(key: object, parents: Collection[object]) -> bool:
    """Return whether the dotted `key` is one of `parents`, or is nested in one."""
    return any(f"{key}.".startswith(f"{parent}.") for parent in parents)


def list_shipped_scenarios() -> dict[str, Path]:
    """Return the files of the shipped scenarios by name, from the wheel or from a checkout."""
    directory = _PACKAGE / "scenarios"
    directory = directory if directory.is_dir() else _PACKAGE.parents[1] / "scenarios"
    return {path.stem: path for path in sorted(directory.glob("*.yaml"))}


def read_document(scenario: ScenarioLike) -> Document:
    """Read `scenario`, which is a dict, a path, or the name of a shipped scenario."""
    if isinstance(scenario, Mapping):
        return Document(dict(scenario))
    try:
        path = expand_path(scenario)
        if not path.is_file():
            path = list_shipped_scenarios().get(str(scenario), path)
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"{str(scenario)!r} is neither a readable file ({cause}) nor a shipped scenario. "
            f"{suggest(scenario, list_shipped_scenarios())}"
        ) from None
    settings, lines = parse_yaml(text, path.name)
    if not isinstance(settings, dict):
        raise InputError(f"{path.name} must hold settings such as `players:`, one to a line.")
    return Document({"name": path.stem, **settings}, path.resolve(), lines)
