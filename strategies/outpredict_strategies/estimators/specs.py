"""Estimators written as plain data, so that a scenario can hold them.

A spec is a dotted path, a mapping `{estimator: spec, options: {...}}`, a list of specs (a
pipeline), or in Python an estimator or its class.
"""

import difflib
import importlib
import inspect
import re
import sys
from collections.abc import Mapping
from typing import Any
lazy from importlib import metadata

import numpy as np
lazy from sklearn.base import clone
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.utils import all_estimators

from outpredict import suggest

KNOWN_PACKAGES = {"sklearn", "xgboost", "lightgbm", "catboost"}


def build_estimator(spec: Any, options: Mapping[str, Any]) -> Any:
    """Return a new, unfitted estimator from `spec` and `options`.

    Raises ValueError for an invalid spec, having called nothing but estimator classes.
    """
    if isinstance(spec, Mapping):
        if not _is_nested_spec(spec):
            raise ValueError(
                "an estimator is written {estimator: PATH, options: {NAME: VALUE}}; got the keys "
                + ", ".join(map(str, spec))
            )
        return build_estimator(spec["estimator"], {**spec.get("options", {}), **options})
    values = {name: _build_option(value) for name, value in options.items()}
    if isinstance(spec, str):
        spec = _import_estimator_class(spec)
    if isinstance(spec, list) and spec:
        estimator = make_pipeline(*(build_estimator(step, {}) for step in spec))
    elif _is_estimator_class(spec):
        signature = inspect.signature(spec).parameters
        try:
            estimator = spec(**{name: values[name] for name in values if name in signature})
        except TypeError as error:
            raise ValueError(f"{error}; give it under `options`") from None
        # A list is set again below, where it becomes a tuple if the parameter needs one.
        values = {name: v for name, v in values.items() if name not in signature or type(v) is list}
    elif hasattr(spec, "fit") and not isinstance(spec, type):
        estimator = clone(spec, safe=False)
    else:
        raise ValueError(f"{spec!r} is not an estimator. Name one, such as sklearn.svm.SVR")
    for name, value in values.items():
        _set_option(estimator, name, value)
    return estimator


def get_parameters(estimator: Any, deep: bool = True) -> dict[str, Any]:
    """Return the parameters of `estimator`; with `deep`, also nested ones, as `step__name`."""
    is_instance = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    return dict(estimator.get_params(deep=deep)) if is_instance else {}


def to_spec(value: Any) -> Any:
    """Return the JSON-compatible spec of `value`, or its `repr` if it has no spec."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(name): to_spec(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_spec(item) for item in value]
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    if hasattr(value, "get_params"):
        parameters = value.get_params(deep=False).items()
        options = {name: item for name, item in parameters if item is not np.nan}  # not in JSON
        return {"estimator": to_spec(type(value)), "options": to_spec(options)}
    return re.sub(r" at 0x\w+", "", repr(value))  # a memory address would differ on resuming


def _set_option(estimator: Any, name: str, value: Any) -> None:
    """Set the parameter `name` of `estimator`. A list becomes a tuple where the default is one."""
    parameters = get_parameters(estimator)
    if name not in parameters and not _accepts_unlisted_option(estimator, name):
        nested = [known for known in parameters if known.endswith(f"__{name}")]
        hint = f"Did you mean {nested[0]!r}?" if nested else suggest(name, list(parameters))
        raise ValueError(f"{type(estimator).__name__} has no option {name!r}. {hint}")
    default = getattr(inspect.signature(type(estimator)).parameters.get(name), "default", None)
    expects_tuple = isinstance(parameters.get(name), tuple) or isinstance(default, tuple)
    value = tuple(value) if isinstance(value, list) and expects_tuple else value
    estimator.set_params(**{name: value})


def _accepts_unlisted_option(estimator: Any, name: str) -> bool:
    """Return whether `name` goes to `**kwargs`, as in XGBoost, and is no likely misspelling."""
    step, _, option = name.rpartition("__")
    owner = get_parameters(estimator).get(step) if step else estimator
    return (
        hasattr(owner, "get_params")
        and any(p.kind is p.VAR_KEYWORD for p in inspect.signature(type(owner)).parameters.values())
        and not difflib.get_close_matches(option, get_parameters(owner), cutoff=0.9)
    )


def _build_option(value: Any) -> Any:
    """Return an option's `value`, with the specs in it built and the estimators in it copied."""
    if isinstance(value, list | tuple):
        return type(value)(map(_build_option, value))
    is_path = isinstance(value, str) and value.startswith("sklearn.")
    is_spec = is_path or _is_nested_spec(value) or hasattr(value, "fit")
    return build_estimator(value, {}) if is_spec else value


def _is_nested_spec(value: Any) -> bool:
    return (
        isinstance(value, Mapping)
        and value.keys() - {"options"} == {"estimator"}
        and isinstance(value.get("options", {}), Mapping)
    )


def _is_estimator_class(value: Any) -> bool:
    return isinstance(value, type) and hasattr(value, "get_params")


def _import_estimator_class(path: str) -> Any:
    """Return the estimator class at `path`. Importing runs code, so few modules qualify."""
    module_name, _, name = path.rpartition(".")
    parts = path.split(".")
    if not module_name or not all(p.isidentifier() and not p.startswith("__") for p in parts):
        raise ValueError(f"{path!r} is not the dotted path of a class. {_suggest_path(name)}")
    if module_name not in sys.modules and not _is_estimator_package(parts[0]):
        raise ValueError(
            f"{module_name!r} is not in an installed package that builds on scikit-learn, so it "
            "was not imported. If it holds your own estimator, import it in a file listed under "
            "`plugins:`"
        )
    try:
        estimator_class = getattr(importlib.import_module(module_name), name, None)
    except ImportError as error:
        raise ValueError(f"can't import {module_name!r}: {error}. {_suggest_path(name)}") from None
    if not _is_estimator_class(estimator_class):
        raise ValueError(f"{path!r} is not an estimator class. {_suggest_path(name)}")
    return estimator_class


def _is_estimator_package(package: str) -> bool:
    """Return whether `package` is a known library, or is installed and requires scikit-learn."""
    return package in KNOWN_PACKAGES or any(
        re.match(r"scikit[-_]learn\b", requirement) and "extra" not in requirement
        for distribution in metadata.packages_distributions().get(package, ())
        for requirement in metadata.requires(distribution) or ()
    )


def _suggest_path(class_name: str) -> str:
    """Return a hint with the path of the scikit-learn class whose name is nearest `class_name`."""
    classes = dict(all_estimators(["regressor", "classifier", "transformer"]))
    if matches := difflib.get_close_matches(class_name, classes, n=1, cutoff=0.7):
        return f"Did you mean '{classes[matches[0]].__module__.split('._')[0]}.{matches[0]}'?"
    return "Try 'sklearn.svm.SVR'."
