"""Plugins that are files. They are sent to workers as source text, with their helper modules."""

import builtins
import hashlib
import importlib.util
import inspect
import linecache
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from outpredict.core.errors import InputError, Key
from outpredict.core.strategy import Strategy
from outpredict.plugins.imports import MODULE_PREFIX, read_helper_modules
lazy from outpredict.plugins.numba_cache import register_cache_locator

imported_files: dict[str, PluginFile] = {}
"""The files that this process has imported, by module name."""


@dataclass(frozen=True)
class PluginFile:
    """A file that is imported as a separate package, so that no two files share a helper module."""

    path: Path
    source: bytes = field(repr=False)
    helpers: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)
    """The relative path and source of each neighbouring module that it imports, transitively."""

    @classmethod
    def from_path(cls, path: Path, key: Key = ()) -> Self:
        """Read the file at `path` and its helper modules. `key` is the setting that names it."""
        try:
            source, path = path.read_bytes(), path.resolve()
            return cls(path, source, tuple(read_helper_modules(path, source).items()))
        except (OSError, ValueError) as error:
            raise InputError(f"can't read the plugin file: {error}", key) from None

    @cached_property
    def sources(self) -> dict[Path, bytes]:
        """The source of the file and of each helper module, by path."""
        return {self.path: self.source} | {self.path.parent / p: s for p, s in self.helpers}

    @cached_property
    def digest(self) -> str:
        """The SHA-256 hash of the file's own source, which a run's manifest records."""
        return hashlib.sha256(self.source).hexdigest()

    @cached_property
    def module_name(self) -> str:
        """A name that shadows no module, and changes with the path and text of `sources`."""
        return MODULE_PREFIX + hashlib.sha256(repr(self.sources).encode()).hexdigest()[:16]

    def has_changed_on_disk(self) -> bool:
        """Return whether the file or a helper module was edited or removed since it was read."""
        return any(not p.is_file() or p.read_bytes() != text for p, text in self.sources.items())

    def import_module(self) -> ModuleType:
        """Import the file, once in each process, and return its module."""
        if self.module_name not in imported_files:
            imported_files[self.module_name] = self
            sys.meta_path.insert(0, _Importer(self))
            if any(b"numba" in text or b"compiled" in text for text in self.sources.values()):
                register_cache_locator()  # importing Numba would slow down every other file
        if str(self.path.parent) not in sys.path:  # for imports by a computed name
            sys.path.append(str(self.path.parent))
        return importlib.import_module(self.module_name)

    def describe_import_error(self, error: BaseException) -> str:
        """Return a message for `error`, raised on import, with the line of this file at fault."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        location = f" on line {lines[-1]}" if lines else ""
        return f"{self.path.name} failed to import{location}: {type(error).__name__}: {error}"

    def list_strategies(self) -> list[type[Strategy]]:
        """Return the concrete strategies that the file defines, except the bases of others."""
        module = self.import_module()
        classes = [value for value in vars(module).values() if inspect.isclass(value)]
        defined = [
            c for c in classes if issubclass(c, Strategy) and c.__module__ == module.__name__
        ]
        bases = {base for strategy in defined for base in strategy.__mro__[1:]}
        return [c for c in dict.fromkeys(defined) if c not in bases and not inspect.isabstract(c)]


class _Importer:
    """A meta path finder and loader of `file` and its helpers, from their stored source text."""

    def __init__(self, file: PluginFile) -> None:
        self.file, self.package = file, file.module_name
        self.paths: dict[str, Path | None] = {self.package: file.path}
        for relative_path, _ in file.helpers:
            *directories, stem = Path(relative_path).with_suffix("").parts
            for depth in range(1, len(directories) + 1):  # a package needs no __init__.py
                self.paths.setdefault(".".join([self.package, *directories[:depth]]), None)
            name = ".".join([self.package, *directories, stem]).removesuffix(".__init__")
            self.paths[name] = file.path.parent / relative_path

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in self.paths else None

    def create_module(self, spec: ModuleSpec) -> None: ...

    def exec_module(self, module: ModuleType) -> None:
        if (path := self.paths[module.__name__]) is None:
            return
        text = importlib.util.decode_source(self.file.sources[path])
        module.__file__ = str(path)
        cache_source_lines(str(path), text)
        if self.file.helpers:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import_name}
        exec(compile(text, str(path), "exec"), vars(module))

    def _import_name(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Act as `__import__`, except that a helper's `name` is looked up in the file's package."""
        if level:
            relative_path = Path(globals["__file__"]).relative_to(self.file.path.parent)
            globals = {"__package__": ".".join([self.package, *relative_path.parts[:-1]])}
        elif (top_name := f"{self.package}.{name.partition('.')[0]}") in self.paths:
            module = __import__(f"{self.package}.{name}", fromlist=fromlist or ["__name__"])
            return module if fromlist else sys.modules[top_name]
        return __import__(name, globals, locals, fromlist or (), level)


def cache_source_lines(file_name: str, text: str) -> None:
    """Let tracebacks quote `text` as the file `file_name`, which this computer may not have."""
    linecache.cache[file_name] = (len(text), None, text.splitlines(True), file_name)


def find_plugin_file(module_name: str | None) -> PluginFile | None:
    """Return the imported plugin file that is, or has as a helper, the module `module_name`."""
    return imported_files.get(str(module_name).partition(".")[0])
