"""Detect sentinel values: numbers such as −9999 that stand for a missing value."""

import json
import re

import numpy as np

from outpredict.core.points import Floats
from outpredict.tables.columns import Column
from outpredict.tables.settings import ReadOptions

UNAMBIGUOUS_SENTINELS = (-9999, -99_999, -999_999)
"""Far below the other values of a feature, these are treated as missing without a setting."""
NINES_PATTERN = r"-?999+(\.9+)?"
"""Numbers such as −999 and 9999, of which even one cell can be a sentinel."""
SENTINEL_PATTERN = r"-([2-9]00|\d000+|(\d)\2\2+\d?|3276[78])|-?99+(\.9+)?"
"""Numbers such as −200, −888 and 99, which can be sentinels in any column."""
NEGATIVE_SENTINEL_PATTERN = r"-(\d0*|(\d)\2+\d?(\.9+)?)"
"""Numbers such as −1 and −50, which can be sentinels only if no other value is negative."""


def check_sentinels(
    column: Column, values: Floats, options: ReadOptions, scoring_only: bool = False
) -> None:
    """Raise an `InputError` if `values`, parsed from `column`, contain an undeclared sentinel.

    The message offers the settings `missing` and `genuine`. See `find_sentinel` for `scoring_only`.
    """
    if (sentinel := find_sentinel(values, options, scoring_only)) is not None:
        missing = [*(json.dumps(t, ensure_ascii=False) for t in options.missing), f"{sentinel:.7g}"]
        genuine = (f"{number:.7g}" for number in (*options.genuine, sentinel))
        column.raise_if_invalid(
            np.isclose(values, sentinel),
            "lies far from the other values, like a code for a missing value. If it is one, set "
            f"`missing: [{', '.join(missing)}]`; if it is a real value, set "
            f"`genuine: [{', '.join(genuine)}]`.",
        )


def find_sentinel(values: Floats, options: ReadOptions, scoring_only: bool = False) -> float | None:
    """Return the minimum or maximum of `values` if it is a likely sentinel. Every row is examined.

    Args:
        values: the numbers of one column, with NaN where missing.
        options: numbers in `options.genuine` are never sentinels.
        scoring_only: whether `values` are forecasts or their truth. One 9999 can then decide a
            ranking, so it suffices. Since a truth repeats for each forecaster, repetition is
            weak evidence, so a sentinel must consist of one nonzero digit, as −1 and −200 do.
    """
    for sign, extreme in ((-1, np.fmin.reduce(values)), (1, np.fmax.reduce(values))):
        literal = f"{extreme:.7g}"
        is_candidate = re.fullmatch(SENTINEL_PATTERN, literal) or re.fullmatch(
            NEGATIVE_SENTINEL_PATTERN, literal
        )
        has_one_digit = len(set(literal) - set("-.0")) == 1
        if (
            not is_candidate
            or float(literal) in options.genuine
            or (scoring_only and not has_one_digit)
        ):
            continue
        levels = np.unique(values[~np.isnan(values)])
        others = levels[~np.isclose(levels, extreme, rtol=0.02)]  # −998 can accompany −999
        # In a table to train on, a few high values are more often a cap than a sentinel.
        min_count = max(3, (0.002 if sign < 0 else 0.03) * np.count_nonzero(~np.isnan(values)))
        is_frequent = len(others) >= 5 and np.count_nonzero(values == extreme) >= min_count
        is_nines = re.fullmatch(NINES_PATTERN, literal) and (sign < 0 or scoring_only)
        if not is_frequent and not (is_nines and len(others) > 1):
            continue
        # A sentinel lies far from the nearest other value, relative to the interquartile range.
        nearest = others[0 if sign < 0 else -1]
        distance, spread = abs(extreme - nearest), np.ptp(np.quantile(others, [0.25, 0.75]))
        is_only_negative = others[0] >= 0 and re.fullmatch(NEGATIVE_SENTINEL_PATTERN, literal)
        is_typical = is_nines or (len(levels) > 8 and re.fullmatch(SENTINEL_PATTERN, literal))
        if (is_only_negative and is_frequent and distance > 1.5 * spread) or (
            is_typical and distance > max(3 * spread, abs(nearest))
        ):
            return float(literal)
    return None
