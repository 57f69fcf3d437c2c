"""Build segments: subsets of a table's rows that are also scored separately."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from outpredict.core.errors import InputError
from outpredict.core.limits import afford
from outpredict.core.points import Mask
from outpredict.tables import text
from outpredict.tables.column_store import ColumnStore
from outpredict.tables.columns import Column, format_value
from outpredict.tables.features import count_categories
from outpredict.tables.parsing import to_numbers
from outpredict.tables.settings import ReadOptions

MAX_SEGMENTS = 200
"""The most segments that `by` makes of one column."""
BY_KEY = ("data", "by")


def match_values(column: Column, values: Sequence[bool | str], is_exact: bool = False) -> Mask:
    """Return which rows of `column` have one of `values`. Case matters only if `is_exact`."""
    tokens = [str(value).strip() for value in values]
    if column.levels is None:
        cells = pa.array([str(text.BOOLEAN_TOKENS.get(t.lower(), t)) for t in tokens], pa.string())
        return np.isin(to_numbers(column, ReadOptions()), text.parse_numbers(cells))
    normalize = str if is_exact else text.normalize_category
    keys = set(map(normalize, tokens))
    is_match: Mask = np.array([normalize(level) in keys for level in column.levels.to_pylist()])
    return is_match.take(column.values)


def build_segments(store: ColumnStore, names: Sequence[str]) -> dict[str, Mask]:
    """Return a row mask for each value of the columns `names`, or each quartile if not text."""
    segments: dict[str, Mask] = {}
    for index in (store.find_index(name, BY_KEY) for name in names):
        column, raw = store.get_parsed(index), store.raw[index]
        if raw.levels is not None and text.match_tokens(raw.levels, [*text.BOOLEAN_TOKENS]).any():
            column = raw  # name the segments yes and no, and not 1 and 0
        is_text = column.levels is not None
        masks = _split_by_category(column, store.options) if is_text else _split_by_quartile(column)
        masks["(missing)"] = ~np.any([np.zeros(len(store), bool), *masks.values()], axis=0)
        prefix = column.name.lstrip("_")  # the log reserves names with a leading underscore
        segments |= {f"{prefix}={value}": mask for value, mask in masks.items() if mask.any()}
    return segments


def _split_by_category(column: Column, options: ReadOptions) -> dict[str, Mask]:
    """Return a mask for each value of the text `column`."""
    values = count_categories(column, options)
    if len(values) > MAX_SEGMENTS:
        raise InputError(
            f"column {column.name!r} has {len(values):,} values, and `by` takes at most "
            f"{MAX_SEGMENTS}. Choose a coarser column, or list values under `segments`.",
            BY_KEY,
        )
    afford(len(values) * len(column.values) / 8, f"The segments of {column.name!r}", BY_KEY)
    return {value: match_values(column, [value]) for value in values}


def _split_by_quartile(column: Column) -> dict[str, Mask]:
    """Return a mask for each quartile of `column`, or for each value if it has at most four."""
    values = column.values
    ordered = np.sort(values[~np.isnan(values)])
    highs = np.unique(ordered)
    if len(highs) > 4:
        highs = np.unique(ordered[(np.arange(1, 5) * len(ordered) - 1) // 4])
    lows = [*ordered[:1], *ordered[np.searchsorted(ordered, highs[:-1], "right")]]
    return {
        _format_range(low, high): (values >= low) & (values <= high)
        for low, high in zip(lows, highs, strict=True)
    }


def _format_range(low: np.generic, high: np.generic) -> str:
    """Return a name such as `1 to 4`, or `4` if `low` and `high` print alike."""
    return " to ".join(dict.fromkeys(map(format_value, (low, high))))
