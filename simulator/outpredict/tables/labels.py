"""Encode a target of class labels, and rivals' predictions of it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from outpredict.core.errors import InputError, suggest
from outpredict.core.points import Floats
from outpredict.tables import text
from outpredict.tables.columns import Column
from outpredict.tables.dates import detect_dates
from outpredict.tables.features import count_categories
from outpredict.tables.names import format_names
from outpredict.tables.parsing import has_booleans, has_numbers, to_numbers
from outpredict.tables.settings import ReadOptions

MAX_CLASSES = 1000
"""A column with more distinct values than this holds names, free text or amounts."""
POSITIVE_KEY = ("data", "positive")


def has_class_labels(column: Column, options: ReadOptions) -> bool:
    """Return whether `column` holds words or booleans, and not dates or mostly numbers."""
    is_text = column.levels is not None and not has_numbers(column, options)
    return is_text and detect_dates(column, options) is None


@dataclass(frozen=True)
class ClassLabels:
    """The classes of a target.

    Attributes:
        labels: the sorted labels, except that the positive one of two classes is last.
        has_positive: whether there are two classes and the positive one is known.
    """

    labels: tuple[Any, ...]
    has_positive: bool

    @classmethod
    def from_column(
        cls,
        column: Column,
        options: ReadOptions,
        positive: bool | str | None,
        extra_labels: Iterable[Any] = (),
    ) -> Self:
        """Collect the labels in `column`, and `extra_labels`, which need not occur in it.

        `positive` names the positive one of two classes. By default it is yes, true or 1.
        """
        observed = find_distinct_labels(column, options)
        labels = list({normalize_label(k): k for k in (*extra_labels, *observed)}.values())
        labels.sort(key=lambda label: (isinstance(label, str), label))
        if not 2 <= len(labels) <= MAX_CLASSES or len(observed) == len(column.values) > 20:
            raise InputError(
                f"column {column.name!r} of {column.reader.name} has {len(labels):,} distinct "
                f"value(s) in {len(column.values):,} rows. A target must be numeric, or have from "
                f"2 to {MAX_CLASSES:,} classes that repeat.",
                ("data", "target"),
            )
        if positive is not None and len(labels) > 2:
            message = f"`positive` requires two classes, but there are {len(labels)}. Remove it."
            raise InputError(message, POSITIVE_KEY)
        keys = list(map(normalize_label, labels))
        positive_key = normalize_label(True if positive is None else positive)
        if positive is not None and positive_key not in keys:
            hint = suggest(positive, map(str, labels))
            message = f"column {column.name!r} has no class {positive!r}. {hint}"
            raise InputError(message, POSITIVE_KEY)
        has_positive = positive is not None or set(keys) == {0, 1}
        is_reversed = has_positive and keys[0] == positive_key
        return cls(tuple(labels[::-1] if is_reversed else labels), has_positive)

    def encode_labels(self, column: Column, options: ReadOptions) -> Floats:
        """Return the class index of each row of `column`: NaN if missing, −1 if not a class."""
        if column.levels is None:
            levels, codes = np.unique(to_numbers(column, options), return_inverse=True)
            is_missing, values = np.isnan(levels), levels.tolist()
        else:
            codes, values = column.values, column.levels.to_pylist()
            is_missing = text.is_missing_number(column.levels, options)
        index_by_key = {normalize_label(label): index for index, label in enumerate(self.labels)}
        indices = np.array([index_by_key.get(normalize_label(v), -1) for v in values], float)
        return np.where(is_missing & (indices < 0), np.nan, indices)[codes]

    def parse_predictions(self, column: Column, options: ReadOptions) -> Floats:
        """Return a rival's `column` as class indices if it holds labels, else as probabilities."""
        indices = self.encode_labels(column, options)
        is_unknown = indices < 0
        if not is_unknown.any():
            return indices
        problem = (
            f"is neither a class ({format_names(list(map(str, self.labels)), 10)}) nor a "
            "probability. Correct the cell, or empty it."
        )
        if has_class_labels(column, options):
            column.raise_if_invalid(is_unknown, problem)
        probabilities = to_numbers(column, options)
        if (is_out_of_range := (probabilities < 0) | (probabilities > 1)).any():
            # Report a cell that is neither, if any. Otherwise labels and probabilities are mixed.
            column.raise_if_invalid(is_unknown & is_out_of_range, problem)
            column.raise_if_invalid(is_unknown, problem)
        if len(self.labels) == 2 and not self.has_positive:
            first, second = (json.dumps(str(label), ensure_ascii=False) for label in self.labels)
            raise InputError(
                f"column {column.name!r} holds probabilities, but their class is not known. "
                f"Set `positive: {first}` or `positive: {second}`.",
                POSITIVE_KEY,
            )
        return probabilities

    def describe_classes(self) -> str:
        """Return the note that lists the classes, and says which one a probability refers to."""
        positive = f"; a single number is the probability of {self.labels[-1]}"
        names = format_names(list(map(str, self.labels)))
        return f"classes: {names}{positive if len(self.labels) == 2 else ''}"


def find_distinct_labels(column: Column, options: ReadOptions) -> list[Any]:
    """Return the sorted labels in `column`, as the numbers, booleans or strings of pandas."""
    if not has_class_labels(column, options):
        numbers = np.unique(to_numbers(column, options))
        return [int(n) if n.is_integer() else n for n in numbers[~np.isnan(numbers)].tolist()]
    if has_booleans(column, options):  # beside yes and no, a dash is missing and not a class
        is_missing = text.is_missing_number(column.levels, options)
        column = replace(column, levels=pc.if_else(is_missing, "", column.levels))
    labels = {normalize_label(v): v for v in reversed(count_categories(column, options))}.values()
    return [False, True] if set(map(str.lower, labels)) == {"false", "true"} else sorted(labels)


def normalize_label(label: Any) -> float | str:
    """Return the key by which `label` is compared: 1, 1.0, "1", true and "Yes" have one key."""
    key = text.normalize_category(str(label))
    try:
        number = float(text.BOOLEAN_TOKENS.get(key, key))
    except ValueError:
        return key
    return number if np.isfinite(number) else key
