"""Load the columns of a table as arrays of numbers, dates or dictionary-encoded text."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outpredict.core.errors import InputError
from outpredict.core.limits import afford
from outpredict.core.points import Ints, Mask
from outpredict.tables import text
from outpredict.tables.readers import TableReader
from outpredict.tables.settings import PATH_KEY, ReadOptions


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes:
        reader: the table.
        index: the column's position in `reader.header`.
        values: float64 numbers, datetime64 dates, or for text each row's index into `levels`.
        levels: the distinct strings of a text column; `None` for numbers and dates.
        rows: each value's row in `reader`, or `None` if no row was dropped.
        date_format: the format with which dates were parsed.
        is_float32: whether the table stores the numbers in single precision.
        is_rewritten: whether `levels` override the table's cells, with "" for every missing value.
    """

    reader: TableReader
    index: int
    values: NDArray[Any]
    levels: pa.Array = None
    rows: Ints | None = None
    date_format: str = ""
    is_float32: bool = False
    is_rewritten: bool = False

    @property
    def name(self) -> str:
        """The trimmed header cell, or `column N` if that is empty."""
        return self.reader.header[self.index].strip() or f"column {self.index + 1}"

    @property
    def has_dates(self) -> bool:
        return self.values.dtype.kind == "M"

    def get_source_rows(self, rows: Any) -> Any:
        """Convert `rows`, indices into `values`, to rows of `reader`."""
        return rows if self.rows is None else self.rows[rows]

    def take_rows(self, rows: Ints) -> Self:
        """Return the column restricted to `rows`, without the levels that no longer occur."""
        values, levels = self.values[rows], self.levels
        if levels is not None:
            is_used = np.bincount(values, minlength=len(levels)) > 0
            values, levels = (is_used.cumsum(dtype=np.int32) - 1)[values], levels.filter(is_used)
        return replace(self, values=values, levels=levels, rows=self.get_source_rows(rows))

    def is_missing(self, options: ReadOptions) -> Mask:
        """Return which rows have no value."""
        if self.levels is None:
            return np.asarray(np.isnan(self.values))
        return text.is_missing_text(self.levels, options).take(self.values)

    def is_majority(self, flags: Mask, is_present: Mask, share: float = 0.5) -> bool:
        """Return whether `flags` covers over `share` of the `is_present` levels, or of their rows.

        Both masks have an entry for each of `levels`.
        """
        counts = np.bincount(self.values, minlength=len(is_present))[is_present]
        flags = flags[is_present]
        return bool(flags.sum() > share * len(flags) or counts[flags].sum() > share * counts.sum())

    def format_cell(self, row: int) -> str:
        """Return the value in `row` as text; the empty string if it is NaN or NaT."""
        value = self.values[row]
        return format_value(value) if self.levels is None else self.levels[value].as_py()

    def describe_rows(self, rows: Iterable[int]) -> str:
        """Return the locations of `rows` for a message, such as `line 4 and line 17`."""
        source_rows = sorted({int(self.get_source_rows(row)) for row in rows})
        if len(source_rows) > 3:
            first, last = map(self.reader.describe_row, (source_rows[0], source_rows[-1]))
            return f"{len(source_rows):,} rows from {first} to {last}"
        return " and ".join(map(self.reader.describe_row, source_rows))

    def raise_if_invalid(self, is_invalid: Mask, problem: str) -> None:
        """Raise an `InputError` with the location and value of the first `is_invalid` row, if any.

        The message ends with `problem`, a predicate such as "is not a number."
        """
        if is_invalid.any():
            row, other_count = int(is_invalid.argmax()), int(is_invalid.sum()) - 1
            cell = self.format_cell(row)[:60]
            others = f" (and {other_count:,} more)" if other_count else ""
            raise InputError(
                f"{self.reader.name}, {self.describe_rows([row])}, column {self.name!r}: "
                f"{repr(cell) if cell else 'an empty cell'}{others} {problem}",
                PATH_KEY,
            )


def format_value(value: np.generic) -> str:
    """Format the number or date `value` briefly; the empty string for NaN and NaT."""
    is_date = isinstance(value, np.datetime64)
    formatted = str(np.datetime_as_string(value, "auto")) if is_date else f"{value:.12g}"  # type: ignore[call-overload]
    return formatted if value == value else ""


def read_columns(
    reader: TableReader,
    indices: Sequence[int],
    text_indices: Collection[int],
    options: ReadOptions,
    numeric_indices: Collection[int] = (),
) -> dict[int, Column]:
    """Read the columns `indices` in batches, so that numbers are never all in memory as text.

    Args:
        reader: the table.
        indices: the columns to read.
        text_indices: the columns to keep as text, even if their cells are numbers.
        options: the number format and the missing-value tokens.
        numeric_indices: the columns that `reader` should first try to read as numbers.
    """
    # A bytearray grows without a copy; concatenating batches would double the peak memory.
    buffers = {index: bytearray() for index in indices if index not in text_indices}
    text_chunks: dict[int, list[pa.Array]] = {index: [] for index in indices}
    dtypes, reread_indices, cell_count = {}, set(), 0
    for batch in reader.iter_batches(indices, numeric_indices):
        for index, array in zip(indices, batch, strict=True):
            if index in buffers and (values := to_typed_values(array, options)) is not None:
                buffers[index] += np.ascontiguousarray(values).view(np.uint8).data
                dtypes[index] = values.dtype, array.type == pa.float32()
            elif buffers.pop(index, None) or index in reread_indices:
                # Text follows batches of numbers, whose original text must be read again.
                reread_indices.add(index)
            else:
                text_chunks[index].append(to_trimmed_text(array).dictionary_encode())
        cell_count += len(batch[0]) * len(indices)
        afford(cell_count, f"The first rows of {reader.name} alone", PATH_KEY)
    if not cell_count:
        raise InputError(f"{reader.name} has a header, but no rows below it.", PATH_KEY)
    reread = sorted(reread_indices)
    columns = read_columns(reader, reread, reread, options) if reread else {}
    for index in set(indices) - reread_indices:
        if index in buffers:
            values = np.frombuffer(buffers[index], dtypes[index][0])
            columns[index] = Column(reader, index, values, is_float32=dtypes[index][1])
        else:
            encoded = pa.chunked_array(text_chunks.pop(index)).combine_chunks()
            columns[index] = Column(reader, index, encoded.indices.to_numpy(), encoded.dictionary)
    return columns


def to_typed_values(array: pa.Array, options: ReadOptions) -> NDArray[Any] | None:
    """Convert `array` to float64 or datetime64, or return `None` if any cell needs inference."""
    arrow_type = array.type
    if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
        return np.asarray(array.cast(pa.timestamp("us"), safe=False))
    if pa.types.is_duration(arrow_type):
        return np.asarray(np.divide(array, np.timedelta64(1, "s")))
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        return np.asarray(array.cast(pa.float64(), safe=False))
    if pa.types.is_dictionary(arrow_type) or pa.types.is_boolean(arrow_type):
        return None
    if options.decimal == "." or pa.types.is_decimal(arrow_type):
        with suppress(pa.ArrowException):
            array[:64].cast(pa.float64())  # a failing cast is slow, so try a prefix first
            return np.asarray(array.cast(pa.float64()))
    cells = to_trimmed_text(array)
    # A prefix usually proves that a column is text, without parsing all of it.
    for prefix in (cells[:64], cells):
        values = text.parse_numbers(prefix, options.decimal, options.thousands)
        if not text.is_missing_number(prefix.filter(np.isnan(values)), options).all():
            return None
    return values


def to_trimmed_text(array: pa.Array) -> pa.Array:
    """Convert `array` to strings without surrounding whitespace; null becomes the empty string."""
    try:
        cells = array.cast(pa.large_string())
    except pa.ArrowException:  # lists, structs or invalid UTF-8
        strings = ["" if value is None else str(value) for value in array.to_pylist()]
        cells = pa.array(strings, pa.large_string())
    return pc.utf8_trim(cells.fill_null(""), text.WHITESPACE)
