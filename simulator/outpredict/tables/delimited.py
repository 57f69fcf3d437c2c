"""Read CSV and TSV files. Arrow parses the cells; `csv` finds the header and numbers the lines."""

import csv
import io
import lzma
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from outpredict.core.errors import InputError
from outpredict.tables.readers import (
    MAX_PREAMBLE_LINES,
    Batches,
    TableReader,
    contains_name,
    find_header,
    translate_read_errors,
)
from outpredict.tables.settings import PATH_KEY, ReadOptions

WHITESPACE_SEPARATOR = "  "
"""The separator value that denotes any run of spaces and tabs."""


class DelimitedReader(TableReader):
    """A text file, optionally compressed, whose header row names a column in `anchors`.

    Attributes:
        separator: the given or inferred cell delimiter.
        first_data_line: the 0-based index of the line at which the rows begin.
    """

    def __init__(self, path: Path, options: ReadOptions, anchors: Sequence[str]) -> None:
        self.path, self.name, self.options = path, path.name, options
        with self._open_lines() as lines:
            head = list(islice(lines, options.skip, options.skip + MAX_PREAMBLE_LINES))
            if options.skip and not head:
                message = f"`skip` is {options.skip}, which skips all the lines of {self.name}."
                raise InputError(message, ("data", "skip"))
            if head and "\0" in head[0]:
                raise self._build_encoding_error(options.skip + 1)
            parses = {
                sep: [next(self._make_csv_reader(head[i:], sep)) for i in range(len(head))]
                for sep in _list_separators(head, options.separator)
            }
            self.separator = max(
                parses, key=lambda sep: _score_separator(parses[sep], sep, anchors, options.header)
            )
            start, self.header, has_header = find_header(
                parses[self.separator], anchors, self.name, options
            )
            reader = self._make_csv_reader(head[start:], self.separator)
            self.preamble_line_count = options.skip + start
            if has_header:
                next(reader)  # a quoted column name can span several lines
            self.first_data_line = self.preamble_line_count + reader.line_num
            rows = [row for row in islice(reader, MAX_PREAMBLE_LINES // 2) if "".join(row).strip()]
        # If every row has one cell more than the header, either the last or the first is nameless.
        if has_header and {len(row) for row in rows} == {len(self.header) + 1}:
            if not any(row[-1].strip() for row in rows):
                self.header = [*self.header, ""]
            # R writes row names without a column name. An unquoted comma may be a decimal comma.
            elif len({row[0] for row in rows}) == len(rows) and (
                self.separator != "," or head[start][0] == '"'
            ):
                self.header = ["", *self.header]

    def iter_batches(self, columns: Sequence[int], numeric: Collection[int] = ()) -> Batches:
        if len(self.separator) > 1:  # Arrow accepts only single-character delimiters
            records = (cells for _, cells in self._iter_records())
            while rows := list(islice(records, 2**14)):
                yield [pa.array([row[j] or None for row in rows], pa.string()) for j in columns]
            return
        types = {
            str(j): pa.float64() if j in numeric else pa.string() for j in range(len(self.header))
        }
        has_multiline_cell, batch_count = False, 0
        with translate_read_errors(self.path), _open_decompressed(self.path) as file:
            try:
                for batch in arrow_csv.open_csv(
                    file,
                    arrow_csv.ReadOptions(
                        column_names=[*types],
                        skip_rows=self.first_data_line,
                        encoding=self.options.encoding,
                        block_size=max(2**20, 2**12 * len(types)),
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self.separator,
                        quote_char=False if self.options.quoted is False else '"',
                        newlines_in_values=True,
                        invalid_row_handler=self._skip_if_blank,
                    ),
                    arrow_csv.ConvertOptions(
                        column_types=types, null_values=[""], strings_can_be_null=True
                    ),
                ):
                    has_multiline_cell |= any(map(_has_line_break, batch.columns))
                    yield [batch.column(column) for column in columns]
                    batch_count += 1
            except pa.ArrowInvalid, UnicodeError:
                if numeric:  # one of these columns has text: resume at the same batch, as strings
                    yield from islice(self.iter_batches(columns), batch_count, None)
                elif self._validate_records():  # Arrow also fails on a file without rows
                    raise
        if has_multiline_cell:  # Arrow merges the rows between two stray quotes into one cell
            self._validate_records()

    def describe_row(self, row: int) -> str:
        default = self.first_data_line + row + 1, None
        return f"line {next(islice(self._iter_records(strict=False), row, None), default)[0]}"

    def _skip_if_blank(self, row: Any) -> str:
        """Tell Arrow what to do with a `row` that has the wrong number of cells."""
        return "error" if row.text.replace(self.separator, "").strip() else "skip"

    def _make_csv_reader(self, lines: Iterable[str], separator: str, strict: bool = False) -> Any:
        """Return a `csv.reader` of `lines`. With `strict` it splits as Arrow does."""
        delimiter = separator
        if separator == WHITESPACE_SEPARATOR:
            lines, delimiter = (line.replace("\t", " ").strip() + "\n" for line in lines), " "
        elif len(separator) > 1:
            lines, delimiter = (line.replace(separator, "\x1f") for line in lines), "\x1f"
        return csv.reader(
            lines,
            delimiter=delimiter,
            quoting=csv.QUOTE_NONE if self.options.quoted is False else csv.QUOTE_MINIMAL,
            skipinitialspace=len(separator) > 1 or not (strict or separator == " "),
            strict=strict,
        )

    def _validate_records(self) -> int:
        """Return the row count, or raise an `InputError` that names the first malformed line."""
        return sum(1 for _ in self._iter_records())

    def _iter_records(self, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Yield the 1-based first line and the cells of each row. Raise at a malformed line."""
        width, line, separator = len(self.header), self.first_data_line + 1, self.separator
        with self._open_lines() as lines:
            reader = self._make_csv_reader(islice(lines, line - 1, None), separator, strict)
            try:
                for cells in reader:
                    last_line, text = self.first_data_line + reader.line_num, separator.join(cells)
                    if (
                        last_line > line
                        and width > 1
                        and not self.options.quoted
                        and all(p.count(separator) == width - 1 for p in text.splitlines() if p)
                    ):
                        raise InputError(
                            f"{self.name}, line {line} opens a quote that line {last_line} closes, "
                            "but each of those lines looks like a row. Set `quoted: false` if they "
                            "are rows, or `quoted: true` if they are one cell.",
                            PATH_KEY,
                        )
                    if len(cells) == width:
                        yield line, cells
                    elif "".join(cells).strip():
                        raise InputError(
                            f"{self.name}, line {line} has {len(cells)} cell(s), but the header "
                            f"has {width}: {text[:60]!r}. Delete the line if it is not a row, and "
                            "quote cells that contain the separator. If the header lacks a name, "
                            "add one; if it is the wrong line, set `skip` or `separator`.",
                            PATH_KEY,
                        )
                    line = last_line + 1
            except csv.Error:
                raise InputError(
                    f"{self.name}, line {line} has a quote that doesn't close at the end of its "
                    "cell. Close it, or set `quoted: false` if quotes are plain text in this file.",
                    PATH_KEY,
                ) from None

    @contextmanager
    def _open_lines(self) -> Iterator[Iterator[str]]:
        """Open the file as text, and report a decoding error with its line number."""
        csv.field_size_limit(max(csv.field_size_limit(), 2**30))
        encoding = "utf-8-sig" if self.options.encoding == "utf-8" else self.options.encoding
        with (
            translate_read_errors(self.path, csv.Error),
            io.TextIOWrapper(_open_decompressed(self.path), encoding, newline="") as lines,
        ):
            try:
                yield lines
            except UnicodeError:
                with _open_decompressed(self.path) as file:
                    valid_prefix = file.read().decode(encoding, "replace").partition("\ufffd")[0]
                raise self._build_encoding_error(valid_prefix.count("\n") + 1) from None

    def _build_encoding_error(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line} is not {self.options.encoding} text. Set `encoding` to the "
            "file's: Excel on Windows saves CSV as cp1252 and Unicode text as utf-16. If it is a "
            "workbook or a Parquet file, end its name with .xlsx or .parquet.",
            ("data", "encoding"),
        )


def _list_separators(head: list[str], separator: str | None) -> list[str]:
    """Return the separators to try on the lines `head`: the given `separator`, or the usual ones.

    A space denotes a run of whitespace, unless it was given and yields rows of equal length.
    """
    text = "".join(head)
    if separator is None:
        return [",", *(sep for sep in (";", "\t", "|", "::") if sep in text), WHITESPACE_SEPARATOR]
    rows = [row for row in csv.reader(head, delimiter=" ") if row]
    is_regular = len(set(map(len, rows))) == 1 and all(rows[0]) and "\t" not in text
    return [WHITESPACE_SEPARATOR if separator == " " and not is_regular else separator]


def _score_separator(
    rows: list[list[str]], separator: str, anchors: Sequence[str], header: list[str] | None
) -> tuple[int, ...]:
    """Return a sort key for `separator`: `rows` should contain a header, and then many columns.

    Whitespace ranks below the other separators, since it also splits the words of a title line.
    """
    headers = [r for r in rows if (len(r) == len(header) if header else contains_name(r, anchors))]
    width = max(map(len, headers or rows), default=0)
    is_explicit = separator != WHITESPACE_SEPARATOR
    return bool(headers) and width > 1, width > 1 and is_explicit, bool(headers), width


def _has_line_break(cells: pa.Array) -> bool:
    """Search the character buffer of `cells`, which is faster than searching each cell."""
    data = cells.buffers()[2].to_pybytes() if cells.type == pa.string() else b""
    return b"\n" in data or b"\r" in data


def _open_decompressed(path: Path) -> Any:
    """Open `path` for binary reading, decompressed according to its suffix."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(names) != 1:
                message = f"{path.name} contains {len(names)} files, not 1. Extract the table."
                raise InputError(message, PATH_KEY)
            return archive.open(names[0])
    if suffix == ".xz":
        return lzma.open(path)
    return pa.input_stream(path, {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(suffix))
