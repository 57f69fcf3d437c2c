"""Tables as lists of dictionaries, which are much cheaper to build than DataFrames."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

type Row = dict[str, Any]

LOWER_IS_BETTER = ("loss", "rmse", "winner_loss", "concentration")
"""The columns of a row of results in which the lowest value is the best."""


def to_rows(columns: Mapping[str, Any]) -> list[Row]:
    """Transpose `columns`, a mapping of names to equally long sequences, into rows."""
    lists = (c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values())
    return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]


def to_json_rows(rows: Iterable[Row]) -> list[Row]:
    """Return `rows` with Python scalars for NumPy scalars, and None for NaN."""
    return [{name: _to_json_value(value) for name, value in row.items()} for row in rows]


def to_json_lists(values: Any) -> Any:
    """Return the array `values` as nested lists, with None for NaN."""
    is_missing = np.isnan(values)
    return (np.ma.array(values, mask=is_missing) if is_missing.any() else values).tolist()


def _to_json_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic | np.ndarray) else value
    return None if isinstance(value, float) and math.isnan(value) else value
