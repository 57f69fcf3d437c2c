"""Open a table and access its columns by name: the entry point for reading a user's table."""

from collections.abc import Collection, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from outpredict.core.errors import InputError, Key, suggest
from outpredict.core.points import Ints
from outpredict.tables import text
from outpredict.tables.columns import Column, read_columns, to_trimmed_text, to_typed_values
from outpredict.tables.delimited import DelimitedReader
from outpredict.tables.names import format_names, normalize_name
from outpredict.tables.parsing import parse_column
from outpredict.tables.readers import (
    FrameReader,
    ParquetReader,
    TableReader,
    WorkbookReader,
    read_parquet_directory,
)
from outpredict.tables.settings import PATH_KEY, ReadOptions, is_frame


def open_reader(origin: Any, options: ReadOptions, anchors: Sequence[str]) -> TableReader:
    """Return the reader for `origin`, whose header is the row that names one of `anchors`."""
    if isinstance(origin, TableReader):
        return origin
    if is_frame(origin):
        return FrameReader(origin, options)
    path = Path(origin)
    if path.is_dir():
        return FrameReader(read_parquet_directory(path), options, path.name)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give the path of the table's file.", PATH_KEY)
    if path.suffix.lower() in (".parquet", ".pq"):
        return ParquetReader(path)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return WorkbookReader(path, options, anchors)
    return DelimitedReader(path, options, anchors)


class ColumnStore:
    """The columns of one table. Call `find_index` for each name, then `load_columns` once.

    Args:
        origin: a path, a DataFrame or a `TableReader`.
        options: the file format. The attribute `options` adds the inferred number separators.
        anchors: one or more column names that identify the header row.

    Attributes:
        raw: the loaded columns by index, before `parse_column`.
        indices_by_name: the indices of the columns, by normalized name.
        separator_examples: for each column whose separators were inferred, one parsed example.
    """

    def __init__(
        self, origin: Any, options: ReadOptions, anchors: str | Sequence[str] = ()
    ) -> None:
        anchors = list(filter(None, [anchors] if isinstance(anchors, str) else anchors))
        self.reader, self.options = open_reader(origin, options, anchors), options
        first_batch = next(self.reader.iter_batches(range(len(self.reader.header))), [])
        self._head = [array[:5000] for array in first_batch]
        self.separator_examples: dict[str, str] = {}
        if "decimal" not in options.model_fields_set and options.thousands is None:
            self._infer_separators()
            if self.options.decimal == ",":  # readers format typed cells with this separator
                self.reader = open_reader(origin, self.options, anchors)
        self.indices_by_name: dict[str, list[int]] = {}
        for index, name in enumerate(self.reader.header):
            self.indices_by_name.setdefault(normalize_name(name), []).append(index)
        self.raw: dict[int, Column] = {}
        self._parsed: dict[int, Column] = {}
        self.text_indices: Collection[int] = ()

    def find_all_indices(self, name: str, key: Key) -> list[int]:
        """Return the indices of the columns called `name`, or raise for the setting `key`."""
        if name not in self:
            hint = suggest(name, filter(None, map(str.strip, self.reader.header)))
            if isinstance(self.reader, DelimitedReader) and not hint.endswith("?"):
                hint += " If those are not its columns, set `separator` or `header`."
            raise InputError(f"{self.reader.name} has no column {name!r}. {hint}", key)
        return self.indices_by_name[normalize_name(name)]

    def find_index(self, name: str, key: Key = ()) -> int:
        """Return the index of the only column called `name`, or raise for the setting `key`."""
        first, *others = self.find_all_indices(name, key)
        if others:
            raise InputError(
                f"columns {first + 1} and {others[0] + 1} of {self.reader.name} are both named "
                f"{name.strip()!r}. Rename one, or `exclude` the name.",
                key,
            )
        return first

    def _infer_separators(self) -> None:
        """Apply the separators of an unambiguous column (`2816,23`) to ambiguous ones (`1.234`)."""
        is_text = [array.type in (pa.string(), pa.large_string()) for array in self._head]
        if not any(
            text.match_pattern(array, r"\d[,'’\pZ]\d").any()
            for index, array in enumerate(self._head)
            if is_text[index] and not self.has_numeric_head(index)
        ):
            return
        levels_by_name = {
            name.strip(): to_trimmed_text(array).unique()
            for name, array in compress(zip(self.reader.header, self._head, strict=False), is_text)
        }
        decimals, parses_by_name = set(), {}
        for name, levels in levels_by_name.items():
            cells, is_amount = text.strip_unit(
                levels, ~text.is_missing_number(levels, self.options)
            )
            cells = cells.filter(text.match_pattern(cells, text.DIGITS_PATTERN))
            is_numeric = 2 * len(cells) >= len(levels) and is_amount.any()
            if is_numeric and (parses := text.find_number_parses(cells)):
                decimals |= {decimal for decimal, _ in parses if len(parses) == 1}
                parses_by_name[name] = cells, parses
        if decimals == {","} or (decimals == {"."} and isinstance(self.reader, DelimitedReader)):
            decimal, thousands = (",", ".") if "," in decimals else (".", ",")
            self.options = self.options.copy_read_options(decimal=decimal, thousands=thousands)
        for name, (cells, parses) in parses_by_name.items():
            # Prefer the parse with the table's decimal separator, and record one cell it changes.
            numbers = parses[max(parses, key=lambda pair: pair[0] == self.options.decimal)]
            for index in np.flatnonzero(numbers != text.parse_numbers(cells))[:1]:
                self.separator_examples[name] = f"{cells[index]} is {numbers[index]:.15g}"

    def describe_reading(self, indices: Collection[int]) -> list[str]:
        """Return notes on skipped lines, and on the number formats of the columns `indices`."""
        names = {self.reader.header[index].strip() for index in indices}
        examples = [f"{n} ({parse})" for n, parse in self.separator_examples.items() if n in names]
        line_count = self.reader.preamble_line_count
        notes = [f"inferred number format: {format_names(examples)}"] if examples else []
        return notes + ([f"skipped: {line_count:,} line(s) above the header"] if line_count else [])

    def has_numeric_head(self, index: int) -> bool:
        """Return whether the first rows of column `index` are plain numbers."""
        values = to_typed_values(self._head[index], self.options) if self._head else None
        return values is not None and values.dtype.kind == "f" and not np.isnan(values).all()

    def has_fractions(self, index: int) -> bool:
        """Return whether the first rows of column `index` have a decimal separator or exponent."""
        cells = to_trimmed_text(self._head[index])
        return bool(text.match_pattern(cells, f"[{self.options.decimal}e]").any())

    def load_columns(self, indices: Collection[int], text_indices: Collection[int] = ()) -> None:
        """Read the columns `indices` into `raw`. `text_indices` are never parsed as numbers."""
        candidates = [i for i in indices if i not in text_indices and self.options.decimal == "."]
        numeric = set(filter(self.has_numeric_head, candidates))
        self.raw = read_columns(self.reader, sorted(indices), text_indices, self.options, numeric)
        self.text_indices = text_indices
        pa.default_memory_pool().release_unused()

    def filter_rows(self, rows: Ints) -> None:
        """Keep only `rows` in every column. Messages still refer to the lines of the file."""
        for column in self.raw.values():
            self.set_column(column.take_rows(rows))

    def get_parsed(self, index: int) -> Column:
        """Return column `index` as the numbers, dates or text that it holds. It is parsed once."""
        if index not in self._parsed and index not in self.text_indices:
            self._parsed[index] = parse_column(self.raw[index], self.options)
        return self.get_cached(index)

    def get_cached(self, index: int) -> Column:
        """Return column `index` in parsed form if `get_parsed` has parsed it, and else raw."""
        return self._parsed.get(index, self.raw[index])

    def set_column(self, column: Column) -> None:
        """Replace the loaded column that has the same index as `column`."""
        self.raw[column.index] = column
        self._parsed.pop(column.index, None)

    def pop_column(self, name: str) -> Column:
        """Remove the column `name`, so that its memory can be freed; return its cached form."""
        column = self.raw.pop(self.find_index(name))
        return self._parsed.pop(column.index, column)

    def __contains__(self, name: str) -> bool:
        return normalize_name(name) in self.indices_by_name

    def __getitem__(self, name: str) -> Column:
        return self.raw[self.find_index(name)]

    def __len__(self) -> int:
        """Return the number of loaded rows."""
        return len(next(iter(self.raw.values())).values)
