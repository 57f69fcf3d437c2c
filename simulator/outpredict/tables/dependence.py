"""Find which rows depend on each other: the settings `group` and `time`, and their defaults.

`run` and `compare` share this detection. In `compare` nothing is trained, so a needless group or
time costs no training data, and it accepts weaker evidence: see `scoring_only`.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy import scipy.sparse as sparse
lazy import scipy.sparse.csgraph as csgraph

from outpredict.core.errors import InputError
from outpredict.core.points import Ints
from outpredict.tables import names, text
from outpredict.tables.column_store import ColumnStore
from outpredict.tables.columns import Column
from outpredict.tables.dates import to_dates
from outpredict.tables.periods import (
    TIME_KEY,
    is_cyclic,
    parse_time,
    rank_rows,
    rank_values,
    select_time_columns,
    unwrap_cycles,
)
from outpredict.tables.settings import ColumnSetting

MIN_GROUPS = 20
"""With fewer detected groups, a split by group would leave too few to train on."""
MIN_UNNAMED_SERIES = 5
"""A text column with fewer values is an attribute, such as a size, unless it completes a panel."""
GROUP_KEY = ("data", "group")


@dataclass
class DependenceStructure:
    """The groups and the time order of a table's rows.

    Attributes:
        groups: each row's group, numbered from 0.
        times: each row's period, as its rank from 0.
        group_column: the column of the groups, unless they come only from duplicates or pairs.
        time_columns: the columns of the periods; several if they are a year and its parts.
        single_period: such as `week=5`, if all rows have one period or one forecast origin.
        notes: lines for the user on what was detected.
    """

    groups: Ints | None = None
    times: Ints | None = None
    group_column: Column | None = None
    time_columns: Sequence[Column] = ()
    single_period: str | None = None
    notes: list[str] = field(default_factory=list)

    def format_time(self, row: int) -> str:
        """Return the period of `row` as text, such as `2024-05`."""
        cells = [column.format_cell(row) for column in self.time_columns]
        return "-".join([cells[0], *(cell.zfill(2) for cell in cells[1:])])


def list_dependence_columns(
    store: ColumnStore, group: ColumnSetting, time: ColumnSetting
) -> tuple[set[int], set[int]]:
    """Return the columns to load for the settings `group` and `time`, and those to load as text.

    Excluded columns are among them, since excluding a column doesn't make the rows independent.
    """
    # A column whose name occurs twice is never a candidate.
    header = {
        i: store.reader.header[i] for i, *others in store.indices_by_name.values() if not others
    }
    text_indices = {i for i, name in header.items() if group is None and names.is_id_name(name)}
    text_indices |= {store.find_index(group, GROUP_KEY)} if group else set()
    indices = text_indices | ({store.find_index(time, TIME_KEY)} if time else set())
    checks = names.is_date_name, names.is_period_name, names.is_origin_name, names.is_series_name
    return indices | {
        index
        for index, name in (header.items() if group is None or time is None else ())
        if store.options.dates
        or any(check(name) for check in checks)
        or not store.has_numeric_head(index)
    }, text_indices


def detect_dependence(
    store: ColumnStore,
    group: ColumnSetting = None,
    time: ColumnSetting = None,
    *,
    ignored: Collection[int] = (),
    content: Sequence[Column] = (),
    pair: Sequence[Column] = (),
    max_levels: int = 50,
    scoring_only: bool = False,
    key_indices: Collection[int] = (),
) -> DependenceStructure:
    """Resolve the settings `group` and `time`.

    Args:
        store: the table, with the columns from `list_dependence_columns` loaded.
        group: the setting `group`.
        time: the setting `time`.
        ignored: the columns that are never the group or the time, such as the target.
        content: the columns in which a row equals its copy.
        pair: the user and item columns, if the table has both.
        max_levels: an ID column with at most this many values is a category, and not a group.
        scoring_only: whether nothing is trained. Periods are then accepted in any order, the
            series of a panel are groups, and two periods or groups are enough.
        key_indices: with `scoring_only`, the columns that identify what is forecast.
    """
    structure = DependenceStructure()
    candidates = [column for index, column in sorted(store.raw.items()) if index not in ignored]
    periods = {} if time else dict(_iter_time_columns(store, candidates))
    values = [column.values for column in content]
    duplicates = _find_duplicate_rows(values) if values and group is None else None
    if time:
        _set_explicit_time(structure, store, time, scoring_only)
    elif time is None:
        _detect_time(structure, store, periods, duplicates, scoring_only)
    if group:
        structure.group_column = column = store.raw[store.find_index(group, GROUP_KEY)]
        structure.groups = _encode_groups(column, store)
        if not structure.groups.any():
            message = f"column {column.name!r} has one value, so all rows would be one group."
            raise InputError(f"{message} Choose another, or set `group: false`.", GROUP_KEY)
        structure.notes.append(f"groups: {structure.groups.max() + 1:,}, by {column.name}")
    elif group is None:
        distinct_count = len(store) if duplicates is None else int(duplicates.max()) + 1
        detected = _find_entity_column(store, candidates, max_levels, distinct_count)
        if scoring_only and detected is None:
            time_indices = {*periods, *(column.index for column in structure.time_columns)}
            candidates = [column for column in candidates if column.index not in time_indices]
            detected = _find_series_column(store, candidates, structure.times, key_indices)
        _set_detected_groups(structure, store, detected, pair, duplicates, scoring_only)
    return structure


def rank_times(store: ColumnStore, name: str) -> Ints:
    """Return the rank from 0 of each row's time in the column `name`. No row may lack one."""
    raw = store.raw[store.find_index(name, TIME_KEY)]
    column = parse_time(raw, store.options, is_expected=True)
    values = column.values if column else to_dates(raw, store.options)
    problem = "leaves its row without a `time`. Fill it, or delete the row."
    raw.raise_if_invalid(np.isnan(values), problem)
    return rank_values(values)


def _set_explicit_time(
    structure: DependenceStructure, store: ColumnStore, name: str, scoring_only: bool
) -> None:
    """Set the time of `structure` to the column `name`. Only `scoring_only` allows one period."""
    times = rank_times(store, name)
    (column,) = _get_label_columns(
        store, [parse_time(store[name], store.options, is_expected=True)]
    )
    if times.any():
        structure.time_columns, structure.times = [column], times
        structure.notes.append(f"time: {column.name} ({times.max() + 1:,} periods)")
    elif scoring_only:
        structure.single_period = f"{column.name}={column.format_cell(0)}"
    else:
        message = f"column {column.name!r} has one value, so no row comes before another."
        raise InputError(f"{message} Choose another, or set `time: false`.", TIME_KEY)


def _iter_time_columns(
    store: ColumnStore, columns: Sequence[Column]
) -> Iterator[tuple[int, Column]]:
    """Yield the index and parsed form of each of `columns` that has a time in most rows."""
    for raw in columns:
        with suppress(InputError):  # a column without a role may hold anything
            column = parse_time(store.get_cached(raw.index), store.options)
            if column and np.isnan(column.values).mean() < 0.5:
                yield raw.index, column


def _get_label_columns(store: ColumnStore, columns: Sequence[Any]) -> list[Column]:
    """Return `columns` for display: dates as parsed, and periods as the table writes them."""
    return [column if column.has_dates else store.raw[column.index] for column in columns]


def _detect_time(
    structure: DependenceStructure,
    store: ColumnStore,
    periods: dict[int, Column],
    duplicates: Ints | None,
    scoring_only: bool,
) -> None:
    """Set the time of `structure` from `periods`, the parsed time columns by index."""
    if columns := select_time_columns(store, periods, require_sorted=not scoring_only):
        structure.time_columns = _get_label_columns(store, columns)
        structure.times, name = rank_rows(columns), " and ".join(c.name for c in columns)
        structure.notes.append(
            f"time: {name}, so errors may be correlated within and between periods. If they are "
            "independent, set `time: false`."
            if scoring_only
            else f"time: the rows are sorted by {name}, so players train on earlier rows and "
            "predict later ones. If that order doesn't matter, set `time: false`."
        )
    # In scoring, equal period numbers are one cluster, which is valid whether or not they cycle.
    if not scoring_only and len(columns) == 1 and is_cyclic(periods[columns[0].index]):
        structure.times, notes = unwrap_cycles(columns[0], store, duplicates)
        structure.notes += notes
    for column in _get_label_columns(store, [*periods.values()]) if scoring_only else ():
        if not columns or (names.is_origin_name(column.name) and not rank_rows([column]).any()):
            structure.single_period = f"{column.name}={column.format_cell(0)}"


def _find_entity_column(
    store: ColumnStore, candidates: Sequence[Column], max_levels: int, distinct_row_count: int
) -> Column | None:
    """Return the ID column with the most values among `candidates`, if any.

    It needs more than `max_levels` values, and must repeat: it has fewer than
    `distinct_row_count`.
    """
    ranked = [
        ((count, column.name), column)
        for column in candidates
        if column.levels is not None
        and names.is_entity_name(column.name)
        and (~text.is_missing_text(column.levels, store.options)).sum() > max_levels
        and MIN_GROUPS <= (count := _encode_groups(column, store).max() + 1) < distinct_row_count
    ]
    return max(ranked, key=lambda candidate: candidate[0])[1] if ranked else None


def _find_series_column(
    store: ColumnStore, candidates: Sequence[Column], times: Ints | None, keys: Collection[int]
) -> Column | None:
    """Return the one of `candidates` that identifies the series of a panel, if any.

    It has a series' name, holds text, or has its index in `keys`, and its values repeat. A column
    that identifies each row together with `times` is preferred, and then one with such a name.
    """
    ranked = []
    for column in candidates:
        is_named, is_text = names.is_series_name(column.name), column.levels is not None
        if (is_named or is_text or column.index in keys) and not names.is_horizon_name(column.name):
            codes = _encode_groups(column, store)
            count = codes.max() + 1
            is_panel = times is not None and len(pd.unique(times * count + codes)) == len(codes)
            if (2 if is_named or is_panel else MIN_UNNAMED_SERIES) <= count <= len(codes) / 2:
                ranked.append(((is_panel, is_named, is_text, count), column))
    return max(ranked, key=lambda candidate: candidate[0])[1] if ranked else None


def _set_detected_groups(
    structure: DependenceStructure,
    store: ColumnStore,
    column: Column | None,
    pair: Sequence[Column],
    duplicates: Ints | None,
    scoring_only: bool,
) -> None:
    """Group the rows that share a value of `column` or of `pair`, or that are `duplicates`.

    These groupings are merged into `structure.groups` in turn. One is skipped if it doesn't lower
    the number of groups, or leaves too few.
    """
    groupings: dict[str, Ints] = {}
    if column:
        groupings[f"have the same {column.name}"] = _encode_groups(column, store)
    if pair:
        groupings[f"have the same {pair[0].name} and {pair[1].name}"] = rank_rows(pair)
    if duplicates is not None:
        groupings["are copies of one another"] = duplicates
    # Beside a time, groups add a second variance term, which is wasted if most are single rows.
    count = 0.95 * len(store) if scoring_only and structure.times is not None else len(store)
    reasons = []
    for reason, codes in groupings.items():
        merged = codes if structure.groups is None else _merge_groupings(structure.groups, codes)
        min_count = 2 if scoring_only or merged is duplicates else MIN_GROUPS
        if min_count <= merged.max() + 1 < count:
            structure.groups, structure.group_column, count = merged, column, int(merged.max()) + 1
            reasons.append(reason)
    if reasons:
        structure.notes.append(
            f"groups: rows that {' or '.join(reasons)} are treated as dependent, which leaves "
            f"{count:,} groups. If they are independent, set `group: false`."
        )


def _encode_groups(column: Column, store: ColumnStore) -> Ints:
    """Number the values of `column` in order of appearance. Each missing value is its own group.

    Text is compared as categories are, except that IDs are compared exactly.
    """
    codes = pd.factorize(column.values)[0]
    if column.levels is not None and not names.is_label_name(column.name):
        keys = np.array(list(map(text.normalize_category, column.levels.to_pylist())), object)
        codes = pd.factorize(keys)[0][column.values]
    codes = np.where(column.is_missing(store.options), -1 - np.arange(len(codes)), codes)
    return np.asarray(pd.factorize(codes)[0], np.int64)


def _merge_groupings(first: Ints, second: Ints) -> Ints:
    """Return the finest grouping that separates no group of `first` or of `second`."""
    offset = first.max() + 1
    size = offset + second.max() + 1
    graph = sparse.coo_array((np.ones(len(first), bool), (first, offset + second)), (size, size))
    return rank_values(csgraph.connected_components(graph, directed=False)[1][first])


def _find_duplicate_rows(columns: Sequence[NDArray[Any]]) -> Ints | None:
    """Return a code for each row of `columns`, shared by equal rows; `None` if none is a copy.

    Where rows coincide by chance, neighbours are about as common as duplicates: rows that differ
    by one rank in one column. Copies have few neighbours.
    """
    multipliers = np.random.default_rng(0).integers(2**64, size=len(columns), dtype=np.uint64)
    multipliers |= np.uint64(1)
    if _are_rows_distinct(columns, multipliers):
        return None
    hashes, expected_pairs = np.zeros(len(columns[0]), np.uint64), len(columns[0]) ** 2 / 2
    for values, multiplier in zip(columns, multipliers, strict=True):
        ranks = pd.factorize(values, sort=True)[0] + 1
        hashes += ranks.astype(np.uint64) * multiplier
        expected_pairs *= np.square(np.bincount(ranks) / len(ranks)).sum()
    distinct, counts = np.unique(hashes, return_counts=True)
    repeated_count = int((counts > 1).sum())
    # A few duplicates can be chance, unless every row occurs equally often, as in a pasted table.
    min_count = 1 if expected_pairs < 1e-3 else 8 if np.ptp(counts) else 4
    neighbours = (distinct + multiplier for multiplier in multipliers)
    if repeated_count < min_count or any(
        3 * (distinct.take(distinct.searchsorted(n), mode="clip") == n).sum() >= repeated_count
        for n in neighbours
    ):
        return None
    return np.asarray(pd.factorize(hashes)[0], np.int64)


def _are_rows_distinct(columns: Sequence[NDArray[Any]], multipliers: NDArray[np.uint64]) -> bool:
    """Return whether a hash of the first six `columns` already differs for every row."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for values, multiplier in zip(columns[:6], multipliers, strict=False):
        hashes ^= values.view(f"u{values.itemsize}")
        hashes *= multiplier
        hashes.byteswap(inplace=True)  # multiplication mixes only the high bits
    hashes.sort()
    return not (hashes[1:] == hashes[:-1]).any()
