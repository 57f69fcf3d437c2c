"""Looking up strategies, sources and rules by name, in installed plugins and a scenario's."""

import inspect
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import pluggy

from outpredict.core.errors import InputError, Key, UnknownNameError, suggest
from outpredict.core.format import Format
from outpredict.core.rule_types import Choice
from outpredict.core.source import Source
from outpredict.core.strategy import Strategy
from outpredict.plugins.files import PluginFile
from outpredict.plugins.hooks import Hooks

KINDS: dict[str, tuple[str, type | None]] = {
    "strategy": ("outpredict_strategies", Strategy),
    "source": ("outpredict_sources", Source),
    "loss": ("outpredict_losses", None),
    "prize": ("outpredict_prizes", None),
    "choice": ("outpredict_choices", Choice),
    "format": ("outpredict_formats", Format),
}
"""For each kind of entry, its hook and its base class (None for functions)."""


class Entry(NamedTuple):
    """A class or function `value` that the plugin `origin` registers under `name`."""

    kind: str
    name: str
    value: Any
    origin: str


class Registry:
    """All registered entries. A name clash or a broken installed plugin fails only on lookup.

    Args:
        plugins: further plugins: files, or modules and other objects that implement hooks.
    """

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        installed_entries, self.broken = _load_installed_entries()
        self.entries = list(installed_entries)
        for index, plugin in enumerate(plugins):
            entries = _load_plugin_entries(plugin, ("plugins", index))
            self.entries += [entry for entry in entries if entry not in self.entries]

    def list_registered(self, kind: str) -> dict[str, Any]:
        """Return the values of one `kind` by name. Only `look_up` detects a name clash."""
        return {entry.name: entry.value for entry in self.entries if entry.kind == kind}

    def look_up(self, kind: str, name: str, key: Key = (), otherwise: str = "") -> Any:
        """Return the value of `kind` registered as `name`.

        An error is attributed to the setting `key`, and adds `otherwise` if no name is similar.
        """
        matches = [entry for entry in self.entries if (entry.kind, entry.name) == (kind, name)]
        if not matches:
            hint = suggest(name, self.list_registered(kind), otherwise)
            message = " ".join([f"unknown {kind} {name!r}. {hint}", *self.broken])
            raise UnknownNameError(message, key)
        if any(entry.value is not matches[0].value for entry in matches):
            origins = " and ".join(entry.origin for entry in matches)
            raise InputError(f"{origins} each define the {kind} {name!r}; rename one.", key)
        return matches[0].value

    def get_name(self, value: Any) -> str:
        """Return the registered name of the class or function `value`, or else its Python name."""
        names = (entry.name for entry in self.entries if entry.value is value)
        return next(names, getattr(value, "__name__", type(value).__name__))


@cache
def _load_installed_entries() -> tuple[list[Entry], list[str]]:
    """Return the entries of the installed plugins, and a message for each that failed to load."""
    entries, errors = [], []
    for point in entry_points(group="outpredict"):
        origin = point.dist.name if point.dist else point.name
        try:
            entries += _collect_entries(point.load(), origin)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            errors.append(f"The installed plugin {origin} ({point.value}) is broken: {cause}")
    return entries, errors


def _load_plugin_entries(plugin: object, key: Key) -> list[Entry]:
    """Return the entries of `plugin`, a file or an object, which the setting `key` names."""
    origin = getattr(plugin, "__name__", type(plugin).__name__)
    if isinstance(plugin, PluginFile):
        file, origin = plugin, plugin.path.name
        try:
            plugin = file.import_module()
        except (Exception, SystemExit) as error:
            raise InputError(file.describe_import_error(error), key) from None
    try:
        return _collect_entries(plugin, origin)
    except Exception as error:
        raise InputError(f"the plugin {origin} can't be used: {error}", key) from None


def _collect_entries(plugin: object, origin: str) -> list[Entry]:
    """Call each hook of `plugin`, which is named `origin`, and validate what it returns."""
    manager = pluggy.PluginManager("outpredict")
    manager.add_hookspecs(Hooks)
    manager.register(plugin, origin)
    valid_hooks = [hook for hook, _ in KINDS.values()]
    used_hooks = [caller.name for caller in manager.get_hookcallers(plugin) or ()]
    if not used_hooks:
        raise ValueError(f"it has no hook marked @outpredict.hookimpl, such as {valid_hooks[0]}().")
    if hook := next((name for name in used_hooks if name not in valid_hooks), None):
        raise ValueError(f"there is no hook {hook!r}. {suggest(hook, valid_hooks)}")
    entries = []
    for kind, (hook, base) in KINDS.items():
        for implementation in getattr(manager.hook, hook).get_hookimpls():
            values = implementation.function()  # pluggy's call would hide a forgotten `return`
            if not isinstance(values, Mapping):
                raise ValueError(
                    f"{hook}() must return a dict from name to {kind}; got {type(values).__name__}."
                )
            for name, value in values.items():
                if base and not (inspect.isclass(value) and issubclass(value, base)):
                    raise ValueError(f"{name!r} must be a subclass of outpredict.{base.__name__}.")
                if not callable(value):
                    raise ValueError(f"the {kind} {name!r} must be a function; got {value!r}.")
                entries.append(Entry(kind, str(name), value, origin))
    return entries
