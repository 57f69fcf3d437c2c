"""Recognize the standard layouts of forecast tables by their column names, and open the table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from outpredict.comparison.hub import MemoryTable, find_target_data, read_model_directory
from outpredict.comparison.observations import TRUTH_NAMES, join_observations
from outpredict.comparison.settings import CompareSettings, format_options
from outpredict.core.errors import InputError
from outpredict.tables import text
from outpredict.tables.column_store import ColumnStore
from outpredict.tables.names import format_names


@dataclass(frozen=True)
class Layout:
    """A table layout that its own documentation specifies.

    Attributes:
        signature: the columns that identify it.
        roles: for each setting, the columns that can fill it. The first in the table does.
        ignored: columns that describe a forecast, and so are not part of the unit.
    """

    name: str
    signature: tuple[str, ...]
    roles: dict[str, tuple[str, ...]]
    ignored: tuple[str, ...] = ()


NIXTLA = Layout("Nixtla cross-validation", ("unique_id", "ds", "cutoff"), {"truth": ("y",)})
HUBVERSE = Layout(
    "hubverse model output",
    ("output_type", "output_type_id", "value"),
    {
        "truth": ("oracle_value", "observation", "observed"),
        "model": ("model_id", "model"),
        "prediction": ("value",),
    },
    ("output_type", "output_type_id", "as_of"),
)
SCORINGUTILS = Layout(
    "scoringutils",
    ("model", "predicted", "observed"),
    {
        "truth": ("observed",),
        "model": ("model",),
        "prediction": ("predicted",),
        "quantile": ("quantile_level",),
        "predicted_label": ("predicted_label",),
        "sample_id": ("sample_id",),
    },
    ("lower", "upper", "interval_range", "boundary", "pit_value"),
)

_COMPONENT_ROLES = {"quantile": "quantile", "pmf": "predicted_label", "sample": "sample_id"}
"""The setting that `output_type_id` fills, by output type."""
_OUTPUT_TYPES_BY_LOSS = {
    "squared": ("mean", "median"),
    "absolute": ("median", "mean"),
    "relative": ("median", "mean"),
    "pinball": ("quantile", "sample"),
    **dict.fromkeys(("zero-one", "brier", "log"), ("pmf",)),
}
_DEFAULT_OUTPUT_TYPES = ("quantile", "mean", "median", "pmf", "sample")


def open_forecast_table(
    table: Any, observations: Any, settings: CompareSettings, loss: object, notes: list[str]
) -> tuple[ColumnStore, CompareSettings, Layout | None]:
    """Open `table` with its truth, and complete `settings` from its layout, if it has a known one.

    Args:
        table: a file, a directory of model directories, or a DataFrame.
        observations: a second table that holds the truth, or None.
        settings: the user's settings, which take precedence over the layout's.
        loss: the user's `game.loss`, which selects among a hub's output types.
        notes: a list to which descriptions of what was inferred are appended.
    """
    if is_directory := isinstance(table, Path) and table.is_dir():
        observations = find_target_data(table) if observations is None else observations
        table = read_model_directory(table, settings, settings.model)
    anchor = settings.truth if observations is None else None
    store = ColumnStore(table, settings, anchor or ("output_type", "predicted", "unique_id"))
    layout = _detect_layout(store, settings, [] if observations is None else ["observed"])
    roles = layout.roles if layout else {}
    if is_directory and settings.forecasts is None and not layout:
        roles = HUBVERSE.roles
    elif not layout and "unique_id" in store and "ds" in store:
        roles = NIXTLA.roles
    roles = {
        role: names for role, names in roles.items() if role != "truth" or observations is None
    }
    settings = _fill_settings(settings, store, roles)
    notes += [f"layout: {layout.name}"] if layout else []

    has_output_types = "output_type" in store and settings.prediction
    if has_output_types or observations is not None:
        notes += store.describe_reading(())
        forecasts = MemoryTable.from_reader(store.reader)
        if has_output_types:
            forecasts, settings = _select_output_type(forecasts, settings, loss, notes)
        if observations is not None:
            truth_store = ColumnStore(observations, settings, settings.truth or TRUTH_NAMES)
            forecasts, truth = join_observations(forecasts, truth_store, settings, notes)
            settings = settings.model_copy(update={"truth": truth})
        if layout is HUBVERSE and not settings.model:  # one model's submission file
            forecasts = forecasts.set_column("model_id", pa.repeat("model", len(forecasts.table)))
            settings = settings.model_copy(update={"model": "model_id"})
        if settings.output_type == "pmf" and settings.truth == "oracle_value":
            forecasts = _convert_oracle_indicators(forecasts)
        store = ColumnStore(forecasts, store.options)
    if settings.truth is None:
        raise InputError(
            f"`truth` is needed: which column of {store.reader.name} "
            f"({format_names(store.reader.header)}) holds what happened? If a second table holds "
            "it, give that as `observations`."
        )
    return store, settings, layout


def _detect_layout(
    store: ColumnStore, settings: CompareSettings, optional: list[str]
) -> Layout | None:
    """Return the layout of `store`, which may lack the columns `optional`.

    A layout is skipped if `settings` says that the table has the other shape, wide or long.
    """
    layouts = [HUBVERSE, SCORINGUTILS] if settings.forecasts is None else []
    layouts += [] if settings.model or settings.prediction else [NIXTLA]
    for layout in layouts:
        if all(name in store or name in optional for name in layout.signature):
            return layout
    return None


def _fill_settings(
    settings: CompareSettings, store: ColumnStore, roles: dict[str, tuple[str, ...]]
) -> CompareSettings:
    """Return `settings` with each unset role given the first of its `roles` in `store`."""
    defaults = {
        role: [name] if role == "prediction" else name
        for role, names in roles.items()
        if getattr(settings, role) is None
        for name in reversed(names)  # later items overwrite earlier ones
        if name in store and name not in (settings.unit or ())
    }
    return settings.model_copy(update=defaults)


def _select_output_type(
    forecasts: MemoryTable, settings: CompareSettings, loss: object, notes: list[str]
) -> tuple[MemoryTable, CompareSettings]:
    """Return the rows of the one output type that is scored, and `settings` for reading them."""
    available = forecasts.list_output_types()
    preferred = _OUTPUT_TYPES_BY_LOSS.get(str(loss), _DEFAULT_OUTPUT_TYPES)
    if requested := settings.output_type or (settings.quantile and "quantile"):
        preferred = (requested,)
    output_type = next((name for name in preferred if name in available), None)
    if output_type is None:
        raise InputError(
            f"column 'output_type' of {forecasts.name} has {format_names(available)}, but these "
            f"settings need {' or '.join(preferred)}. Change `game.loss` or `data.output_type`. "
            f"The types that can be scored are {', '.join(_DEFAULT_OUTPUT_TYPES)}."
        )
    note = f"output type: {output_type}"
    if others := [name for name in available if name != output_type]:
        note += f", and not {format_names(others)}"
    if alternatives := [name for name in others if name in _DEFAULT_OUTPUT_TYPES]:
        note += f". For another, give {format_options(data={'output_type': alternatives[0]})}"
    notes.append(note)
    updates = {"output_type": output_type}
    if (role := _COMPONENT_ROLES.get(output_type)) and not settings.component:
        updates[role] = "output_type_id"
    is_selected = forecasts.match_output_type(output_type)
    return forecasts.filter_rows(is_selected), settings.model_copy(update=updates)


def _convert_oracle_indicators(forecasts: MemoryTable) -> MemoryTable:
    """Replace `oracle_value`, which is 1 in the row of the observed class, by that class."""
    is_observed = text.parse_numbers(forecasts.get_text("oracle_value")) == 1
    labels = pc.if_else(is_observed, forecasts.get_text("output_type_id"), None)
    return forecasts.set_column("oracle_value", labels)
