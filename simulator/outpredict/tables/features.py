"""Encode a column as columns of `Points.X`, in the training table and in new rows alike.

Each feature type reads its values from a column (`read_column`) or from one Python value
(`read_scalar`, which returns `None` if the value needs parsing), and writes them (`write_values`).
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from hashlib import blake2b
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Ints
from outpredict.tables import text
from outpredict.tables.columns import Column
from outpredict.tables.dates import ISO_FORMAT, Dates, to_dates
from outpredict.tables.keys import Vocabulary
from outpredict.tables.names import format_names
from outpredict.tables.parsing import MAX_MAGNITUDE, to_feature_values
from outpredict.tables.settings import ReadOptions

_EPOCH, _DAY = np.datetime64(0, "us"), np.timedelta64(86_400_000_000, "us")
_CYCLES = {"month": ("M8[M]", 0, 12), "weekday": ("M8[D]", 3, 7), "hour": ("M8[h]", 0, 24)}
"""The datetime unit, offset and length of each cycle. 1970 began on a Thursday; Monday is 0."""
_CONVERTIBLE_PATTERN = r"^(\PL|[et])*$|^(na|none)$"
"""Text that a loader may read as a number, a date or a missing value."""
_CONVERTED_TYPES = ("integer", "floating", "boolean", "datetime64", "datetime", "date", "time")
"""The results of `pandas.api.types.infer_dtype` for the values that a loader makes of text."""


@dataclass(frozen=True)
class NumericFeature:
    """A numeric column, in which the value `sentinel`, if any, is missing."""

    column: str
    sentinel: float | None = None

    @property
    def names(self) -> list[str]:
        return [self.column]

    def read_column(self, column: Column, options: ReadOptions) -> Floats:
        return to_feature_values(column, options)

    def read_scalar(self, value: Any, options: ReadOptions) -> Any:
        if isinstance(value, (float, int, np.number)):
            is_plain = not (abs(float(value)) > MAX_MAGNITUDE or value in options.missing_numbers)
            return value if is_plain else None
        if isinstance(value, str):
            return text.BOOLEAN_TOKENS.get(value.lower())
        return np.nan if value is None else None

    def mask_sentinel(self, values: Floats) -> Floats:
        """Return `values` with NaN instead of the sentinel."""
        return np.where(values == self.sentinel, np.nan, values) if self.sentinel else values

    def write_values(self, values: Floats, X: Floats, offset: int) -> None:
        X[:, offset] = self.mask_sentinel(values)

    def describe_column(self) -> str:
        suffix = f" (where {self.sentinel:.7g} is treated as missing)" if self.sentinel else ""
        return self.column + suffix


@dataclass(frozen=True)
class DateFeature:
    """Days since 1970, followed by the `cycles` (month, weekday, hour) that vary in the table."""

    column: str
    cycles: tuple[str, ...]
    date_format: str

    @classmethod
    def from_column(cls, column: Column) -> Self:
        times = pd.unique(column.values[~np.isnat(column.values)])
        cycles = tuple(cycle for cycle in _CYCLES if np.ptp(_compute_phase(times, cycle)))
        return cls(column.name, cycles, column.date_format)

    @property
    def names(self) -> list[str]:
        return [self.column, *(f"{self.column}:{cycle}" for cycle in self.cycles)]

    def read_column(self, column: Column, options: ReadOptions) -> Dates:
        return to_dates(column, options, self.date_format)

    def read_scalar(self, value: Any, options: ReadOptions) -> Any:
        if isinstance(value, str) and self.date_format in ("", ISO_FORMAT):
            with suppress(ValueError):
                value = datetime.fromisoformat(value)
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        return np.datetime64(value, "us") if isinstance(value, date) and value == value else None

    def write_values(self, times: Dates, X: Floats, offset: int) -> None:
        X[:, offset] = days = (times - _EPOCH) / _DAY
        for j, cycle in enumerate(self.cycles, offset + 1):
            X[:, j] = 0 * days + _compute_phase(times, cycle)  # 0 × NaN keeps a missing date NaN

    def describe_column(self) -> str:
        is_iso = self.date_format in ("", ISO_FORMAT)
        return self.column if is_iso else f"{self.column} (as {self.date_format})"


def _compute_phase(times: Dates, cycle: str) -> Ints:
    """Return the position from 0 of each of `times` in `cycle`, such as 0 to 11 for the month."""
    unit, offset, length = _CYCLES[cycle]
    return (times.astype(unit).view(np.int64) + offset) % length


@dataclass(frozen=True)
class CategoricalFeature:
    """A one-hot encoding. Rare, new and missing values are all zeros.

    Attributes:
        column: the column's name.
        values: the frequent values, each of which has a column of `X`.
        checksums: one for each value in the table. Rare values can be private free text, which a
            saved model must not hold.
        vocabulary: `values`, and the rare values that a loader may convert to another type.
        expects_new_values: whether new rows normally have new values, as groups and periods do.
    """

    column: str
    values: tuple[str, ...]
    checksums: frozenset[int]
    vocabulary: Vocabulary
    expects_new_values: bool = False

    @classmethod
    def from_column(cls, column: Column, options: ReadOptions, max_levels: int) -> Self:
        """Encode the `max_levels` most frequent values of `column` that occur more than once."""
        counts = count_categories(column, options)
        values = [value for value, count in counts.most_common(max_levels) if count > 1]
        is_kept = text.match_pattern(column.levels, _CONVERTIBLE_PATTERN)
        is_kept |= text.match_tokens(column.levels, values)
        levels = column.levels.filter(is_kept & ~text.is_missing_text(column.levels, options))
        # pandas reads these values of a text file as NaN, so a missing cell must encode as they do.
        is_text_file = column.reader.read_series(column.index, empty=True) is None
        missing_level = (
            next((v for v in ("None", "NA") if v in values), "") if is_text_file else None
        )
        values.sort(key=text.normalize_category)
        checksums = frozenset(map(_compute_checksum, counts))
        return cls(column.name, tuple(values), checksums, Vocabulary(levels, missing_level))

    @cached_property
    def _index_by_key(self) -> dict[str, int]:
        return {text.normalize_category(value): i for i, value in enumerate(self.values)}

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={value}" for value in self.values]

    def read_column(self, column: Column, options: ReadOptions) -> Ints:
        """Return the index in `values`, or −1, of each row of the text `column`."""
        keys = map(text.normalize_category, column.levels.to_pylist())
        return np.array([self._index_by_key.get(key, -1) for key in keys]).take(column.values)

    def check_new_values(self, column: Column, options: ReadOptions) -> None:
        """Raise if the new values in `column` are likely to be known values in another form.

        They are if several rows have no known value, or if a loader has converted text to numbers,
        dates or booleans that can't be compared with the vocabulary.
        """
        levels = column.levels.to_pylist()
        is_unknown = np.array([_compute_checksum(level) not in self.checksums for level in levels])
        if self.expects_new_values or not is_unknown.any():
            return
        is_new = is_unknown[column.values] & ~column.is_missing(options)
        expected = f"expected values such as {format_names(list(map(repr, self.values)), 3)}"
        if is_unknown.all() and is_new.sum() > 1:
            raise InputError(
                f"no value of column {self.column!r} in the new rows occurs in the training table. "
                f"Got {column.format_cell(is_new.argmax())!r}; {expected}. Check how the rows were "
                "loaded. If these categories are new, replace them with None."
            )
        series = column.reader.read_series(column.index)
        if series is not None and pd.api.types.infer_dtype(series) in _CONVERTED_TYPES:
            is_comparable = np.array(list(map(self.vocabulary.is_comparable, levels)))
            problem = f"is not text; {expected}. Load the column as text."
            column.raise_if_invalid(is_new & ~is_comparable[column.values], problem)

    def read_scalar(self, value: Any, options: ReadOptions) -> Any:
        default = None if self.vocabulary.missing_level else -1
        if not isinstance(value, (str, int, float, np.number)):
            return default if value is None else None
        matches = self.vocabulary.find_equivalents(cell := str(value).strip(text.WHITESPACE))
        if isinstance(value, str):
            needs_parsing = matches not in ([], [value])
        else:
            needs_parsing = len(matches) > 1 or not self.vocabulary.is_comparable(cell)
        key = text.normalize_category(matches[0] if matches else cell)
        return None if needs_parsing else self._index_by_key.get(key, default)

    def write_values(self, indices: Ints, X: Floats, offset: int) -> None:
        width = len(self.values)
        X[:, offset : offset + width] = np.equal.outer(indices, np.arange(width))

    def describe_column(self) -> str:
        kept = f", the {len(self.values):,} most frequent encoded"
        suffix = kept if len(self.values) < len(self.checksums) else ""
        return f"{self.column} ({len(self.checksums):,} values{suffix})"


def _compute_checksum(value: str) -> int:
    """Return a 56-bit hash of the normalized `value`, which is the same in every process."""
    return int.from_bytes(blake2b(text.normalize_category(value).encode(), digest_size=7).digest())


type Feature = NumericFeature | DateFeature | CategoricalFeature


def count_categories(column: Column, options: ReadOptions) -> Counter[str]:
    """Count the rows of each value of the text `column`, sorted. `Lyon` and `LYON` are one."""
    is_present = ~text.is_missing_text(column.levels, options)
    levels = column.levels.filter(is_present).to_pylist()
    level_counts = np.bincount(column.values, minlength=len(is_present))[is_present].tolist()
    representatives: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for key, level, count in sorted(
        zip(map(text.normalize_category, levels), levels, level_counts, strict=True)
    ):
        counts[representatives.setdefault(key, level)] += count
    return counts


@dataclass(frozen=True)
class IdEncoder:
    """Encodes user or item IDs as their indices in the sorted `vocabulary`. New IDs follow."""

    column: str
    vocabulary: Vocabulary

    def encode_column(self, column: Column) -> Ints:
        """Return the code of each row of the text `column`. An empty cell is an `InputError`."""
        is_empty = text.match_tokens(column.levels, [""])
        column.raise_if_invalid(
            is_empty[column.values], "is not an ID. Fill it, or delete the row."
        )
        codes = np.array(pc.index_in(column.levels, self.vocabulary.levels).fill_null(-1), np.int64)
        codes[codes < 0] = len(self.vocabulary.levels) + np.arange((codes < 0).sum())
        return codes.take(column.values)
