"""Reading a run directory."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from outpredict.core.errors import InputError
from outpredict.scenario.options import format_flag
from outpredict.store.manifest import FORMAT, Manifest, list_part_tables, migrate_manifest
from outpredict.store.tables import TABLES, TEXT, get_plain_schema

MANIFEST, PARTS, FORFEITS = "run.json", "parts", "forfeits"
INCOMPLETE = ".incomplete"
"""Marks a directory whose writer cannot resume, until that writer has finished."""

READER_THREAD_COUNT = 2


class CorruptRunError(InputError):
    """A file of a run directory cannot be read."""


class Part(NamedTuple):
    """One task's tables: repetitions `start` to `stop` of `variant`, after `forfeits` forfeits."""

    variant: int
    start: int
    stop: int
    forfeits: int

    @property
    def name(self) -> str:
        return f"v{self.variant:04}-r{self.start:08}-{self.stop - 1:08}-x{self.forfeits}"

    def has_overlap(self, other: Part) -> bool:
        """Return whether `other` holds any of the same repetitions of the same variant."""
        return self.variant == other.variant and self.start < other.stop and other.start < self.stop


def iter_parts(directory: Path) -> Iterator[Part]:
    """Yield the parts in `directory`, in the order of their variants and repetitions."""
    for path in sorted(directory.glob("v*")):
        if match := re.fullmatch(r"v(\d+)-r(\d+)-(\d+)-x(\d+)", path.name):
            variant, start, last, forfeits = map(int, match.groups())
            yield Part(variant, start, last + 1, forfeits)


class RunDirectory:
    """A snapshot of the run directory at `path`.

    Attributes:
        excluded: for each variant, the names of the players that forfeited.
        parts: the parts that were played without those players.
        stale_parts: the parts that include a player that forfeited later.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.manifest = manifest = read_manifest(path)
        self._tables = list_part_tables(manifest)
        self._resume_flag = format_flag("resume")  # reader threads lack the caller's context
        forfeit_files = sorted((self.path / FORFEITS).glob("v*.parquet"))
        self.forfeits = _concatenate_tables("forfeits", list(map(self._read_file, forfeit_files)))
        excluded: dict[str, list[str]] = {variant.name: [] for variant in manifest.variants}
        for row in self.forfeits.to_pylist():
            excluded[row["variant"]].append(row["player"])
        self.excluded = list(excluded.values())
        self.parts: list[Part] = []
        self.stale_parts: list[Part] = []
        self.parts_by_variant: dict[int, list[Part]] = defaultdict(list)
        for part in iter_parts(self.path / PARTS):
            if part.variant >= len(self.excluded):
                raise InputError(
                    f"{self.path / PARTS / part.name} belongs to another run; remove it."
                )
            if part.forfeits != len(self.excluded[part.variant]):
                self.stale_parts.append(part)
                continue
            self._check_footers(part)
            self.parts.append(part)
            self.parts_by_variant[part.variant].append(part)

    @cached_property
    def played(self) -> list[int]:
        """The number of logged repetitions of each variant."""
        variant_parts = (self.parts_by_variant[index] for index in range(len(self.excluded)))
        return [sum(part.stop - part.start for part in parts) for parts in variant_parts]

    @property
    def complete(self) -> bool:
        """Whether each variant has logged all its repetitions, or lost all its players."""
        states = zip(self.manifest.variants, self.played, self.excluded, strict=True)
        return all(
            count >= variant.repetitions or len(excluded) == len(variant.players)
            for variant, count, excluded in states
        )

    def get_table_path(self, part: Part, table: str) -> Path:
        """Return the path of the Parquet file of `table` in `part`."""
        return self.path.joinpath(f"{PARTS}/{part.name}/{table}.parquet")

    def iter_part_tables(
        self,
        table: str,
        variant: int | None = None,
        columns: Sequence[str] | None = None,
        prepare: Callable[[pa.Table], Any] = lambda rows: rows,
    ) -> Iterator[Any]:
        """Yield `prepare(rows)` for each part's rows of `table`, reading ahead in other threads.

        Text is read as dictionaries, which is far quicker. `variant` (an index) and `columns`
        select what is read; by default, everything. A comparison has one part a variant, which may
        be large, so it is read by row group; each holds whole matches.
        """
        text_columns = [name for name, column_type in TABLES[table].items() if column_type == TEXT]

        def read_part(part: Part) -> Any:
            return prepare(self.read_part_table(part, table, columns, text_columns))

        parts = self.parts if variant is None else self.parts_by_variant[variant]
        if (self.manifest.kind, self.manifest.format) == ("comparison", FORMAT):
            for path in (self.get_table_path(part, table) for part in parts):
                with self._open_file(path, text_columns) as file:
                    for index in range(file.num_row_groups):
                        yield prepare(file.read_row_group(index, columns, use_threads=False))
        elif len(parts) <= READER_THREAD_COUNT:  # too few to pay for threads
            yield from map(read_part, parts)
        else:
            with ThreadPoolExecutor(READER_THREAD_COUNT) as readers:
                yield from readers.map(read_part, parts, buffersize=READER_THREAD_COUNT)

    def read_part_table(
        self, part: Part, table: str, columns: Any = None, dictionary_columns: Any = None
    ) -> pa.Table:
        """Return `columns` (by default all) of `table` in `part`.

        Text is read as strings, except in `dictionary_columns`.
        """
        if table not in self._tables:
            return _add_missing_columns(get_plain_schema(table).empty_table(), table, columns)
        rows = self._read_file(self.get_table_path(part, table), columns, dictionary_columns)
        is_current = self.manifest.format == FORMAT
        return rows if is_current else _add_missing_columns(rows, table, columns)

    def read_table(self, table: str) -> pa.Table:
        """Return all the rows of `table`, with text as strings."""
        if table == "forfeits":
            return self.forfeits
        return _concatenate_tables(table, [self.read_part_table(p, table) for p in self.parts])

    def _read_file(self, path: Path, columns: Any = None, dictionaries: Any = None) -> pa.Table:
        """Read `columns` of the Parquet file at `path`, verifying its checksums."""
        with self._open_file(path, dictionaries) as file:
            return file.read(columns, use_threads=False)

    @contextmanager
    def _open_file(self, path: Path, dictionaries: Any) -> Iterator[pq.ParquetFile]:
        """Open `path`, with `dictionaries` as dictionary columns. Raises `CorruptRunError`."""
        options = {"read_dictionary": dictionaries, "page_checksum_verification": True}
        try:
            with pq.ParquetFile(path, **options) as parquet:
                yield parquet
        except (OSError, KeyError, pa.ArrowException) as error:
            raise self._make_corruption_error(path, error) from None

    def _check_footers(self, part: Part) -> None:
        """Raise if a file of `part` is missing or truncated. Checksums catch other corruption."""
        directory = os.fspath(self.path / PARTS / part.name)
        for table in self._tables:
            try:  # string paths halve the time that a large run takes to open
                with open(f"{directory}/{table}.parquet", "rb", buffering=0) as file:  # noqa: PTH123
                    file.seek(-4, os.SEEK_END)
                    if file.read(4) != b"PAR1":
                        raise OSError("it has no Parquet footer")
            except OSError as error:
                raise self._make_corruption_error(self.get_table_path(part, table), error) from None

    def _make_corruption_error(self, path: Path, error: Exception) -> CorruptRunError:
        """Return the error for the file at `path`, whose reading raised `error`, with the fix."""
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        fix = "Repeat the command with a new output directory."
        if (self.manifest.kind, self.manifest.format) == ("run", FORMAT):
            fix = f"Delete the directory {path.parent.name} and run with {self._resume_flag}."
        return CorruptRunError(f"{path} is damaged ({cause}). {fix}")


def read_manifest(directory: str | os.PathLike[str]) -> Manifest:
    """Return the manifest of the run in `directory`, migrated to the current fields."""
    directory = Path(directory).expanduser().resolve()
    path = directory / MANIFEST
    if (directory / INCOMPLETE).exists():
        raise InputError(
            f"{directory} is incomplete: the command that writes it is still running, or was "
            "killed. If it was killed, repeat it."
        )
    if not path.is_file():
        raise InputError(f"{directory} is not a run directory: it has no {MANIFEST}.")
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] <= FORMAT:
            return Manifest.model_validate(migrate_manifest(fields))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CorruptRunError(f"{path} is damaged: {str(error).splitlines()[0]}") from None
    raise InputError(
        f"{path} has format version {fields['format']}, and this Outpredict reads up to "
        f"{FORMAT}. Upgrade Outpredict."
    )


def _add_missing_columns(rows: pa.Table, table: str, columns: Sequence[str] | None) -> pa.Table:
    """Return the `columns` (by default all) of `table`, with nulls for those that `rows` lacks."""
    schema, names = get_plain_schema(table), list(TABLES[table] if columns is None else columns)
    for name in names:
        if name not in rows.column_names:
            rows = rows.append_column(name, pa.nulls(len(rows), schema.field(name).type))
    return rows.select(names)


def _concatenate_tables(table: str, chunks: list[pa.Table]) -> pa.Table:
    """Return `chunks`, which may be an empty list, as one table with the schema of `table`."""
    return pa.concat_tables([get_plain_schema(table).empty_table(), *chunks])
