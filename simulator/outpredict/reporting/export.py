"""Export a run's tables as CSV, and its games in Gambit's `.nfg` format."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from outpredict.analysis.claims import CLAIM_COLUMNS
from outpredict.analysis.duels import format_profile
from outpredict.analysis.normal_form import build_profile_table, format_game_nfg
from outpredict.analysis.results import Results
from outpredict.analysis.rows import Row
from outpredict.analysis.standings import build_profit_table
from outpredict.analysis.summary import Summary
from outpredict.core.errors import InputError, suggest
from outpredict.reporting.claims import describe_claim_rows
from outpredict.reporting.presenter import RunPresenter
from outpredict.store.tables import PART_TABLES
from outpredict.store.temporary import write_atomically

_FORMATS = ("csv", "nfg")

type TableReader = Callable[[], Iterable[pa.Table | pd.DataFrame]]
"""Returns the chunks of one table, so that a large one is never in memory at once."""


def export_run(
    presenter: RunPresenter, to: str, output_directory: Path, tables: Sequence[str]
) -> list[Path]:
    """Write the run of `presenter` to `output_directory` in the format `to`, and list the files.

    For "csv", `tables` are the names to export; if empty, all tables that have rows.
    """
    if to not in _FORMATS:
        raise InputError(f"unknown format {to!r}. {suggest(to, _FORMATS)}")
    if to == "nfg" and tables:
        raise InputError(
            f"`tables` ({tables!r}) go to csv only; an nfg file holds a game's payoffs."
        )
    if output_directory.is_file():
        raise InputError(
            f"`out` must be a directory to export to, but {output_directory} is a file."
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    if to == "nfg":
        return list(_export_games(presenter.results, output_directory))
    names = [tables] if isinstance(tables, str) else tables
    return list(_export_tables(_list_table_readers(presenter), output_directory, names))


def _export_games(run: Results, output_directory: Path) -> Iterator[Path]:
    """Write each game of `run`, named by index, since a variant's name may be invalid in a path."""
    games = [s for s in _iter_summaries(run) if s.is_normal_form or (s.is_duel and s.firms == 2)]
    if not games:
        raise InputError(
            "an nfg file needs a duel of two firms or a normal form; this run has none."
        )
    if not (games := [game for game in games if game.candidates]):
        raise InputError(
            "an nfg file holds the players that a firm could choose, and all of this run's are "
            "published. The table `payoffs` has their duels."
        )
    has_variants = len(run.variants) > 1
    for game in games:
        path = output_directory / (f"game-{game.index}.nfg" if has_variants else "game.nfg")
        text = format_game_nfg(game, f"{run.name}: {game.name}" if has_variants else run.name)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(text.encode(errors="replace"))
        yield path


def _export_tables(
    readers: dict[str, TableReader], output_directory: Path, names: Sequence[str]
) -> Iterator[Path]:
    """Write the tables of `readers` with these `names`, or all that have rows, as CSV."""
    for name in names:
        if name not in readers:
            raise InputError(f"unknown table {name!r}. {suggest(name, readers)}")
    for name in dict.fromkeys(names or readers):
        chunks = filter(len, readers[name]())
        if (first := next(chunks, None)) is not None:
            yield _write_csv(output_directory / f"{name}.csv", chain([first], chunks))
        elif names:
            fix = (
                " Run the scenario with `log.points: true`."
                if name in ("points", "members")
                else ""
            )
            raise InputError(f"this run's table `{name}` has no rows.{fix}")


def _list_table_readers(presenter: RunPresenter) -> dict[str, TableReader]:
    """Return a reader for each table that the run of `presenter` can export, by name."""
    run = presenter.results

    def read_variants(build_rows: Callable[[Summary], list[Row] | Literal[False]]) -> TableReader:
        """Return a reader of `build_rows` over the variants, skipping those where it is False."""
        rows = ((s.name, row) for s in _iter_summaries(run) for row in build_rows(s) or ())
        return lambda: [pd.DataFrame({"variant": name} | _flatten_row(row) for name, row in rows)]

    return {
        "standings": lambda: [run.standings()],
        "payoffs": read_variants(lambda s: s.is_duel and _list_payoffs(s)),
        "profile_payoffs": read_variants(lambda s: s.is_normal_form and build_profile_table(s)),
        "equilibria": read_variants(lambda s: s.can_verify_equilibria and run.equilibrium_rows(s)),
        "profit_summary": read_variants(lambda s: s.is_auction and build_profit_table(s)),
        "head_to_head": read_variants(run.segment_rows),
        "claims": lambda: [_build_claims(run)],
        **{name: lambda b=build: [b()] for name, build in presenter.get_export_tables().items()},
        **{name: partial(run.directory.iter_part_tables, name) for name in PART_TABLES},
        "forfeits": lambda: [run.directory.forfeits],
    }


def _iter_summaries(run: Results) -> Iterator[Summary]:
    """Yield the summary of each played variant of `run`."""
    return map(run.summaries.get_summary, run.summaries.list_played_variants())


def _list_payoffs(duel: Summary) -> list[Row]:
    """Return the payoff and the share of each pair of players that met in `duel`."""
    payoffs, shares = (duel.estimate_matrix(metric).mean for metric in ("payoff", "share"))
    return [
        {
            "player": duel.players[i],
            "rival": duel.players[j],
            "payoff": payoff,
            "share": shares[i, j],
        }
        for (i, j), payoff in np.ndenumerate(payoffs)
        if not np.isnan(payoff)
    ]


def _flatten_row(row: Row) -> Row:
    """Return `row` with a column for each seat of its `profile`, and with mixtures as text."""
    seats = {f"seat_{seat}": choice for seat, choice in enumerate(row.get("profile", ()))}
    return {
        key: format_profile(value, value) if isinstance(value, dict) else value
        for key, value in (seats | row).items()
        if key != "profile"
    }


def _build_claims(run: Results) -> pd.DataFrame:
    """Return the claims of `run`. `published` is text, since it may be a number or words."""
    table = pd.DataFrame(describe_claim_rows(run.evaluate_claims()), columns=CLAIM_COLUMNS)
    return table.astype({"published": "string", "value": float, "low": float, "high": float})


def _write_csv(path: Path, chunks: Iterable[pa.Table | pd.DataFrame]) -> Path:
    """Replace the file at `path` atomically with `chunks` under one header, and return `path`."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as stream:
        stream.write(codecs.BOM_UTF8)  # without it, Excel misreads characters such as λ
        for index, chunk in enumerate(chunks):
            is_frame = isinstance(chunk, pd.DataFrame)
            table = pa.Table.from_pandas(chunk, preserve_index=False) if is_frame else chunk
            table = pa.table(list(map(_convert_column, table.columns)), table.column_names)
            csv.write_csv(table, stream, csv.WriteOptions(include_header=index == 0))
    return path


def _convert_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `column` with each list of numbers as JSON text, and with no spreadsheet formula.

    Text that a spreadsheet would evaluate gets a leading apostrophe.
    """
    if pa.types.is_list(column.type):
        numbers = pc.binary_join(column.cast(pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", numbers, "]", "")
    if pa.types.is_dictionary(column.type):
        chunks = ((chunk.indices, _convert_column(chunk.dictionary)) for chunk in column.chunks)
        return pa.chunked_array([pa.DictionaryArray.from_arrays(*chunk) for chunk in chunks])
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pc.replace_substring_regex(
            column, r"^(\s*[=+\-@]|[\t\r])", r"'\1", max_replacements=1
        )
    return column
