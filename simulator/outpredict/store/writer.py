"""Writing a run directory. Each file appears by one rename, so a run can be killed at any time."""

import itertools
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from outpredict.core.errors import InputError, PlayerError
from outpredict.scenario.options import format_flag
from outpredict.store.directory import (
    FORFEITS,
    INCOMPLETE,
    MANIFEST,
    PARTS,
    Part,
    RunDirectory,
    iter_parts,
)
from outpredict.store.manifest import Manifest, list_part_tables
from outpredict.store.tables import TABLES, RowBuffer, encode_empty_table, open_parquet_writer

LOCK, STAGING, PREDICTION_CACHE = ".lock", ".staging", ".predictions"
OUTPUT, SET_ASIDE = "output", "set-aside"

MAX_OUTPUT_BYTES = 100_000
"""How much of what an isolated player prints is kept."""


@contextmanager
def open_run_directory(
    manifest: Manifest,
    out: str | os.PathLike[str] | None,
    *,
    is_resumable: bool = False,
    on_resume: Callable[[RunWriter], None] | None = None,
) -> Iterator[RunWriter]:
    """Lock a run directory, write its manifest, and yield the writer of its tables.

    Args:
        manifest: the contents of `run.json`.
        out: a new or empty directory, or None for `runs/NAME`, numbered if that is taken.
        is_resumable: whether finished parts are kept after a failure. Otherwise the directory is
            cleared, at once or, if the process is killed, by the next call for it.
        on_resume: if given, `out` may already hold a run. This is then called before the manifest
            is replaced, and raises if that run cannot be continued.
    """
    resume = on_resume is not None
    path = Path(create_default_directory(manifest.name, resume) if out is None else out)
    writer = RunWriter(path := path.expanduser().resolve(), list_part_tables(manifest))
    _check_available(path, resume, is_resumable)  # before a lock file is left among a user's files
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path / LOCK, blocking=False))
        except Timeout:
            raise InputError(f"another run is writing to {path}.") from None
        except (PermissionError, NotADirectoryError) as error:
            raise InputError(f"can't write to {path}: {error.strerror}.") from None
        stack.callback(shutil.rmtree, path / STAGING, ignore_errors=True)
        _check_available(path, resume, is_resumable)
        if (path / INCOMPLETE).exists():
            _remove_run(path)
        is_new = not (path / MANIFEST).exists()
        if on_resume and not is_new:
            on_resume(writer)
        try:
            if not is_resumable:
                (path / INCOMPLETE).touch()
            writer.write_file(MANIFEST, manifest.model_dump_json(indent=1).encode())
            yield writer
        except BaseException as error:
            is_empty = is_new and not any((path / name).exists() for name in (PARTS, FORFEITS))
            if not is_resumable or (is_empty and isinstance(error, InputError)):
                _remove_run(path)
            raise
        (path / INCOMPLETE).unlink(missing_ok=True)


def create_default_directory(name: str, resume: bool) -> Path:
    """Create the first free one of runs/`name`, runs/`name`-2, ...; to `resume`, reuse the last."""
    stem = _sanitize_file_name(name) or "run"
    pattern = re.compile(re.escape(stem) + r"(?:-(\d+))?")
    matches = (pattern.fullmatch(path.name) for path in Path("runs").glob(f"{stem}*"))
    last_number = max((int(match[1] or 1) for match in matches if match), default=0)
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(max(1, last_number if resume else last_number + 1)):
        directory = Path("runs", stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):  # another run has just taken it
            directory.mkdir(exist_ok=resume)
            break
    return directory


class RunWriter:
    """Writes parts with the tables `table_names` into `path`, which `open_run_directory` locks."""

    def __init__(self, path: Path, table_names: Sequence[str]) -> None:
        self.path, self.table_names = path, table_names

    def write_part(self, part: Part, tables: Mapping[str, bytes]) -> None:
        """Write `part` from the Parquet contents of its `tables`. Omitted tables are empty."""
        with self._stage_part(part) as directory:
            for table, content in tables.items():
                (directory / f"{table}.parquet").write_bytes(content)

    @contextmanager
    def stream_part(self, part: Part, rows: RowBuffer) -> Iterator[None]:
        """Write `part` from what the block adds to `rows`, a row group at a time to save memory."""
        with self._stage_part(part) as directory, ExitStack() as stack:

            @cache
            def open_table(table: str) -> Any:
                path, schema = directory / f"{table}.parquet", pa.schema(TABLES[table])
                return stack.enter_context(open_parquet_writer(path, schema))

            def write_rows() -> None:
                for table in list(rows.batches):
                    for group in rows.pop_row_groups(table):
                        open_table(table).write_table(group, row_group_size=max(1, len(group)))

            rows.on_full = write_rows
            yield
            write_rows()

    def write_file(self, relative_path: str, content: bytes) -> None:
        """Create or replace the file at `relative_path` with `content`."""
        staged_path = self._clear_staging()
        staged_path.write_bytes(content)
        _move_path(staged_path, self.path / relative_path)

    def write_forfeit(self, variant: int, name: str, count: int, failure: PlayerError) -> None:
        """Log `failure` as forfeit number `count` of the variant `name`, with index `variant`."""
        rows = RowBuffer()
        columns = {key: getattr(failure, key) for key in TABLES["forfeits"] if key != "variant"}
        rows.add_rows("forfeits", 1, {"variant": name, **columns})
        relative_path = f"{FORFEITS}/v{variant:04}-x{count:04}.parquet"
        self.write_file(relative_path, rows.to_parquet("forfeits"))

    def write_output(self, player: str, text: bytes, note: Callable[[str], None]) -> None:
        """Append `text` to the output file of `player`. `note` is told the location once."""
        stem = _sanitize_file_name(player)
        if stem != player or stem != stem.lower():  # two names must not map to the same file
            stem += f"-{zlib.crc32(player.encode(errors='replace')):08x}"
        path = self.path / OUTPUT / f"{stem}.txt"
        if not path.parent.exists():
            path.parent.mkdir()
            note(f"What players print is kept in {path.parent}.")
        with path.open("ab") as file:
            if (free_bytes := MAX_OUTPUT_BYTES - file.tell()) >= 0:
                file.write(
                    text if len(text) <= free_bytes else text[:free_bytes] + b"\n[Truncated.]\n"
                )

    def remove_part(self, part: Part) -> None:
        """Remove `part` by one rename, so that a killed run never leaves half of it."""
        (self.path / PARTS / part.name).rename(self._clear_staging())

    def limit_parts(self, directory: RunDirectory, repetitions: Sequence[int]) -> None:
        """Set aside parts of `directory` beyond the variants' `repetitions`; restore the others."""
        kept_parts = [part for part in directory.parts if part.stop <= repetitions[part.variant]]
        for part in set(directory.parts).difference(kept_parts):
            _move_path(self.path / PARTS / part.name, self.path / SET_ASIDE / part.name)
        for part in iter_parts(self.path / SET_ASIDE):
            is_current = part.forfeits == len(directory.excluded[part.variant])
            if is_current and part.stop <= repetitions[part.variant]:
                if any(map(part.has_overlap, kept_parts)):
                    shutil.rmtree(self.path / SET_ASIDE / part.name)
                else:
                    _move_path(self.path / SET_ASIDE / part.name, self.path / PARTS / part.name)
                    kept_parts.append(part)

    def archive_run(self) -> Path:
        """Move the logged results into a new run directory under `set-aside`, and return that."""
        number = len(list(self.path.glob(f"{SET_ASIDE}/run-*"))) + 1
        archive = self.path / (relative_path := f"{SET_ASIDE}/run-{number}")
        self.write_file(f"{relative_path}/{MANIFEST}", (self.path / MANIFEST).read_bytes())
        for part in iter_parts(self.path / SET_ASIDE):
            _move_path(self.path / SET_ASIDE / part.name, archive / SET_ASIDE / part.name)
        for name in (PARTS, FORFEITS):
            if (self.path / name).exists():
                _move_path(self.path / name, archive / name)
        return archive

    @contextmanager
    def _stage_part(self, part: Part) -> Iterator[Path]:
        """Yield a directory for the tables of `part`; then add the missing ones, and publish it."""
        (directory := self._clear_staging()).mkdir()
        yield directory
        for table in set(self.table_names) - {path.stem for path in directory.iterdir()}:
            (directory / f"{table}.parquet").write_bytes(encode_empty_table(table))
        _move_path(directory, self.path / PARTS / part.name)

    def _clear_staging(self) -> Path:
        """Empty the staging directory, and return an unused path in it."""
        shutil.rmtree(self.path / STAGING, ignore_errors=True)
        (self.path / STAGING).mkdir()
        return self.path / STAGING / "next"


def _check_available(path: Path, resume: bool, is_resumable: bool) -> None:
    """Raise unless `path` is new, empty, abandoned by a killed writer, or a run to `resume`."""
    if path.is_file():
        raise InputError(f"{path} is a file; give a new or empty directory.")
    names = {entry.name for entry in path.glob("*")} - {LOCK, STAGING}
    if not names or INCOMPLETE in names:
        return
    if MANIFEST not in names:
        raise InputError(f"{path} has files in it; give a new or empty directory.")
    if not resume:
        alternative = f", or continue it with {format_flag('resume')}" if is_resumable else ""
        raise InputError(f"{path} already holds a run. Choose another directory{alternative}.")


def _remove_run(path: Path) -> None:
    """Remove what a writer has put in the directory `path`, so that it can be used again."""
    for name in (PARTS, FORFEITS, OUTPUT, PREDICTION_CACHE):
        shutil.rmtree(path / name, ignore_errors=True)
    for name in (MANIFEST, INCOMPLETE):
        (path / name).unlink(missing_ok=True)


def _move_path(source: Path, destination: Path) -> None:
    """Rename `source` to `destination`, creating its parent directory if necessary."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.replace(destination)


def _sanitize_file_name(name: str) -> str:
    """Return `name` in a form that every file system allows. Windows reserves device names."""
    stem = re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-")
    return re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", stem)
