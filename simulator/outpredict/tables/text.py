"""Match and parse the text of cells, vectorized over Arrow arrays."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outpredict.core.points import Floats, Mask
from outpredict.tables.settings import ReadOptions

MISSING_TEXT_TOKENS = [
    *("", "n/a", "N/A", "#N/A", "<NA>", "nan", "NaN", "NaT", "null", "NULL", "\\N", "?")
]
"""Tokens that denote a missing value even in a text column, where `None` and `-` are values."""
MISSING_NUMBER_TOKENS = [
    *map(str.lower, MISSING_TEXT_TOKENS),
    *("na", "n.a.", "none", ".", "-", "–", "—"),
]
WHITESPACE = " \t\r\n\0\xa0\u202f\u3000\u200b\ufeff"
BOOLEAN_TOKENS = {"false": 0, "no": 0, "true": 1, "yes": 1}
MULTIPLIER_PATTERN = r"\W?(k|m|mn|b|bn|%)"
"""Suffixes that change a number's scale, so that they can't be mixed with bare numbers."""
SEPARATOR_PAIRS = [(d, t) for d in ".," for t in (None, ",", ".", " ", "'") if d != t]
"""Each (decimal, thousands) combination."""
CURRENCY_PATTERN = "USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY"
DIGITS_PATTERN = r"^[-+−]?[.,]?\d[\d.,'’\pZ]*(e[-+]?\d+)?$"


def to_mask(flags: pa.Array) -> Mask:
    """Convert the Arrow booleans `flags` to NumPy, with False for null."""
    return np.asarray(flags.fill_null(False), bool)


def match_pattern(cells: pa.Array, pattern: str, ignore_case: bool = True) -> Mask:
    """Return which `cells` contain a match of the RE2 `pattern`."""
    return to_mask(pc.match_substring_regex(cells, pattern, ignore_case=ignore_case))


def match_tokens(cells: pa.Array, tokens: list[str]) -> Mask:
    """Return which `cells` equal one of `tokens`, ignoring case."""
    token_array = pa.array([token.strip().lower() for token in tokens], cells.type)
    return to_mask(pc.is_in(pc.utf8_lower(cells), token_array))


def normalize_category(value: str) -> str:
    """Return `value` trimmed, in lower case and Unicode NFKD form, without a final full stop."""
    return unicodedata.normalize("NFKD", value).strip(WHITESPACE).lower().rstrip(".")


def is_missing_number(cells: pa.Array, options: ReadOptions) -> Mask:
    """Return which `cells` of a column of numbers or dates denote a missing value."""
    return match_tokens(cells, MISSING_NUMBER_TOKENS + options.missing)


def is_missing_text(levels: pa.Array, options: ReadOptions) -> Mask:
    """Return which `levels` of a text column are missing. Among country codes, `NA` is a value."""
    code_count = match_pattern(levels, "^[A-Z]{2}$", ignore_case=False).sum()
    tokens = pa.array(MISSING_TEXT_TOKENS + (["NA"] if code_count < 2 else []), levels.type)
    return to_mask(pc.is_in(levels, tokens)) | match_tokens(levels, options.missing)


def parse_numbers(cells: pa.Array, decimal: str = ".", thousands: str | None = None) -> Floats:
    """Parse trimmed `cells` with the separators `decimal` and `thousands`; NaN where invalid."""
    point = re.escape(decimal)
    sep = {" ": r"\pZ", "'": "['’]"}.get(thousands or "", f"[{thousands}]")
    # Groups of two digits are the Indian convention, as in 12,34,567.
    grouped = rf"(\d+|[1-9]\d?\d?(({sep}\d\d)*|({sep}\d\d\d)*){sep}\d\d\d)"
    integer = grouped if thousands else r"\d+"
    cells = pc.replace_substring(cells, "−", "-")
    is_valid = match_pattern(cells, rf"^[-+]?({integer}({point}\d*)?|{point}\d+)(e[-+]?\d+)?$")
    cells = cells.filter(is_valid)
    if thousands:
        cells = pc.replace_substring_regex(cells, sep, "")
    values = np.full(len(is_valid), np.nan)
    values[is_valid] = pc.replace_substring(cells, ",", ".").cast(pa.float64())
    return values


def find_number_parses(cells: pa.Array) -> dict[tuple[str, str | None], Floats]:
    """Return the numbers in `cells`, keyed by the (decimal, thousands) pair that parses them all.

    Each decimal separator has at most one entry, so two entries mean that either could be meant.
    """
    parses = {}
    for decimal in ".,":
        for separators in (pair for pair in SEPARATOR_PAIRS if pair[0] == decimal):
            if not np.isnan(values := parse_numbers(cells, *separators)).any():
                parses[separators] = values
                break
    return parses


def strip_unit(cells: pa.Array, is_present: Mask) -> tuple[pa.Array, Mask]:
    """Rewrite amounts such as `$5`, `(5)` and `5 kg` in `cells` as bare numbers.

    Only the most frequent unit is removed, so that grams are never read as kilograms.

    Returns:
        The rewritten cells, and a mask of those among `is_present` that have an amount's syntax.
    """
    # Accountants write −5 as (5) or 5-.
    cells = pc.replace_substring_regex(cells, r"^\((.*\d.*)\)$|^(.*\d)-$", r"-\1\2")
    parts = pc.extract_regex(
        cells,
        r"^(?P<sign>[-+−]?)(?P<prefix>(?:[A-Z]{0,2}\p{Sc}|" + CURRENCY_PATTERN + r")?)\pZ?"
        r"(?P<number>[-+−]?[.,]?\d(?:[\d.,'’\pZ]*\d)?)"
        r"\pZ?(?P<suffix>(?:[\pL\p{Sc}%°][^\d\pZ]*)?)$",
    )
    is_amount = to_mask(parts.is_valid()) & is_present
    sign, prefix, number, suffix = parts.flatten()
    empty = pa.scalar("", cells.type)
    units = pc.binary_join_element_wise(prefix, suffix, empty)
    counts = units.filter(is_amount & ~match_tokens(units, [""])).value_counts()
    if len(counts):
        unit = counts.field("values")[int(np.argmax(counts.field("counts")))]
        has_unit = to_mask(pc.equal(units, unit))
        share = has_unit.sum() / is_amount.sum()
        is_multiplier = re.fullmatch(MULTIPLIER_PATTERN, unit.as_py().lower())
        if share == 1 or (share > 0.5 and not is_multiplier):
            cells = pc.if_else(has_unit, pc.binary_join_element_wise(sign, number, empty), cells)
    return cells, is_amount
