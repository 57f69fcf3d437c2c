"""Decide whether a column holds numbers, dates or text, and convert it. Ambiguity is an error."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from outpredict.core.errors import InputError
from outpredict.core.points import Floats
from outpredict.tables import text
from outpredict.tables.columns import Column
from outpredict.tables.dates import detect_dates
from outpredict.tables.settings import ReadOptions

MAX_MAGNITUDE = 1e100
"""The largest accepted absolute value. Sums of squared errors of larger values can overflow."""
MAX_ORDINAL_LEVELS = 12
"""Up to this many levels such as 1st, 2nd and 3rd are categories, not amounts in mixed units."""
CODE_PATTERN = r"^[A-Z][A-Za-z]?[A-Z./ -]*\d|^\d+-?[AC-JLN-Z][A-Z\d]*$|^\d+-\d|^[a-z]+[-_]?\d{3,}$"
"""Matches codes such as `QX 46134`, `12A`, `10-2` and `sku_123`, but not `5K` or `2M`."""
RANGE_PATTERN = r"^\d+ ?(\+|-\d+|(or )?more)$"
"""Matches bins such as `5+`, `1-4` and `3 or more`."""


def parse_column(column: Column, options: ReadOptions) -> Column:
    """Return `column` as dates or numbers if most of its cells are, and otherwise unchanged."""
    if column.values.dtype.kind == "f":
        column = replace(column, values=to_feature_values(column, options))
    if dates := detect_dates(column, options):
        return dates
    if column.levels is not None and (
        has_booleans(column, options) or has_numbers(column, options)
    ):
        hint = " If the column is not numeric, list it under `categories` or `exclude`."
        return replace(column, values=to_numbers(column, options, hint), levels=None)
    return column


def has_booleans(column: Column, options: ReadOptions) -> bool:
    """Return whether the text `column` holds only yes and no, or true and false."""
    is_boolean = text.match_tokens(column.levels, [*text.BOOLEAN_TOKENS])
    is_missing = text.is_missing_number(column.levels, options)
    return bool(is_boolean.any() and (is_boolean | is_missing).all())


def has_numbers(column: Column, options: ReadOptions) -> bool:
    """Return whether the text `column` is mostly amounts, not words or codes such as `QX 46134`."""
    levels, is_present = column.levels, ~text.is_missing_number(column.levels, options)
    # An amount has at most a short prefix before its first digit, as in `-USD 5`.
    has_early_digit = text.match_pattern(levels, r"^\PL{0,3}\pL{0,3}\PL{0,2}\d")
    if not column.is_majority(has_early_digit, is_present):
        return not is_present.any()
    cells, is_amount = text.strip_unit(levels, is_present)
    parses = [text.parse_numbers(cells, *separators) for separators in text.SEPARATOR_PAIRS]
    is_number = ~np.isnan(parses).all(axis=0)
    is_code = text.match_pattern(cells, CODE_PATTERN, ignore_case=False)
    code_count = (is_code & ~text.match_pattern(levels, text.CURRENCY_PATTERN)).sum()
    # Amounts are not padded with zeros, so `01` beside any word or code is itself a code.
    has_padded_codes = (
        text.match_pattern(levels, r"^0\d+$").any() and (is_present & ~is_number).any()
    )
    if not text.match_pattern(cells, r"^-?\d*[.,]\d+$").any() and (
        code_count >= max(3, len(levels) / 50)
        or has_padded_codes
        or (len(levels) <= MAX_ORDINAL_LEVELS and text.match_pattern(levels, RANGE_PATTERN).any())
    ):
        return False
    is_amount &= is_number | ~text.match_pattern(cells, text.DIGITS_PATTERN)  # excludes 1.2.3
    return column.is_majority(is_number, is_present) or (
        column.is_majority(is_amount, is_present) and int(is_amount.sum()) > MAX_ORDINAL_LEVELS
    )


def to_numbers(column: Column, options: ReadOptions, hint: str = "") -> Floats:
    """Return `to_feature_values`, with each float32 widened to its shortest decimal, such as 4.1.

    Targets and predictions need this, so that errors that are equal in decimal remain ties.
    """
    values = to_feature_values(column, options, hint)
    if not column.is_float32:
        return values
    return np.asarray(pa.array(values.astype(np.float32)).cast(pa.string()).cast(pa.float64()))


def to_feature_values(column: Column, options: ReadOptions, hint: str = "") -> Floats:
    """Convert `column` to float64, with NaN where missing and 1 and 0 for booleans.

    Raises:
        InputError: a cell is not a finite number. `hint` is appended to the message.
    """
    values = column.values
    if column.has_dates:
        column.raise_if_invalid(~np.isnat(values), "is a date, where a number is needed.")
        values = np.full(len(values), np.nan)
    elif column.levels is not None:
        values = _parse_levels(column, options, hint)[values]
    if options.missing_numbers:
        values = np.where(np.isin(values, options.missing_numbers), np.nan, values)
    if np.fmax.reduce(values) > MAX_MAGNITUDE or np.fmin.reduce(values) < -MAX_MAGNITUDE:
        problem = f"is infinite or beyond ±{MAX_MAGNITUDE:g}. Correct the cell, or empty it."
        column.raise_if_invalid(abs(values) > MAX_MAGNITUDE, problem)
    return values


def read_amounts(column: Column, options: ReadOptions, setting: str) -> Floats:
    """Return `column`, which `setting` names. Every row must have a finite number of at least 0."""
    problem = f"is not a valid `{setting}`. Every row needs a finite number of at least 0."
    if column.values.dtype.kind == "f":
        column.raise_if_invalid(np.isinf(column.values), problem)
    values = to_numbers(column, options, f" The column is the `{setting}`.")
    column.raise_if_invalid(~(values >= 0), problem)
    return values


def read_weights(column: Column, options: ReadOptions) -> Floats:
    """Return `column` as sample weights, which must be finite, at least 0, and not all 0."""
    weights = read_amounts(column, options, "weight")
    if not weights.any():
        raise InputError(
            f"every `weight` in column {column.name!r} of {column.reader.name} is 0. At least one "
            "row needs a positive weight.",
            ("data", "weight"),
        )
    return weights


def _parse_levels(column: Column, options: ReadOptions, hint: str) -> Floats:
    """Return the number for each level of the text `column`; NaN for a missing value.

    If the separators in `options` leave cells unparsed, other separators are used, provided that
    all that fit give the same numbers. `hint` ends the error for a cell that is not a number.
    """
    is_present = ~text.is_missing_number(column.levels, options)
    if has_booleans(column, options):
        return np.where(is_present, text.match_tokens(column.levels, ["true", "yes"]), np.nan)
    cells, _ = text.strip_unit(column.levels, is_present)
    values = text.parse_numbers(cells, options.decimal, options.thousands)
    values[~is_present] = np.nan
    is_unparsed = is_present & np.isnan(values)
    if not is_unparsed.any():
        return values
    has_digits = is_present & text.match_pattern(cells, text.DIGITS_PATTERN)
    parses = text.find_number_parses(cells.filter(has_digits))
    candidates = np.array([*parses.values()])
    if parses and (candidates == candidates[0]).all():
        values[has_digits], is_unparsed = candidates[0], is_unparsed & ~has_digits
    elif parses and (is_ambiguous := (is_unparsed & has_digits)[column.values]).any():
        index = np.flatnonzero(has_digits).searchsorted(column.values[is_ambiguous][0])
        settings = [
            f'`decimal: "{decimal}"`'
            + (f' and `thousands: "{thousands}"`' if thousands else "")
            + f" to read it as {numbers[index]:.15g}"
            for (decimal, thousands), numbers in parses.items()
        ]
        column.raise_if_invalid(is_ambiguous, f"is ambiguous. Set {', or '.join(settings)}.")
    advice = "Correct the cell, delete the row, or list the value under `missing`."
    column.raise_if_invalid(is_unparsed[column.values], f"is not a number. {advice}{hint}")
    return values
