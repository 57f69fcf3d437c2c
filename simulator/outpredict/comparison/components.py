"""Read from a column's name which quantile level, or which class, it holds."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from outpredict.core.errors import InputError
from outpredict.tables.labels import normalize_label
from outpredict.tables.names import format_names, tokenize_name

LEVEL_DECIMALS = 6
"""Levels are compared to this many decimals, which float32 and float64 agree on."""

_LEVEL_SUFFIX = re.compile(
    r"(?P<model>.*?)[\W_]*?(?:"
    r"(?<![a-z])(?P<side>lo|low|lower|hi|high|upper)[\W_]?(?P<width>\d+(\.\d+)?)%?"
    r"|(?<![a-z])(?:q|ql|p|quantile|percentile)[-_ ]?(?P<number>\d*\.\d+|\d\d\d?|5)"
    r"|(?<![\d.])(?P<bare>0\.\d+|\d+(\.\d+)?%)"
    r"|(?<![a-z])median)",
    re.IGNORECASE,
)

type QuantileColumns = dict[float, str]
"""One forecaster's column name for each quantile level."""


def parse_level(name: str) -> tuple[str, float] | None:
    """Return the model and the quantile level in `name`, such as ("ets", 0.05) in `ets-lo-90`."""
    if not (match := _LEVEL_SUFFIX.fullmatch(name.strip())):
        return None
    level = _parse_fraction(match["number"] or match["bare"] or "50")
    if match["side"]:
        sign = -1 if match["side"].lower().startswith("l") else 1
        level = 0.5 + sign * _parse_fraction(match["width"]) / 2
    return (match["model"], round(level, LEVEL_DECIMALS)) if 0 < level < 1 else None


def _parse_fraction(number: str) -> float:
    """Convert `0.9`, `90`, `97.5`, `1%`, `05` or `975` to a fraction."""
    if number.isdigit() and len(number) == 3:
        return int(number) / 1000
    value = float(number.removesuffix("%"))
    return value / 100 if value >= 1 or number.endswith("%") else value


def group_quantile_columns(names: Sequence[str]) -> dict[str, QuantileColumns]:
    """Return the quantile columns among `names`, by model."""
    groups: dict[str, QuantileColumns] = defaultdict(dict)
    for name in names:
        if parsed := parse_level(name):
            groups[parsed[0]][parsed[1]] = name
    return {model: columns for model, columns in groups.items() if _are_quantiles(columns)}


def _are_quantiles(columns: QuantileColumns) -> bool:
    """Return whether `columns` are one model's quantiles, unlike `ridge_0.1` and `ridge_0.5`."""
    matches = [match for name in columns.values() if (match := _LEVEL_SUFFIX.fullmatch(name))]
    if any(match["bare"] for match in matches):
        return len(columns) > 1 and all(round(1 - q, LEVEL_DECIMALS) in columns for q in columns)
    return len(columns) > 1 or any(match["side"] for match in matches)


def match_quantile_columns(names: Sequence[str]) -> QuantileColumns | None:
    """Return one forecaster's column `names` by level, or None unless each has its own level.

    The column `ets` among `ets-lo-90` and `ets-hi-90` is the median.
    """
    parsed = {name: pair for name in names if (pair := parse_level(name))}
    parsed = {model: (model, 0.5) for model, _ in parsed.values() if model in names} | parsed
    columns = {level: name for name, (_, level) in parsed.items()}
    return columns if len(columns) == len(names) else None


def select_levels(
    columns_by_model: Mapping[str, QuantileColumns], requested: Sequence[float] | None
) -> list[float]:
    """Return the `requested` levels, or else those that all models have a column for."""
    common = set.intersection(*map(set, columns_by_model.values()))
    levels = [round(level, LEVEL_DECIMALS) for level in requested or sorted(common)]
    for model, columns in columns_by_model.items():
        if not levels or not columns.keys() >= set(levels):
            raise InputError(
                f"the columns of {model!r} are named for the levels {sorted(columns)}, but "
                f"`game.quantiles` is {levels or 'unset'}. Set it to levels that every forecaster "
                f"has ({sorted(common) or 'there are none'}), or rename the columns."
            )
    return levels


def strip_common_words(names: Sequence[str]) -> list[str]:
    """Return each of `names` without the leading and trailing words that all of them share."""
    words = [re.findall(r"\d+|[^\d\s]+", tokenize_name(name)) for name in names]
    return [" ".join(rest) for rest in _strip_common_items(words)]


def _strip_common_items[T](sequences: Sequence[Sequence[T]]) -> list[Sequence[T]]:
    """Return `sequences` without their common prefix and suffix."""
    for _ in ("prefix", "suffix"):  # each pass reverses them
        columns = zip(*sequences, strict=False)
        length = len(list(takewhile(lambda items: len(set(items)) == 1, columns)))
        sequences = [sequence[length:][::-1] for sequence in sequences]
    return list(sequences)


def match_class_columns(names: Sequence[str], labels: Sequence[Any]) -> dict[int, int]:
    """Return the index in `names` of each of `labels` that exactly one column's name carries.

    A name carries a class if its distinctive part equals it, contains it, or abbreviates it.
    """
    label_words = strip_common_words([*map(str, labels), ""])[:-1]
    name_words = strip_common_words(names)
    name_letters = _strip_common_items([name.casefold() for name in names])
    tests: tuple[Callable[[int, int], bool], ...] = (
        lambda name, label: normalize_label(labels[label]) == normalize_label(name_words[name]),
        lambda name, label: label_words[label] in (name_words[name], name_letters[name]),
        lambda name, label: f" {label_words[label]} " in f" {name_words[name]} ",
        lambda name, label: any(
            _is_abbreviation(part, label_words[label])
            for part in (name_words[name], str(name_letters[name]))
        ),
    )
    matches: dict[int, int] = {}
    for test in tests:
        free_names = set(range(len(names))) - set(matches.values())
        free_labels = set(range(len(labels))) - matches.keys()
        pairs = [(label, name) for label in free_labels for name in free_names if test(name, label)]
        for label, name in pairs:
            if sum(label == other or name == column for other, column in pairs) == 1:
                matches[label] = name
    return matches


def _is_abbreviation(first: str, second: str) -> bool:
    """Return whether one word starts with the other, as `home` does with `h`."""
    is_prefix = first.startswith(second) or second.startswith(first)
    return is_prefix and first[:1].isalpha() and second[:1].isalpha()


def order_class_columns(names: Sequence[str], labels: Sequence[Any]) -> list[int] | None:
    """Return the index in `names` of each of `labels`; None if no name carries any class.

    Raises:
        InputError: the names carry some classes, but leave the others ambiguous.
    """
    if not (matches := match_class_columns(names, labels)):
        return None
    unmatched = sorted(set(range(len(names))) - set(matches.values()))
    # One remaining column is the remaining class, unless the columns may be numbered from 1.
    if len(unmatched) > 1 or any(strip_common_words(names)[index].isdigit() for index in unmatched):
        missing = [str(label) for index, label in enumerate(labels) if index not in matches]
        raise InputError(
            f"the columns {format_names([names[index] for index in unmatched])} can't be matched "
            f"to the classes {format_names(missing)}. Rename each to end in its class, such as "
            f"p_{missing[0]}."
        )
    return [matches[label] if label in matches else unmatched[0] for label in range(len(labels))]
