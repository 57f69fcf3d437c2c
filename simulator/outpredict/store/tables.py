"""The tables of a run directory, and their Parquet encoding."""

import io
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

TEXT, INT, LONG, FLOAT, VECTOR = (
    pa.dictionary(pa.int32(), pa.string()),
    pa.int32(),
    pa.int64(),
    pa.float64(),
    pa.list_(pa.float64()),
)

_REPETITION = {"variant": TEXT, "repetition": INT}
_PLAYER = {"match": INT, "seat": INT, "player": TEXT}
_DEAL = {"deal": INT}
_MATCH_SEAT = {**_REPETITION, "format": TEXT, **_PLAYER, "rival": TEXT}
_RESULTS = {
    "points": LONG,
    **dict.fromkeys(("loss", "payoff", "share", "winner_loss", "common_loss"), FLOAT),
}
_WEIGHT_AND_PROFIT = dict.fromkeys(("weight", "revenue", "expected_profit"), FLOAT)
_QUOTE = dict.fromkeys(("quote", "weight", "reserve"), FLOAT)
_PREDICTION = {"point": LONG, "row": LONG, "truth": FLOAT, "prediction": FLOAT, "mean": FLOAT}
_FREQUENCIES = {"stated": FLOAT, "observed": FLOAT}
_STREAM = {"points": LONG, "common_points": LONG, "constant_loss": FLOAT, "clipped": FLOAT}
_COVERAGE = {"units": LONG, "market_units": LONG, "expected_wins": FLOAT, "weight": FLOAT}
_RATIOS = {"log_ratio": FLOAT, "log_ratio_without": FLOAT}

TABLES: dict[str, dict[str, Any]] = {
    "matches": {**_MATCH_SEAT, **_RESULTS, **_DEAL, **_WEIGHT_AND_PROFIT},
    "segments": {**_MATCH_SEAT, "segment": TEXT, **_RESULTS, **_WEIGHT_AND_PROFIT},
    "timeline": {**_MATCH_SEAT, "start": LONG, **_RESULTS, **_WEIGHT_AND_PROFIT},
    "rounds": {**_MATCH_SEAT, "round": INT, **_RESULTS, **_WEIGHT_AND_PROFIT},
    "calibration": {**_REPETITION, "player": TEXT, "bin": INT, "points": LONG, **_FREQUENCIES},
    "points": {**_REPETITION, **_PLAYER, **_PREDICTION, "forecast": VECTOR, **_DEAL, **_QUOTE},
    "members": {**_REPETITION, "segment": TEXT, "point": LONG},
    "scales": {**_REPETITION, "scale": FLOAT, **_STREAM},
    "coverage": {**_REPETITION, "segment": TEXT, "player": TEXT, **_COVERAGE},
    "ratios": {**_REPETITION, "segment": TEXT, "player": TEXT, "rival": TEXT, **_RATIOS},
    "seats": {**_REPETITION, "seat": INT, "rows": LONG, **_DEAL},
    "timings": {**_REPETITION, **_PLAYER, "fit_seconds": FLOAT, "play_seconds": FLOAT, **_DEAL},
    "diagnostics": {**_REPETITION, **_PLAYER, "name": TEXT, "value": FLOAT, **_DEAL},
    "forfeits": {**_REPETITION, "player": TEXT, "reason": TEXT, "traceback": TEXT},
}
PART_TABLES = [table for table in TABLES if table not in ("forfeits", "ratios")]
"""Every part has all of these, empty or not, so that a query over the parts always finds a file.
A comparison's parts also have `ratios`.
"""

MISSING = -1
"""Stands for null in a column of text codes or integers."""

ROW_GROUP_SIZE = 2**17
"""The number of rows after which a row group ends, which bounds the memory to write or read it."""

type Batch = tuple[int, dict[str, Any]]
"""A row count, and the columns of those rows by name: each an array or a scalar."""


class RowBuffer:
    """Collects batches of rows for several tables. Text is held as dictionary codes.

    Args:
        texts: the strings that get the codes 0, 1, and so on.

    Attributes:
        on_full: if set, called to write the rows out whenever `ROW_GROUP_SIZE` have been added.
    """

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.codes = {text: code for code, text in enumerate(texts)}
        self.batches: dict[str, list[Batch]] = defaultdict(list)
        self.row_count = 0
        self.on_full: Callable[[], None] | None = None

    def encode_text(self, text: str) -> int:
        """Return the dictionary code of `text`, assigning the next one if it is new."""
        return self.codes.setdefault(text, len(self.codes))

    def add_rows(self, table: str, size: int, columns: dict[str, Any]) -> None:
        """Add `size` rows to `table`. `columns` are arrays or scalars; the others are null."""
        self.batches[table].append((size, columns))
        self.row_count += size
        if self.on_full and self.row_count >= ROW_GROUP_SIZE:
            self.on_full()
            self.row_count = 0

    def to_parquet(self, table: str) -> bytes:
        """Remove the rows of `table`, and return them as the contents of a Parquet file."""
        if not self.batches.get(table):
            return encode_empty_table(table)
        return encode_parquet(pa.schema(TABLES[table]), self.pop_row_groups(table))

    def pop_row_groups(self, table: str) -> Iterator[pa.Table]:
        """Remove the batches of `table`, and yield them, whole, in groups of `ROW_GROUP_SIZE`."""
        pending = deque(self.batches.pop(table))
        while pending:
            sizes, batches, size = [], [], 0
            while pending and size < ROW_GROUP_SIZE:
                batch_size, columns = pending.popleft()
                sizes.append(batch_size)
                batches.append(columns)
                size += batch_size
            given_names = set().union(*batches)
            yield pa.table(
                {
                    name: self._build_column([c.get(name) for c in batches], sizes, column_type)
                    if name in given_names
                    else pa.nulls(size, column_type)
                    for name, column_type in TABLES[table].items()
                }
            )

    def _build_column(self, chunks: list[Any], sizes: list[int], column_type: Any) -> Any:
        """Return `chunks` of `sizes` rows as `column_type`, with None, NaN and `MISSING` null."""
        if column_type == VECTOR:
            return pa.chunked_array(list(map(to_list_array, chunks, sizes, strict=True)))
        is_float = column_type == FLOAT
        dtype = np.float64 if is_float else np.int64 if column_type == LONG else np.int32
        null = np.nan if is_float else MISSING
        chunks = [null if chunk is None else chunk for chunk in chunks]
        if column_type == TEXT:
            chunks = [self.encode_text(c) if isinstance(c, str) else c for c in chunks]
        values = _concatenate_chunks(chunks, sizes, dtype)
        is_null = np.isnan(values) if is_float else values == MISSING
        array = pa.array(values, mask=is_null if is_null.any() else None)
        if column_type != TEXT:
            return array
        dictionary = pa.array([text.encode(errors="replace") for text in self.codes], pa.string())
        return pa.DictionaryArray.from_arrays(array, dictionary, safe=False)


def _concatenate_chunks(chunks: list[Any], sizes: list[int], dtype: type) -> Any:
    """Return one array of `dtype` from `chunks` of `sizes` rows, each a sequence or a scalar."""
    if {np.ndarray, list, tuple}.isdisjoint(map(type, chunks)):
        return np.repeat(np.array(chunks, dtype), sizes)
    values: np.ndarray = np.empty(sum(sizes), dtype)
    offset = 0
    for size, chunk in zip(sizes, chunks, strict=True):
        values[offset : offset + size] = chunk
        offset += size
    return values


def to_list_array(matrix: Any, size: int) -> pa.Array:
    """Return the `size` rows of `matrix` as lists. A row of NaN is null; None makes all null."""
    if matrix is None:
        return pa.nulls(size, VECTOR)
    is_valid = ~np.isnan(matrix[:, 0])
    offsets = np.append(0, is_valid.cumsum() * matrix.shape[1])
    values = matrix[is_valid].ravel()
    return pa.ListArray.from_arrays(offsets, values, VECTOR, mask=pa.array(~is_valid))


@cache
def get_plain_schema(table: str) -> pa.Schema:
    """Return the schema of `table`, with text as strings and not as dictionaries."""
    return pa.schema({n: pa.string() if t == TEXT else t for n, t in TABLES[table].items()})


@cache
def encode_empty_table(table: str) -> bytes:
    """Return a Parquet file with the columns of `table` and no rows."""
    return encode_parquet(schema := get_plain_schema(table), [schema.empty_table()])


def encode_parquet(schema: pa.Schema, row_groups: Iterable[pa.Table]) -> bytes:
    """Return `row_groups`, which have `schema`, as the contents of a Parquet file."""
    with open_parquet_writer(sink := io.BytesIO(), schema) as writer:
        for rows in row_groups:
            writer.write_table(rows, row_group_size=max(1, len(rows)))
    return sink.getvalue()


def open_parquet_writer(sink: io.BytesIO | Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Return a writer of tables with `schema` to `sink`, with page checksums."""
    types = dict(zip(schema.names, schema.types, strict=True))
    return pq.ParquetWriter(
        sink,
        schema,
        # Floats other than weights hardly repeat or compress, so neither is tried on them.
        use_dictionary=[name for name in types if types[name] in (TEXT, pa.string())] + ["weight"],
        column_encoding=dict.fromkeys({"point", "row"} & types.keys(), "DELTA_BINARY_PACKED"),
        write_batch_size=2**16,
        max_rows_per_page=2**16,
        compression={name: "none" if types[name] == FLOAT else "snappy" for name in types},
        store_schema=False,  # text then reads back as plain strings
        write_statistics=False,
        write_page_checksum=True,
    )
