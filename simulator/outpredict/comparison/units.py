"""Group the rows of a long table into units: the things that are forecast."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from outpredict.comparison.candidates import is_descriptor_name, is_statistic_name
from outpredict.comparison.components import parse_level
from outpredict.comparison.settings import format_options
from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Ints, Mask
from outpredict.tables.columns import Column
from outpredict.tables.keys import normalize_keys
from outpredict.tables.names import format_names, tokenize_name
from outpredict.tables.settings import ReadOptions

_MAX_LEVEL_COUNT = 101


def encode_keys(column: Column, options: ReadOptions) -> Ints:
    """Return a code for each row of `column`, equal for equal keys, from 0 by first appearance."""
    if column.levels is not None:
        return normalize_keys(column, options)[0]
    return np.asarray(pd.factorize(column.values, use_na_sentinel=False)[0], np.int64)


def combine_codes(codes: Iterable[Ints]) -> Ints:
    """Return a code for each distinct combination of `codes`, from 0 by first appearance.

    Each array of `codes` must be non-negative. A single one is returned unchanged.
    """
    combined, *others = codes
    for other in others:
        if int(combined.max()) * (count := int(other.max()) + 1) > 2**62:  # int64 could overflow
            combined = pd.factorize(combined)[0]
        combined = combined * count + other
    return np.asarray(pd.factorize(combined)[0]) if others else combined


def count_combinations(first: Ints, second: Ints) -> int:
    """Return the number of distinct pairs of the codes `first` and `second`."""
    combined = np.sort(first * (second.max() + 1) + second)  # far quicker than hashing millions
    return 1 + int(np.count_nonzero(np.diff(combined)))


def format_remainder(count: int) -> str:
    """Return the end of a message that shows one of `count` cases."""
    return f" (and {count - 1:,} more like it)" if count > 1 else ""


class UnitIndex:
    """The unit of each row. Rows that are equal in the key `columns` are one unit.

    Attributes:
        codes: each row's unit, from 0 in order of appearance.
        first_rows: each unit's first row.
    """

    def __init__(self, columns: Sequence[Column], options: ReadOptions) -> None:
        self.columns, self.options = columns, options
        self.codes = combine_codes(encode_keys(column, options) for column in columns)
        # The running maximum of the codes rises exactly where a new unit appears.
        self.first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(self.codes), prepend=-1))

    def __len__(self) -> int:
        return len(self.first_rows)

    def describe_unit(self, row: int) -> str:
        """Return the key of the unit of `row`, such as `store=7, week=12`."""
        return ", ".join(f"{column.name}={column.format_cell(row)}" for column in self.columns)

    def collect_truth(self, values: Floats, column: Column) -> Floats:
        """Return each unit's truth, from any row whose entry in `values` is not NaN.

        Raises:
            InputError: the truth `column` has two values for one unit, or one for an empty key.
        """
        is_known = ~np.isnan(values)
        has_no_key = np.logical_and.reduce([key.is_missing(self.options) for key in self.columns])
        problem = "leaves its row without a `unit`. Fill it, or delete the row."
        self.columns[0].raise_if_invalid(is_known & has_no_key, problem)
        source_rows, known_rows = self.first_rows.copy(), np.flatnonzero(is_known)[::-1]
        source_rows[self.codes[known_rows]] = known_rows  # the last assignment wins
        truth = values[source_rows]
        self._raise_if_different(
            column,
            is_known & (values != truth[self.codes]),
            source_rows,
            "A unit has one truth. Correct it; or, if these are different things, add "
            f"{column.name} to `unit`.",
        )
        return truth

    def find_differing_rows(self, column: Column) -> Mask:
        """Return the rows in which `column` differs from the first row of their unit."""
        codes = encode_keys(column, self.options)
        return np.asarray(codes != codes[self.first_rows][self.codes])

    def require_constant(self, column: Column, problem: str) -> None:
        """Raise an `InputError` that ends with `problem` if `column` varies within a unit."""
        self._raise_if_different(column, self.find_differing_rows(column), self.first_rows, problem)

    def _raise_if_different(
        self, column: Column, is_different: Mask, reference_rows: Ints, problem: str
    ) -> None:
        """Raise for the first row that `is_different` from its unit's row in `reference_rows`."""
        if is_different.any():
            row = int(is_different.argmax())
            other_row = reference_rows[self.codes[row]]
            raise InputError(
                f"{column.reader.name}, {column.describe_rows([other_row, row])}: {column.name} is "
                f"{column.format_cell(other_row)!r} and {column.format_cell(row)!r} for the unit "
                f"{self.describe_unit(row)}"
                f"{format_remainder(len(np.unique(self.codes[is_different])))}. {problem}"
            )


class UnitInference:
    """Checks the default unit of a long table, which is all the `columns` without another role.

    Args:
        columns: the candidates.
        owners: the columns that tell apart the rows of a unit: the model, and any quantile level.
        truth: each row's truth, or NaN.
        options: the file format.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        owners: Sequence[Column],
        truth: Floats,
        options: ReadOptions,
    ) -> None:
        self.columns, self.truth = {column.name: column for column in columns}, truth
        self.codes = {column.name: encode_keys(column, options) for column in columns}
        self.owner_codes = combine_codes(encode_keys(column, options) for column in owners)

    def remove_outputs(self, is_specified: bool) -> list[str]:
        """Remove and return the columns that hold another output of each model.

        Such a column is not needed to tell a model's rows apart, and splits units by varying
        between models. One with fractional numbers can't be a key, so it is removed.

        Raises:
            InputError: such a column has no fractions, so it may be a key. If the unit
                `is_specified` by a known layout, columns named like keys, such as a forecast
                date, stay in the unit instead.
        """
        all_units = combine_codes(self.codes.values())
        forecast_count = count_combinations(all_units, self.owner_codes)
        if forecast_count == (all_units.max() + 1) * (self.owner_codes.max() + 1):
            return []  # every model has every unit
        key, units = list(self.codes), all_units
        for name in sorted(key, key=lambda n: (not self._has_fractions(n), -self.codes[n].max())):
            if rest := [other for other in key if other != name]:
                merged = combine_codes(self.codes[other] for other in rest)
                is_key = count_combinations(merged, self.owner_codes) == forecast_count
                if is_key and self._has_one_truth(merged):
                    key, units = rest, merged
        outputs = [
            name
            for name, codes in self.codes.items()
            if name not in key and count_combinations(units, codes) > units.max() + 1
        ]
        outputs = [name for name in outputs if not (is_specified and is_descriptor_name(name))]
        if doubtful := [name for name in outputs if not self._has_fractions(name)]:
            raise InputError(
                f"`unit` is needed, because {format_names(doubtful)} differs between forecasters "
                "whose other columns agree. If it describes the forecast, give "
                f"{format_options(unit=[name for name in self.codes if name not in outputs])}. If "
                f"it is part of what is forecast, give {format_options(unit=list(self.codes))}."
            )
        for name in outputs:
            del self.codes[name], self.columns[name]
        return outputs

    def remove_levels(self) -> Column | None:
        """Remove and return a column of quantile levels, if its name and its values say so.

        Raises:
            InputError: only its values or only its name say so.
        """
        for name, column in self.columns.items():
            if column.has_dates or not 0 < self.codes[name].max() < _MAX_LEVEL_COUNT:
                continue
            is_named = tokenize_name(name).startswith(("quantile", "percentile"))
            is_fraction = column.levels is None and np.nanmax(abs(column.values - 0.5)) < 0.5
            rest = [other for other in self.codes if other != name]
            if not rest or not (is_named or is_fraction or _has_level_labels(column)):
                continue
            merged = combine_codes(self.codes[other] for other in rest)
            is_repeated = count_combinations(merged, self.codes[name]) > merged.max() + 1
            if is_repeated and self._has_one_truth(merged):
                if is_named and is_fraction:
                    return self.columns.pop(name)
                raise InputError(
                    f"column {name!r} may hold quantile levels. If so, "
                    f"{'' if column.levels is None else 'write them as numbers, and '}give "
                    f"{format_options(quantile=name)}. If it is part of what is forecast, give "
                    f"{format_options(unit=list(self.codes))}."
                )
        return None

    def _has_fractions(self, name: str) -> bool:
        values = self.columns[name].values
        return values.dtype.kind == "f" and bool((values % 1 > 0).any())

    def _has_one_truth(self, units: Ints) -> bool:
        """Return whether all the known truths within each of the codes `units` are equal."""
        is_known, truth = ~np.isnan(self.truth), np.empty(units.max() + 1)
        truth[units[is_known]] = self.truth[is_known]
        return bool((truth[units[is_known]] == self.truth[is_known]).all())


def _has_level_labels(column: Column) -> bool:
    """Return whether `column` has values such as `q10` or `lower`, or as 10, 50 and 90."""
    if column.levels is not None:
        labels = [label for label in column.levels.to_pylist() if label]
        return sum(bool(parse_level(label) or is_statistic_name(label)) for label in labels) > 1
    values = np.unique(column.values[~np.isnan(column.values)])
    return bool(values[0] > 0 and np.allclose(values + values[::-1], 100))
