"""The base class of everything that a scenario configures."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class _SettingsType(type(BaseModel)):  # type: ignore[misc]
    """Creates a model without the local variables of the function that defines it.

    Pydantic would keep them to resolve quoted annotations, and they would then be pickled with
    the class for worker processes. Unquoted annotations are closures, and need no such copy.
    """

    def __new__(mcs, *arguments: Any, **options: Any) -> Any:
        options["__pydantic_reset_parent_namespace__"] = False
        return super().__new__(mcs, *arguments, **options)


# Type checkers can't follow a metaclass with a computed base, so it is passed indirectly.
class Settings(BaseModel, **{"metaclass": _SettingsType}):
    """A frozen pydantic model that rejects unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        defer_build=True,  # a run uses few of the installed models
        populate_by_name=True,
    )


def get_comparable_values(settings: BaseModel, exclude: Collection[str] = ()) -> list[Any]:
    """Return the field values of `settings`, except `exclude`, in a form that supports `==`.

    Arrays and DataFrames are compared by identity. An integer differs from the equal float, as
    in scikit-learn's `max_features`.
    """
    names = type(settings).model_fields  # iterating the model would include cached properties
    return [_to_comparable(getattr(settings, name)) for name in names if name not in exclude]


def _to_comparable(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return [type(value), *get_comparable_values(value)]
    if isinstance(value, dict | list | tuple):
        return list(map(_to_comparable, value.items() if isinstance(value, dict) else value))
    # Holding an array keeps its id from being reused. Unequal ids end a comparison before it.
    return (id(value) if hasattr(value, "shape") else isinstance(value, float), value)


def expand_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~` in `path`. Unlike `Path.expanduser`, this accepts a file named `~copy.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _resolve_scenario_path(path: Path, info: ValidationInfo) -> Path:
    """Resolve `path` against the scenario's directory, which is in the validation context."""
    directory: Path = (info.context or {}).get("folder", Path())
    return (directory / expand_path(path)).resolve()


ScenarioPath = Annotated[Path, AfterValidator(_resolve_scenario_path)]
"""A path, relative to the scenario file that contains it."""
