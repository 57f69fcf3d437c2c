"""Match categories and IDs that different loaders or files write differently, as `01` and `1`."""

import re
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outpredict.core.errors import InputError
from outpredict.core.points import Ints
from outpredict.tables import text
from outpredict.tables.columns import Column
from outpredict.tables.dates import TIME_OF_DAY_PATTERN, detect_dates
from outpredict.tables.names import is_label_name
from outpredict.tables.settings import ReadOptions

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?")
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)([ T]00:00:00(\.0+)?)?")


def _normalize_key(value: str) -> str | None:
    """Return the canonical text of `value` if it is a number or an ISO date, and else `None`."""
    if _NUMBER.fullmatch(value):
        return f"{Decimal(value).normalize(Context(prec=len(value))):f}"
    return match[1] if (match := _MIDNIGHT.fullmatch(value)) else None


def normalize_keys(column: Column, options: ReadOptions) -> tuple[Ints, list[str]]:
    """Encode `column` so that equal keys are equal across tables, types and formats.

    `01`, `1` and `1.0` are one key, as are all formats of one date. Other text is compared as
    categories are, except under the name of an ID, where case matters. A missing key is "".

    Returns:
        Each row's code, from 0 in order of appearance, and the canonical text of each code.
    """
    codes = pd.factorize(column.values, use_na_sentinel=False)[0]
    # The running maximum of the codes rises at the first occurrence of each value.
    distinct = column.take_rows(np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1)))
    is_label, is_text = is_label_name(column.name), column.levels is not None
    cells = distinct.levels.take(distinct.values) if is_text else distinct.values.astype(str)
    normalize_text = str if is_label else text.normalize_category
    keys = np.array(
        [_normalize_key(cell) or normalize_text(cell) for cell in cells.tolist()], object
    )
    partitions = _partition_by_date_shape(cells) if is_text else [np.arange(len(keys))]
    for rows in partitions if column.has_dates or not is_label else ():
        # One ambiguous format is harmless, since equal dates then have equal text.
        with suppress(InputError) if len(partitions) == 1 else nullcontext():
            if dates := detect_dates(distinct.take_rows(rows), options):
                keys[rows] = np.datetime_as_string(dates.values, "auto").tolist()
    keys[distinct.is_missing(options)] = ""
    key_codes, distinct_keys = pd.factorize(keys)
    return np.asarray(key_codes[codes], np.int64), distinct_keys.tolist()


def _partition_by_date_shape(cells: pa.Array) -> list[Ints]:
    """Return the indices of those `cells` that could be dates, grouped by their token pattern."""
    shapes = pc.replace_substring_regex(cells, TIME_OF_DAY_PATTERN, "")
    for pattern, symbol in ((r"\pL+", "a"), (r"\d{4}", "Y"), (r"\d\d?", "n")):
        shapes = pc.replace_substring_regex(shapes, pattern, symbol)
    is_date = text.match_pattern(
        shapes, r"^(a\W+)?([Yna]\W*){3}$|^(Y\Wn|[na]\WY)$", ignore_case=False
    )
    distinct = shapes.filter(is_date).unique()
    return [np.flatnonzero(text.to_mask(pc.equal(shapes, shape))) for shape in distinct]


@dataclass(frozen=True)
class Vocabulary:
    """The values of a text column in the training table.

    A loader is whatever read the user's new rows into a DataFrame, such as `pandas.read_csv`.

    Attributes:
        levels: the distinct values, or at least those that a loader may convert.
        missing_level: what replaces a missing value if the training table was a text file: a level
            such as `None` that `pandas.read_csv` reads as missing, or else "".
    """

    levels: pa.Array
    missing_level: str | None = None

    @cached_property
    def _levels_by_key(self) -> dict[float | str | None, list[str]]:
        levels_by_key: dict[float | str | None, list[str]] = {}
        for level in self.levels.to_pylist():
            if (key := _to_typed_key(level)) is not None:
                levels_by_key.setdefault(key, []).append(level)
        return levels_by_key

    @cached_property
    def _is_ambiguous(self) -> bool:
        """Whether a loader converts two levels to one value, as it does `01` and `1`."""
        return any(len(levels) > 1 for levels in self._levels_by_key.values())

    @cached_property
    def _key_types(self) -> set[type]:
        """The types to which a loader converts the levels that have a digit."""
        numerals = self.levels.filter(text.match_pattern(self.levels, r"\d"))
        return {type(_to_typed_key(level)) for level in numerals.to_pylist()}

    def is_comparable(self, value: str) -> bool:
        """Return whether `find_equivalents` is conclusive for the number or date `value`.

        It is not for levels such as `1,5`, `31/01/2024` and `yes`, whose conversion is not known.
        """
        return (key := _to_typed_key(value)) is not None and self._key_types == {type(key)}

    def find_equivalents(self, value: str) -> list[str]:
        """Return the levels that a loader converts to the same number or date as `value`."""
        return self._levels_by_key.get(_to_typed_key(value), []) if self._levels_by_key else []

    def restore_levels(self, column: Column, options: ReadOptions) -> Column:
        """Return the text `column` with its values as the training table wrote them.

        For example, the 1234 that pandas reads from `01234` becomes `01234` again.

        Raises:
            InputError: a number corresponds to several levels, such as `01` and `1`.
        """
        is_known = text.to_mask(pc.is_in(column.levels, self.levels))
        if is_known.all() and not self.missing_level and not self._is_ambiguous:
            return column
        series = column.reader.read_series(column.index, empty=True)
        is_typed = series is not None and series.dtype.kind in "iuf"
        is_from_file = self.missing_level is not None
        levels, is_missing = column.levels.to_pylist(), text.is_missing_text(column.levels, options)
        for index in np.flatnonzero(~is_known | is_typed):
            matches = self.find_equivalents(levels[index])
            if len(matches) > 1:
                problem = f"could be {' or '.join(map(repr, matches))}. Load the column as text."
                column.raise_if_invalid(column.values == index, problem)
            if matches or (is_from_file and is_missing[index]):
                levels[index] = matches[0] if matches else self.missing_level
        restored = pa.array(levels, column.levels.type)
        return replace(
            column, levels=restored, is_rewritten=is_from_file or not restored.equals(column.levels)
        )


def _to_typed_key(value: str) -> float | str | None:
    """Return `value` as a loader would type it: a float, an ISO date, or `None` for other text."""
    return float(value) if _NUMBER.fullmatch(value) else _normalize_key(value)
