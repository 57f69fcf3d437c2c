"""Parse dates, period labels such as `2014Q1` and period numbers, and order the rows by them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from outpredict.core.errors import InputError
from outpredict.core.points import Ints
from outpredict.core.text import format_count
from outpredict.tables import names, text
from outpredict.tables.column_store import ColumnStore
from outpredict.tables.columns import Column
from outpredict.tables.dates import detect_dates
from outpredict.tables.parsing import to_numbers
from outpredict.tables.settings import ReadOptions

MIN_PERIODS = 3
"""A split in time needs a period to train on, and two to estimate a variance from."""
TIME_KEY = ("data", "time")

_LABEL_PATTERN = (
    r"(fy\W?)?\d{4}\W?([qhmw]|wk)\W?\d\d?"  # 2014Q1, 2024-W05, 1990M07
    r"|([qhw]\d\d?\W|\d[qh]\W?)(fy)?\d{4}|(q\d\W|\dq)\d\d"  # Q1 2014, 1Q14
    r"|(fy|ew|year|quarter|month|week|wk|day|period)[\W_]?\d+"  # FY2020, EW202242, week 5
)
"""Labels that are periods under any column name."""
_AMBIGUOUS_LABEL_PATTERN = r"[a-z]{0,2}[ _]?\d+(\.0)?|\d{4}[\W_]\d\d?"
"""Labels such as `W05`, `7` and `2024-37`, which are periods only under a period's name."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def parse_time(column: Column, options: ReadOptions, is_expected: bool = False) -> Column | None:
    """Return `column` with values that sort chronologically, or `None` if it holds no times.

    The values are datetime64 for dates, and float64 for periods. Plain numbers are periods only if
    the column's name denotes a period, or if the caller says that a time `is_expected`.
    """
    is_expected = is_expected or names.is_period_name(column.name)
    if column.levels is None:
        column = column if column.has_dates else replace(column, values=to_numbers(column, options))
        is_period = is_expected or names.is_origin_name(column.name)
        return detect_dates(column, options) or (column if is_period else None)
    is_present = ~text.is_missing_number(column.levels, options)
    with suppress(ValueError):
        ordinals = np.full(len(is_present), np.nan)
        labels = column.levels.filter(is_present)
        ordinals[is_present] = [_parse_label(label.as_py(), is_expected) for label in labels]
        return replace(column, values=ordinals[column.values], levels=None)
    return detect_dates(column, options)


def _parse_label(label: str, is_expected: bool) -> int:
    """Return an integer that sorts as the period `label` does. Raise `ValueError` if it is none."""
    label = label.lower()
    if is_expected and label.isalpha():
        return _MONTHS.index(label[:3]) + 1
    pattern = f"{_LABEL_PATTERN}|{_AMBIGUOUS_LABEL_PATTERN}" if is_expected else _LABEL_PATTERN
    if not re.fullmatch(pattern, label):
        raise ValueError(label)
    numbers = re.findall(r"\d+", label.removesuffix(".0"))
    major, *minor = sorted(numbers, key=len, reverse=True)  # the year has the most digits
    return 100 * int(major) + int(minor[0]) if minor else int(major)


def select_time_columns(
    store: ColumnStore, periods: dict[int, Column], require_sorted: bool
) -> list[Column]:
    """Return the best of the parsed `periods`, or a year and its parts; empty if none qualifies.

    With `require_sorted` the rows of `store` must be in time order, over `MIN_PERIODS` or more.
    """
    ranked = []
    singles = [*periods.values(), *filter(None, map(_unwrap_new_year, periods.values()))]
    for columns in [*([column] for column in singles), *_list_calendar_columns(periods)]:
        times = rank_rows(columns)
        # A table that is sorted by year is in time order, even if its months are not.
        orders = (times, rank_rows(columns[:1])) if len(columns) > 1 else (times,)
        reversal_count = min(_count_reversals(order, store, columns) for order in orders)
        is_splittable = times.max() + 1 >= MIN_PERIODS and reversal_count < np.inf
        is_eligible = is_splittable if require_sorted else times.any()
        if is_eligible:
            # Forecasts from one origin share their errors, whichever dates they are for.
            priority = names.is_origin_name(columns[0].name), columns[0].has_dates, len(columns)
            ranked.append(((*priority, -reversal_count, times.max()), columns))
    return max(ranked, key=lambda candidate: candidate[0])[1] if ranked else []


def is_cyclic(column: Column) -> bool:
    """Return whether the parsed `column` can restart, as the weeks or the days of a year do."""
    is_year = re.search(r"(?<!of )\b(year|yr|fy)\b", names.tokenize_name(column.name))
    if column.has_dates or is_year:
        return False
    return bool((largest := np.fmax.reduce(column.values)) <= 53 or largest in (365, 366))


def unwrap_cycles(
    column: Column, store: ColumnStore, duplicates: Ints | None
) -> tuple[Ints, list[str]]:
    """Rank the rows by the cyclic `column`, where each restart within a series is a later cycle.

    Weeks 1 to 52 that occur twice are two years, unless another column of `store`, such as a shop,
    changes where they restart. Rows that share a code in `duplicates` get their earliest cycle.

    Returns:
        Each row's rank in time, and a note for the user if the column restarts.

    Raises:
        InputError: the series have different numbers of cycles, so they can't be aligned.
    """
    times = rank_rows([column])
    direction = 1 if np.sign(np.diff(times)).sum() >= 0 else -1
    row_steps = direction * np.diff(times)
    keys = [k for k in store.raw.values() if k.index != column.index and _is_key(k, row_steps)]
    series = [pd.factorize(key.values)[0] for key in keys] or np.zeros(len(times))
    steps = direction * pd.Series(times).groupby(series).diff().fillna(0)
    is_restart = steps < -times.max() / 2  # a shorter step back is a row that was recorded late
    if not is_restart.any() or not _is_sorted(steps.to_numpy(), times.max()):
        key_names = names.format_names([key.name for key in keys])
        note = f"series: {column.name} restarts for each {key_names}, so these share their periods"
        return times, [note] if keys else []
    cycle_counts = is_restart.groupby(series).sum() + 1
    if cycle_counts.nunique() > 1:
        raise InputError(
            f"column {column.name!r} runs through {cycle_counts.min()} cycle(s) for one value of "
            f"{keys[0].name!r} and {cycle_counts.max()} for another, so the order of the rows in "
            "time is unknown. Add a column of years or dates. If that order doesn't matter, set "
            "`time: false`.",
            TIME_KEY,
        )
    cycles = direction * is_restart.groupby(series).cumsum()
    cycles = cycles if duplicates is None else cycles.groupby(duplicates).transform("min")
    note = (
        f"cycles: {column.name} runs through {format_count(cycles.nunique(), 'cycle')}, such as "
        f"years, in turn. If equal values are the same period, set `time: {column.name}`."
    )
    return rank_values(cycles.to_numpy() * (times.max() + 1) + times), [note]


def _is_key(column: Column, steps: Ints) -> bool:
    """Return whether `column` identifies series that follow one another in the table.

    It does if it mostly changes where the `steps` between the rows' ranks in time are neither 0
    nor 1, or if it has the name of a series and each run of a value spans several periods.
    """
    changes = steps[np.diff(pd.factorize(column.values)[0]) != 0]
    if names.is_series_name(column.name) and 0 < 3 * len(changes) < np.count_nonzero(steps):
        return True
    has_years = re.match(r"(19|20)\d\d\b", column.format_cell(0))  # such as a season's name
    return not has_years and bool(3 * ((changes < 0) | (changes > 1)).sum() > 2 * len(changes))


def _unwrap_new_year(column: Column) -> Column | None:
    """Return `column` with the months 11, 12, 1 as 11, 12, 13, and quarters and weeks likewise.

    Return `None` if it holds other values, or begins with the first period of a year.
    """
    values, length = column.values, np.fmax.reduce(column.values)
    if column.has_dates or length not in (4, 12, 52, 53) or not values[0] > 1:
        return None
    return replace(column, values=np.where(values < values[0], values + length, values))


def _list_calendar_columns(periods: dict[int, Column]) -> list[list[Column]]:
    """Return the combinations of `periods` that refine a year, such as year, month and day."""
    by_unit = {
        unit: column
        for unit, pattern in names.CALENDAR_UNIT_PATTERNS.items()
        for column in periods.values()
        if not column.has_dates
        and re.search(
            rf"\b({pattern})\b", names.tokenize_name(column.name).removesuffix(" of year")
        )
    }
    layouts = ("year month day", "year month", "year week", "year quarter", "year day")
    combinations = ([by_unit.get(unit) for unit in layout.split()] for layout in layouts)
    # A column such as `year_month` matches two units, and is complete by itself.
    return [
        list(filter(None, columns))
        for columns in combinations
        if len({column.index for column in columns if column}) == len(columns)
    ]


def rank_rows(columns: Sequence[Column]) -> Ints:
    """Rank the rows by `columns`, lexicographically. A missing time is that of the row above."""
    ranks = np.zeros(len(columns[0].values), np.int64)
    for column in columns:
        is_known = ~np.isnan(column.values)
        column_ranks = rank_values(column.values[is_known])[np.maximum(is_known.cumsum() - 1, 0)]
        ranks = ranks * (column_ranks.max() + 1) + column_ranks
    return rank_values(ranks) if len(columns) > 1 else ranks


def _count_reversals(times: Ints, store: ColumnStore, time_columns: Sequence[Column]) -> float:
    """Return how many rows step against the order of `times`; infinity if they are not sorted.

    Rows may be sorted in either direction, overall or within the values of another column.
    """
    fewer, more = _count_steps(steps := np.diff(times))
    time_indices = {column.index for column in time_columns}
    keys = (column.values for index, column in store.raw.items() if index not in time_indices)
    is_sorted = _is_sorted(steps, times.max()) or any(_is_sorted_within(times, k) for k in keys)
    return fewer if more and is_sorted else np.inf


def _is_sorted(steps: NDArray[Any], max_rank: np.int64) -> bool:
    """Return whether 90% of the nonzero `steps` between ranks have the same direction.

    Under a third may also step between 0 and `max_rank`, as quarters do at each new year.
    """
    fewer, more = _count_steps(steps)
    inner_fewer, inner_more = _count_steps(steps[abs(steps) != max_rank])
    return 9 * fewer <= more or (2 * fewer < more and 9 * inner_fewer <= inner_more)


def _is_sorted_within(times: Ints, key: NDArray[Any]) -> bool:
    """Return whether `times` run in one direction within each value of `key`, beyond chance."""
    times, key = times[:20_000], key[:20_000]
    order = np.argsort(key, kind="stable")
    is_same_key = key[order][1:] == key[order][:-1]
    fewer, more = _count_steps(np.diff(times[order])[is_same_key])
    pair_count = int(is_same_key.sum())
    key_count = len(times) - pair_count
    return not fewer and more >= min(20, key_count) and pair_count >= max(20, len(times) / 4)


def _count_steps(differences: Ints) -> list[int]:
    """Return the counts of positive and of negative `differences`, the smaller first."""
    return sorted([int((differences > 0).sum()), int((differences < 0).sum())])


def rank_values(values: NDArray[Any]) -> Ints:
    """Return the rank from 0 of each of `values` among the distinct ones."""
    return np.asarray(pd.factorize(values, sort=True)[0], np.int64)
