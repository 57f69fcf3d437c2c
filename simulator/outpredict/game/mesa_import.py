"""Mesa's `Agent` and `Model`, without the import of its spaces, which takes a third of a second.

The rest of Mesa stays available, and loads on first use.
"""

import importlib.util
import sys

_LAZY_IMPORTS = {
    "mesa": {"agent", "batchrunner", "discrete_space", "experimental", "model", "space"},
    "mesa.experimental": {"experimental"},
}
"""For each package, the modules under `mesa.` that its `__init__.py` is to import lazily."""

# Python treats an import as `lazy import` if the importing module lists it in `__lazy_modules__`
# (PEP 810). So each package is created by hand, and gets that list before its code runs.
for name, modules in _LAZY_IMPORTS.items():
    if name not in sys.modules and (spec := importlib.util.find_spec(name)) and spec.loader:
        sys.modules[name] = package = importlib.util.module_from_spec(spec)
        vars(package)["__lazy_modules__"] = {f"mesa.{module}" for module in modules}
        spec.loader.exec_module(package)

from mesa import Agent, Model  # noqa: E402

__all__ = ["Agent", "Model"]
