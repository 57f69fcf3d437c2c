"""Format numbers for sentences and for table columns. None and NaN stand for a missing value."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from outpredict.analysis.rows import Row

MISSING = "–"

_ZERO_TOLERANCE = 1e-13
_MAX_DECIMALS = 8
_MAX_HEADER_CHARACTERS = 56
_MIN_FIXED_POINT, _MAX_FIXED_POINT = 1e-6, 1e9
"""Magnitudes outside this range are written in scientific notation."""


def to_float(value: float | None) -> float:
    """Return `value`, or NaN in place of the None that JSON rows have."""
    return math.nan if value is None else value


def format_column(values: Iterable[float | None], digits: int = 4) -> list[str]:
    """Format all `values` alike, giving the median magnitude `digits` significant digits."""
    numbers = np.array(list(values), float)
    magnitudes = np.abs(numbers[np.isfinite(numbers) & (np.abs(numbers) > _ZERO_TOLERANCE)])
    median = np.median(magnitudes) if len(magnitudes) else 10.0 ** (digits - 1)
    spec = f"z,.{max(0, digits - 1 - math.floor(math.log10(median)))}f"
    if median < _MIN_FIXED_POINT or magnitudes.max(initial=0) >= _MAX_FIXED_POINT:
        spec = f".{digits - 1}e"
    return [MISSING if math.isnan(number) else format(number, spec) for number in numbers]


def format_number(value: float | None, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits."""
    return format_column([value], digits)[0]


def format_field(rows: Iterable[Row], key: str, digits: int = 4) -> list[str]:
    """Format the field `key` of all `rows` as one column."""
    return format_column((row[key] for row in rows), digits)


def format_percent(fraction: float | None, decimals: int = 1) -> str:
    """Format `fraction` as a percentage with `decimals` decimals."""
    return MISSING if math.isnan(to_float(fraction)) else f"{fraction:z.{decimals}%}"


def format_interval(
    value: float | None, low: float | None, high: float | None, unit: str = ""
) -> str:
    """Format `value` with its interval, as in `0.0132 (95% CI 0.0130 to 0.0134)`.

    `unit` follows the value. Without an interval from `low` to `high`, only the value is shown.
    """
    (value_text,), (bounds,) = format_interval_columns([{"": value, "low": low, "high": high}], "")
    value_text += "" if value_text == MISSING else unit
    return value_text + (
        "" if bounds == MISSING else f" (95% CI {bounds}{'%' if unit == '%' else ''})"
    )


def format_row_interval(row: Row, key: str) -> str:
    """Format the field `key` of `row` with the interval in its fields `low` and `high`."""
    return format_interval(row.get(key), row.get("low"), row.get("high"))


def format_interval_columns(
    rows: Sequence[Row], key: str, min_digits: int = 1
) -> tuple[list[str], list[str]]:
    """Return a column of the field `key` of `rows`, and a column of `low to high`.

    Both have the same decimals: enough to show the median interval's width with two digits, the
    median bound with `min_digits`, and the sign of every bound, since that sign says whether a
    difference is significant.
    """
    table = np.array([[row.get(name) for name in (key, "low", "high")] for row in rows], float)
    values, lows, highs = table.reshape(-1, 3).T
    has_interval = highs - lows > 1e-12 * np.abs(values)
    texts = format_column(table.flat)
    if has_interval.any():
        bounds = np.abs([lows[has_interval], highs[has_interval]])
        # In a table, one bound that is almost 0 must not lengthen the numbers of every row.
        negligible = np.maximum(
            (highs - lows)[has_interval] / 1000 if len(rows) > 1 else 0, _ZERO_TOLERANCE
        )
        resolution = min(
            np.median((highs - lows)[has_interval]) / 10,
            np.median(bounds) / 10 ** (min_digits - 1),
            bounds[bounds > negligible].min(initial=np.inf),
        )
        if resolution >= 10.0**-_MAX_DECIMALS and bounds.max() < _MAX_FIXED_POINT:
            spec = f"z,.{max(0, -math.floor(math.log10(resolution)))}f"
            texts = [MISSING if math.isnan(value) else format(value, spec) for value in table.flat]
    return texts[::3], [
        f"{low} to {high}" if is_shown else MISSING
        for low, high, is_shown in zip(texts[1::3], texts[2::3], has_interval, strict=True)
    ]


def abbreviate_names(names: Sequence[str], numbers: Sequence[str] = ()) -> list[str]:
    """Return a matrix's headers: a sweep's values, or `names` if short, or else `numbers`.

    `numbers` are by default `#1`, `#2` and so on.
    """
    prefix = names[0][: names[0].rfind("=") + 1]
    if prefix and all(name.startswith(prefix) for name in names):
        names = [name.removeprefix(prefix).removesuffix(")") for name in names]
    if sum(max(len(name), 7) for name in names) <= _MAX_HEADER_CHARACTERS:
        return list(names)
    return list(numbers) or [f"#{index + 1}" for index in range(len(names))]
