"""Open a DataFrame, Parquet or a workbook as a header and batches of Arrow arrays."""

import lzma
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import pyarrow.dataset as arrow_dataset
lazy import pyarrow.parquet as parquet
lazy import python_calamine

from outpredict.core.errors import InputError, suggest
from outpredict.tables.names import normalize_name
from outpredict.tables.settings import PATH_KEY, ReadOptions, collect_frame

MAX_PREAMBLE_LINES = 100
"""The number of lines that are searched for the header, after those that `skip` skips."""

type Batches = Iterator[list[pa.Array]]


class TableReader(ABC):
    """The unparsed cells of a table.

    Attributes:
        name: the table's name in messages.
        header: the column names.
        preamble_line_count: the number of lines above the header.
        categorical_indices: the columns whose stored type is categorical.
    """

    name: str
    header: list[str]
    preamble_line_count: int = 0
    categorical_indices: Sequence[int] = ()

    @abstractmethod
    def iter_batches(self, columns: Sequence[int], numeric: Collection[int] = ()) -> Batches:
        """Yield an array for each of `columns` per batch. `numeric` columns are likely numbers."""

    def read_series(self, column: int, empty: bool = False) -> Any:
        """Return `column` as a Series, without rows if `empty`; `None` if the format is untyped."""
        return None

    def describe_row(self, row: int) -> str:
        """Return the location, for a message, of the 0-based data row `row`."""
        return f"row {row} (counting from 0)"


class FrameReader(TableReader):
    """A pandas, Polars or Arrow table. A named pandas index is read as a column."""

    def __init__(self, frame: Any, options: ReadOptions, name: str = "the DataFrame") -> None:
        self.name, self._series = name, list[pd.Series]()
        if isinstance(frame, pd.DataFrame):
            if levels := [key for key in frame.index.names if key and key not in frame.columns]:
                frame = frame.reset_index(levels)
            elif frame.index.dtype.type in (np.datetime64, pd.Timestamp, pd.Period):
                # A nameless column is never a feature, but it can be the time.
                frame = frame.assign(**{"": frame.index})
            self._series = [series for _, series in frame.items()]
            arrays = [_convert_series(series, options) for series in self._series]
            frame = pa.table(arrays, [str(label) for label in frame.columns])
        self.table = pa.table(collect_frame(frame))
        self.header = self.table.column_names
        self.categorical_indices = _find_categorical_indices(self.table.schema)

    def iter_batches(self, columns: Sequence[int], numeric: Collection[int] = ()) -> Batches:
        return (batch.columns for batch in self.table.select(columns).to_batches(2**16))

    def read_series(self, column: int, empty: bool = False) -> Any:
        if self._series:
            return self._series[column].iloc[:0] if empty else self._series[column]
        return _to_series(self.table.select([column])[: 0 if empty else None])


def _to_series(table: pa.Table) -> Any:
    """Return the only column of `table` as a pandas Series."""
    return table.to_pandas().reset_index().iloc[:, -1]  # pandas may restore the column as an index


def _convert_series(series: Any, options: ReadOptions) -> pa.Array:
    """Convert `series` to Arrow, as text if Arrow has no type for its values."""
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype != object:
        with suppress(pa.ArrowException, TypeError):  # sparse, complex, or mixed categories
            return pa.array(series)
    return to_text_array(series.astype(object).where(series.notna(), ""), options)


def _find_categorical_indices(schema: pa.Schema) -> list[int]:
    """Return the columns of `schema` that are dictionaries, or that pandas saved as categorical."""
    metadata = (schema.pandas_metadata or {}).get("columns", [])
    names = [column["name"] for column in metadata if column["pandas_type"] == "categorical"]
    return [j for j, f in enumerate(schema) if pa.types.is_dictionary(f.type) or f.name in names]


class ParquetReader(TableReader):
    """One Parquet file, read in batches."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        with translate_read_errors(path):
            self.schema = parquet.read_schema(path)
        self.header = self.schema.names
        self.categorical_indices = _find_categorical_indices(self.schema)

    def iter_batches(self, columns: Sequence[int], numeric: Collection[int] = ()) -> Batches:
        names = [self.header[column] for column in columns]
        with (
            translate_read_errors(self.path),
            parquet.ParquetFile(self.path, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(columns=names):
                yield [batch.column(batch.schema.names.index(name)) for name in names]

    def read_series(self, column: int, empty: bool = False) -> Any:
        name = self.header[column]
        with translate_read_errors(self.path), parquet.ParquetFile(self.path) as file:
            table = self.schema.empty_table() if empty else file.read([name])
        return _to_series(table.select([name]))


def read_parquet_directory(directory: Path) -> pa.Table:
    """Read the Parquet files under `directory`, with a column for each `key=value` partition."""
    with translate_read_errors(directory):
        files = arrow_dataset.dataset(directory, schema=pa.schema([])).files
        if not files:
            raise InputError(f"directory {directory} has no Parquet files.", PATH_KEY)
        # Numeric order keeps week=2 before week=10, so that a partition by period stays sorted.
        files.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file))
        dataset = arrow_dataset.dataset(
            files, partitioning="hive", partition_base_dir=directory.as_posix()
        )
        return dataset.to_table()


class WorkbookReader(TableReader):
    """The sheet `options.sheet` of a workbook, or else the sheet with a column in `anchors`."""

    def __init__(self, path: Path, options: ReadOptions, anchors: Sequence[str]) -> None:
        with (
            translate_read_errors(path, python_calamine.CalamineError),
            python_calamine.CalamineWorkbook.from_path(path) as workbook,
        ):
            titles = [t for t in workbook.sheet_names if contains_name([t], [options.sheet or t])]
            if not titles:
                hint = suggest(options.sheet, workbook.sheet_names)
                message = f"{path.name} has no sheet {options.sheet!r}. {hint}"
                raise InputError(message, ("data", "sheet"))
            is_ods = path.suffix.lower() == ".ods"  # calamine can't load its merged cells
            sheets = {
                t: workbook.get_sheet_by_name(t, load_merged_cells=not is_ods) for t in titles
            }
            cells = {title: sheets[title].to_python(skip_empty_area=False) for title in titles}
        head_slice = slice(options.skip, options.skip + MAX_PREAMBLE_LINES)
        heads = {
            title: [to_text_array(row, options).to_pylist() for row in rows[head_slice]]
            for title, rows in cells.items()
        }
        matches = [t for t in titles if any(contains_name(row, anchors) for row in heads[t])]
        if len(matches) > 1:
            raise InputError(
                f"the sheets {', '.join(map(repr, matches))} of {path.name} all have a column "
                f"{' or '.join(map(repr, anchors))}. Choose one with `sheet`.",
                PATH_KEY,
            )
        title = matches[0] if matches else max(titles, key=lambda title: len(cells[title]))
        self.name, self.options, rows = f"{path.name}, sheet {title!r}", options, cells[title]
        start, self.header, has_header = find_header(heads[title], anchors, self.name, options)
        self.preamble_line_count = options.skip + start
        self.first_data_row = self.preamble_line_count + has_header
        # A cell that is merged over several data rows gives its value to each of them.
        for (top, column), (bottom, _) in sheets[title].merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1] if top >= self.first_data_row else ():
                row[column : column + 1] = rows[top][column : column + 1]
        self.rows = rows[self.first_data_row :]

    def iter_batches(self, columns: Sequence[int], numeric: Collection[int] = ()) -> Batches:
        yield [to_text_array((row[j] for row in self.rows), self.options) for j in columns]

    def describe_row(self, row: int) -> str:
        return f"row {self.first_data_row + row + 1}"


def to_text_array(cells: Iterable[object], options: ReadOptions) -> pa.Array:
    """Format `cells` of any types as a text file would, so that 7, 7.0 and "7" are one value."""

    def format_cell(cell: object) -> str | bytes:
        if isinstance(cell, time):
            cell = datetime.combine(date.min, cell, None) - datetime.min
        if isinstance(cell, timedelta):
            cell = cell.total_seconds()
        if isinstance(cell, float | Decimal):
            return str(cell).removesuffix(".0").replace(".", options.decimal)
        return str(cell).encode(errors="replace")

    return pa.array(list(map(format_cell, cells)), pa.large_string())


@contextmanager
def translate_read_errors(path: Path, *error_types: type[Exception]) -> Iterator[None]:
    """Convert I/O errors, and `error_types`, to an `InputError` that names `path`."""
    try:
        yield
    except (
        *(OSError, EOFError, pa.ArrowException, BadZipFile, lzma.LZMAError, zlib.error),
        *error_types,
    ) as error:
        kind = "directory of Parquet files" if path.is_dir() else f"{path.suffix or 'text'} file"
        raise InputError(
            f"{path.name} can't be read as a {kind}: {str(error)[:200].rstrip('.')}. "
            "Save or export it again.",
            PATH_KEY,
        ) from error


def contains_name(row: Sequence[str], names: Iterable[str]) -> bool:
    """Return whether a cell of `row` equals one of `names`, after `normalize_name`."""
    line = normalize_name(" ".join(row))  # one substring test rejects most rows
    return any(n in line and n in map(normalize_name, row) for n in map(normalize_name, names))


def find_header(
    rows: Sequence[list[str]], anchors: Sequence[str], table_name: str, options: ReadOptions
) -> tuple[int, list[str], bool]:
    """Find the first of `rows` that names a column in `anchors`, or else the fullest row.

    Returns:
        The index of the table's first row, the column names, and whether that row holds the names.
        It doesn't if they come from `options.header`.
    """
    cell_counts = [sum(map(bool, map(str.strip, row))) for row in rows]
    if not any(cell_counts):
        raise InputError(f"{table_name} is empty: it has no header and no rows.", PATH_KEY)
    if options.header:
        start = next(index for index, count in enumerate(cell_counts) if count)
        if all(contains_name(options.header, [cell]) for cell in rows[start]):
            return start, rows[start], True
        if len(rows[start]) != len(options.header):
            raise InputError(
                f"`header` has {len(options.header)} name(s), but the first row of {table_name} "
                f"has {len(rows[start])} cell(s).",
                ("data", "header"),
            )
        return start, options.header, False
    # A title line can equal the column name, but it is the only cell in its row.
    start = min(
        (index for index, row in enumerate(rows) if contains_name(row, anchors)),
        key=lambda index: cell_counts[index] == 1,
        default=cell_counts.index(max(cell_counts)),
    )
    if _is_data_row(rows[start], rows[start + 1 :]):
        raise InputError(
            f"{table_name} seems to have no header: {', '.join(rows[start])[:60]!r} looks like the "
            f"rows below it. Name its {len(rows[start])} columns in order, as in `header: [a, b]`. "
            f"If that row is a header, also set `skip: {options.skip + start + 1}`.",
            ("data", "header"),
        )
    return start, rows[start], True


def _is_data_row(row: list[str], later_rows: Sequence[list[str]]) -> bool:
    """Return whether `row` has numbers where `later_rows` do, or else repeats their values."""
    later_rows = [other for other in later_rows if len(other) == len(row) and other != row]
    numbers = [cell.strip() for cell in row if _is_number(cell)]
    are_indices = numbers in ([str(n + start) for n in range(len(numbers))] for start in (0, 1))
    are_years = all(re.fullmatch(r"(19|20)\d\d", number) for number in numbers)
    if not later_rows or (numbers and (are_indices or are_years)):
        return False
    if any(map(_is_number, later_rows[0])):
        return all(_is_number(a) for a, b in zip(row, later_rows[0], strict=True) if _is_number(b))
    return all(any(cell == other[j] for other in later_rows) for j, cell in enumerate(row))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", cell.strip()))
