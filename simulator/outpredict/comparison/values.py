"""Convert the columns of truths, forecasts and quantile levels to numbers."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from outpredict.comparison.components import (
    LEVEL_DECIMALS,
    match_class_columns,
    order_class_columns,
    strip_common_words,
)
from outpredict.comparison.settings import CompareSettings
from outpredict.core.errors import InputError
from outpredict.core.forms import PROBABILITY_SUM_TOLERANCE, Form
from outpredict.core.limits import afford
from outpredict.core.points import Floats, Ints
from outpredict.tables import text
from outpredict.tables.columns import Column
from outpredict.tables.labels import (
    ClassLabels,
    find_distinct_labels,
    has_class_labels,
    normalize_label,
)
from outpredict.tables.names import format_names
from outpredict.tables.parsing import has_numbers, to_numbers
from outpredict.tables.schema import ColumnKind, InferenceContext, infer_column
from outpredict.tables.sentinels import check_sentinels
from outpredict.tables.settings import ReadOptions


class NumberParser:
    """Parses a numeric truth and its forecasts.

    Args:
        truth_column: the column of the truth.
        options: the file format.
        is_probability: whether forecasts must lie between 0 and 1.

    Attributes:
        truth: each row's truth, or NaN.
    """

    labels: tuple[Any, ...] | None = None

    def __init__(
        self, truth_column: Column, options: ReadOptions, is_probability: bool = False
    ) -> None:
        self.options, self.is_probability = options, is_probability
        self.truth = to_numbers(truth_column, options)
        if np.isnan(self.truth).all():
            raise InputError(
                f"column {truth_column.name!r} of {truth_column.reader.name} is empty."
            )
        check_sentinels(truth_column, self.truth, options, scoring_only=True)

    def parse_candidate(self, column: Column) -> Floats | None:
        """Return the values of `column`, or None if it holds words, dates or row numbers."""
        if column.has_dates or (
            column.levels is not None and not has_numbers(column, self.options)
        ):
            return None
        values = self._parse_numbers(column, " If it is no forecast, name those with `forecasts`.")
        numbers = replace(column, values=values, levels=None)
        kind = infer_column(numbers, InferenceContext(self.options)).kind
        return values if kind in (ColumnKind.NUMBER, ColumnKind.CONSTANT) else None

    def parse_column(self, column: Column) -> Floats:
        """Return the forecast in each row of `column`."""
        values = self._parse_numbers(column)
        if self.is_probability:
            problem = "is not a probability between 0 and 1. Correct the cell, or empty it."
            column.raise_if_invalid(abs(values - 0.5) > 0.5, problem)
        check_sentinels(column, values, self.options, scoring_only=True)
        return values

    def parse_vectors(self, columns: Sequence[Column], form: Form, notes: list[str]) -> Floats:
        """Return rows × `columns`, for forecasts with a column for each entry of `form`."""
        _require_width(columns, form)
        return _stack_columns(columns, list(map(self.parse_column, columns)))

    def _parse_numbers(self, column: Column, hint: str = "") -> Floats:
        """Return the numbers in `column`; percentages of a probability become fractions.

        `hint` is appended to the error for a cell that is not a number.
        """
        values = to_numbers(column, self.options, hint)
        is_percent = _has_percentages(column) and (
            self.is_probability or np.isin(self.truth[~np.isnan(self.truth)], (0, 1)).all()
        )
        return values / 100 if is_percent else values


class ClassParser:
    """Parses a categorical truth, and forecasts that are labels or probabilities.

    Args:
        truth_column: the column of the truth.
        options: the file format.
        settings: the user's settings, of which `positive` is used.
        extra_labels: classes that are forecast but never observed.

    Attributes:
        truth: each row's class index, or NaN.
    """

    def __init__(
        self,
        truth_column: Column,
        options: ReadOptions,
        settings: CompareSettings,
        extra_labels: Sequence[Any] = (),
    ) -> None:
        self.options, self.observed = options, find_distinct_labels(truth_column, options)
        if len(self.observed) == 1 and not extra_labels:
            extra_labels = [_find_complement(self.observed[0], settings.positive)]
        self.classes = ClassLabels.from_column(
            truth_column, options, settings.positive, extra_labels
        )
        self.labels: tuple[Any, ...] = self.classes.labels
        indices = self.classes.encode_labels(truth_column, options)
        self.truth = np.where(indices >= 0, indices, np.nan)

    def find_unobserved_labels(
        self, forecasts: Mapping[str, Sequence[Column]], label_column: Column | None
    ) -> list[Any]:
        """Return the classes in `forecasts`, or in their `label_column`, that never occurred."""
        labels = find_distinct_labels(label_column, self.options) if label_column else []
        for columns in () if label_column else forecasts.values():
            if len(columns) == 1 and self._has_mostly_labels(columns[0]):
                labels += find_distinct_labels(columns[0], self.options)
        names = [column.name for column in max(forecasts.values(), key=len)]
        if len(names) > len(self.observed):
            matched = match_class_columns(names, self.observed).values()
            if len(matched) == len(self.observed):
                labels += [w for i, w in enumerate(strip_common_words(names)) if i not in matched]
        observed_keys = set(map(normalize_label, self.observed))
        by_key = {normalize_label(label): label for label in labels}
        return [label for key, label in by_key.items() if key not in observed_keys]

    def parse_candidate(self, column: Column) -> Floats | None:
        """Return the values of `column`, or None unless most are labels or probabilities."""
        with suppress(InputError):  # a column without a role can hold anything
            column = self._convert_percentages(column)
            indices = self.classes.encode_labels(column, self.options)
            values = np.where(indices >= 0, indices, np.nan)
            min_fraction = 0.5  # the other labels may be classes that never occurred
            if not has_class_labels(column, self.options):
                numbers, min_fraction = to_numbers(column, self.options), 0.9
                values = np.where((indices < 0) & (abs(numbers - 0.5) <= 0.5), numbers, values)
            if (~np.isnan(values)).sum() > min_fraction * (~np.isnan(indices)).sum():
                return values
        return None

    def parse_column(self, column: Column) -> Floats:
        """Return the class index, or the positive class's probability, in each row of `column`."""
        return self.classes.parse_predictions(self._convert_percentages(column), self.options)

    def parse_probabilities(self, column: Column) -> Floats:
        """Return the numbers in `column`, with percentages as fractions."""
        return to_numbers(self._convert_percentages(column), self.options)

    def parse_vectors(self, columns: Sequence[Column], form: Form, notes: list[str]) -> Floats:
        """Return rows × classes from a column for each class, and append the mapping to `notes`."""
        _require_width(columns, form)
        order = order_class_columns([column.name for column in columns], self.labels)
        columns = columns if order is None else [columns[index] for index in order]
        vectors = _stack_columns(columns, list(map(self.parse_probabilities, columns)))
        if abs(np.nanmedian(vectors.sum(axis=1)) / 100 - 1) < PROBABILITY_SUM_TOLERANCE:
            vectors /= 100
        if order is None:
            self._check_position_order(vectors, columns)
        pairs = [f"{c.name} is {label}" for c, label in zip(columns, self.labels, strict=True)]
        notes.append(
            f"probabilities{', by position' if order is None else ''}: {format_names(pairs)}"
        )
        return vectors

    def _check_position_order(self, vectors: Floats, columns: Sequence[Column]) -> None:
        """Raise if another order of `columns` fits the truth significantly better."""
        is_known = ~np.isnan(self.truth + vectors[:, 0])
        vectors, truth = vectors[is_known], self.truth[is_known].astype(np.intp)
        indicators = truth[:, None] == np.arange(len(columns))
        order = linear_sum_assignment(indicators.T @ vectors, maximize=True)[1]
        gains = (vectors[:, order] - vectors)[indicators]
        if gains.sum() > 3 * np.linalg.norm(gains):
            pairs = (f"{columns[i].name} is {k}" for i, k in zip(order, self.labels, strict=True))
            raise InputError(
                f"the columns {format_names([column.name for column in columns])} name no class, "
                f"so they are read in the order {format_names(list(map(str, self.labels)))}, "
                f"but the data suggests that {', '.join(pairs)}. Rename each to end in its class."
            )

    def _has_mostly_labels(self, column: Column) -> bool:
        """Return whether `column` holds labels, most of which are observed classes."""
        if not has_class_labels(column, self.options):
            values = self.parse_probabilities(column)
            if (values % 1 > 0).any() or (self.classes.has_positive and len(self.observed) > 1):
                return False
        indices = self.classes.encode_labels(column, self.options)
        return bool((indices >= 0).sum() > (indices < 0).sum())

    def _convert_percentages(self, column: Column) -> Column:
        if not _has_percentages(column):
            return column
        return replace(column, values=to_numbers(column, self.options) / 100, levels=None)


def _find_complement(label: Any, positive: bool | str | None) -> Any:
    """Return the other class of a truth in which only `label` occurs."""
    if positive is not None and normalize_label(positive) != normalize_label(label):
        return positive
    if normalize_label(label) not in (0, 1):
        return f"not {label}"
    if isinstance(label, str):
        return "no" if normalize_label(label) else "yes"
    return type(label)(not label)


def _has_percentages(column: Column) -> bool:
    return column.levels is not None and bool(text.match_pattern(column.levels, r"\d\pZ?%$").any())


def _require_width(columns: Sequence[Column], form: Form) -> None:
    if (len(columns),) != form.vector:
        expected = format_names(list(map(str, form.classes or form.levels or ())))
        raise InputError(
            f"a forecast has {len(columns)} columns ({format_names([c.name for c in columns])}), "
            f"but needs one for each of: {expected or 'one number'}. Several columns are the "
            "probabilities of the truth's classes, or the quantiles at `game.quantiles`."
        )


def _stack_columns(columns: Sequence[Column], values: Sequence[Floats]) -> Floats:
    """Return the `values` of `columns` as a matrix, in which each row must be full or empty."""
    matrix = np.column_stack(values)
    has_value = ~np.isnan(matrix).all(axis=1)
    for column, column_values in zip(columns, values, strict=True):
        problem = "leaves a forecast incomplete. Fill it, or empty the others."
        column.raise_if_invalid(has_value & np.isnan(column_values), problem)
    return matrix


def parse_levels(
    column: Column, options: ReadOptions, requested: Sequence[float] | None
) -> tuple[list[float], Ints]:
    """Return the levels to score, and the index of each row's level in `column`, or −1.

    The levels are the `requested` ones, or else all. Those such as 10 and 90 are percentages.
    """
    values = to_numbers(column, options)
    values = (values / 100 if np.fmin.reduce(values) >= 1 else values).round(LEVEL_DECIMALS)
    levels = np.unique(values[~np.isnan(values)])
    if not len(levels):
        raise InputError(f"column {column.name!r} of {column.reader.name} is empty.")
    if requested is None:
        problem = "is not a level between 0 and 1. Correct it, or set `game.quantiles`."
        column.raise_if_invalid((values <= 0) | (values >= 1), problem)
    elif len(missing := np.setdiff1d(np.round(requested, LEVEL_DECIMALS), levels)):
        raise InputError(
            f"`game.quantiles` has the level {missing[0]:g}, but column {column.name!r} has only "
            f"{format_names([f'{level:g}' for level in levels], 30)}."
        )
    else:
        levels = np.round(requested, LEVEL_DECIMALS)
    indices = levels.searchsorted(values)
    return levels.tolist(), np.where(levels.take(indices, mode="clip") == values, indices, -1)


def validate_forecasts(
    form: Form, values: Floats, describe_forecast: Callable[[int], str]
) -> tuple[Floats, int]:
    """Return `values` as full forecasts of `form`, and how many had crossing quantiles, now sorted.

    Raises:
        InputError: a forecast is invalid. `describe_forecast` gets its index, for the message.
    """
    afford(len(values) * form.width, "The forecasts")
    crossing_count = 0
    if form.levels and values.ndim == 2:
        crossing_count = int((np.diff(values) < 0).any(axis=1).sum())
        values = np.sort(values) if crossing_count else values
    with suppress(InputError):
        return form.read(values, (len(values),)), crossing_count
    # The form's error has no index, so find the shortest prefix of `values` that has an error.
    index = bisect_left(
        range(len(values)), True, key=lambda last: bool(_find_error(form, values[: last + 1]))
    )
    raise InputError(
        f"{describe_forecast(index)} is invalid: {_find_error(form, values[[index]])}. Correct it, "
        "or delete it."
    )


def _find_error(form: Form, values: Floats) -> InputError | None:
    """Return the error that `form` raises for the forecasts `values`, or None."""
    try:
        form.read(values, (len(values),))
    except InputError as error:
        return error
    return None
