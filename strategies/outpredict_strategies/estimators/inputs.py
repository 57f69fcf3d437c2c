"""What an estimator is given: the user's table, or the features that Outpredict encoded."""

import re
from typing import Any

lazy import pandas as pd

from outpredict import InputError, Points
from outpredict_strategies.estimators.template import Template

MAX_CATEGORIES = 255
"""In one column, for scikit-learn's trees and histogram boosting, unless splits are random."""

UNCHANGED_TABLE = "the table as you have it"
_FORBIDDEN_CHARACTERS = re.compile(r'[][<{}":,]')  # in column names, by XGBoost or LightGBM


def list_candidate_inputs(template: Template, train: Points, mode: str) -> list[Input]:
    """Return the inputs to try in order, given `mode`: "auto", "table" or "encoded".

    There are several only where the parameters of `template` don't decide the matter. Raises
    InputError if the estimator can't be trained on `train`.
    """
    template.check_training_rows(train)
    if mode == "auto" and any("=" in name for name in template.strings & set(train.columns)):
        mode = "encoded"  # it names a one-hot feature, such as `town=lyon`
    names_columns = not template.strings.isdisjoint(train.columns)
    needs_table = template.reads_columns or template.indexes_columns
    may_take_table = needs_table or template.accepts_categories or template.has_custom_code
    if mode == "encoded" or (mode == "auto" and not may_take_table):
        if template.has_custom_code:
            return [EncodedInput(train, named=True), EncodedInput(train, named=False)]
        return [EncodedInput(train, named=names_columns or template.reads_columns)]

    empty_table, order = train.part(0, 0).table, find_column_order(template, train)
    if not len(empty_table.columns):
        raise InputError("it needs features, and this data has none.")
    table: Input
    if order and (template.accepts_arrays or (empty_table.dtypes == "float64").all()):
        named = mode == "table" or names_columns or not template.accepts_arrays
        table = EncodedInput(train, named, order)  # the same frame, but faster to build
    elif template.accepts_categories and not template.reads_columns:
        table = CategoricalInput(template, train)
    else:
        table = TableInput(empty_table)
    # Some meta-estimators, such as bagging, convert the table to an array for the inner estimator.
    may_fail = template.has_custom_code or (template.wraps_estimators and not order)
    if needs_table or not may_fail or not train.columns:
        return [table]
    if order:
        return [table, EncodedInput(train, named=False, order=order)]
    encoded = [EncodedInput(train, named=True), EncodedInput(train, named=False)]
    return [table] if mode == "table" else [table, *encoded]


def find_column_order(template: Template, train: Points) -> list[int] | None:
    """Return the index in `train.X` of each table column, or None if `X` is not just the table."""
    indices = {name: index for index, name in enumerate(train.columns)}
    dtypes = train.part(0, 0).table.dtypes
    if set(dtypes.index) != indices.keys() or not all(map(_is_numeric, dtypes)):
        return None
    if template.is_booster and any(map(_FORBIDDEN_CHARACTERS.search, indices)):
        return None
    return [indices[name] for name in dtypes.index]


class EncodedInput:
    """Builds an estimator's input from `Points.X`: a DataFrame if `named`, otherwise an array.

    `order`, from `find_column_order`, rearranges the columns into the user's all-numeric table.

    Attributes:
        is_table: whether the input has the columns of the user's table.
        accepts_user_frame: whether the fitted estimator can predict from the user's own DataFrame.
        description: the phrase for this input in messages.
    """

    def __init__(self, train: Points, named: bool, order: list[int] | None = None) -> None:
        if not train.columns:
            raise InputError(
                "it needs features that are numbers, dates or categories, and this data has none. "
                "For free text, use a pipeline that encodes it."
            )
        self.order = None if order == list(range(len(train.columns))) else order
        names = [train.columns[index] for index in order] if order else train.columns
        self.names = pd.Index(names) if named else None
        self.is_table, self.accepts_user_frame = bool(order), named and bool(order)
        self.description = UNCHANGED_TABLE if order else f"the {len(names):,} encoded features"

    def __call__(self, points: Points) -> Any:
        assert points.X is not None
        X = points.X if self.order is None else points.X.take(self.order, axis=1)
        if self.names is None:
            return X
        return pd.DataFrame(X, columns=self.names, copy=self.order is None)  # `X` is read-only


class TableInput:
    """Builds an estimator's input from `Points.table`, with the columns of the training `table`."""

    is_table, accepts_user_frame, description = True, True, UNCHANGED_TABLE

    def __init__(self, table: pd.DataFrame) -> None:
        self.names = list(table.columns)
        self.non_numeric = [name for name, dtype in table.dtypes.items() if not _is_numeric(dtype)]

    def __call__(self, points: Points) -> Any:
        table = points.table
        if table.columns.tolist() == self.names:
            return table
        if missing := [name for name in self.names if name not in table.columns]:
            raise InputError(
                f"the new rows lack the column {missing[0]!r}. Give a DataFrame or a dict with the "
                "table's columns."
            )
        return table[self.names].copy()


class CategoricalInput(TableInput):
    """The table for an estimator that takes pandas categories, but neither text nor dates.

    Attributes:
        casts: the categorical dtype for each column that needs one.
        replaced: for each column that the estimator can't take, the indices of its features in `X`.
        renames: whether a column name has characters that XGBoost or LightGBM reject.
    """

    def __init__(self, template: Template, train: Points) -> None:
        super().__init__(table := train.table)
        self.casts: dict[str, Any] = {}
        self.replaced: dict[str, list[int]] = {}
        for name in self.names:
            prefixes = f"{name}=", f"{name}:"
            indices = [
                j for j, n in enumerate(train.columns) if n == name or n.startswith(prefixes)
            ]
            column = table[name]
            if not _is_categorical(template, column, [train.columns[j] for j in indices]):
                if name in self.non_numeric:
                    self.replaced[name] = indices
            elif column.dtype != "category":
                self.casts[name] = pd.CategoricalDtype(sorted(column.dropna().unique(), key=str))
        if template.indexes_columns:  # its options would no longer match the columns
            self.replaced = {}
        self.renames = False  # read by the call below, which lists the columns before renaming
        self.renames = template.is_booster and any(
            _FORBIDDEN_CHARACTERS.search(str(name)) for name in self(train.part(0, 0))
        )
        self.accepts_user_frame = not self.replaced and not self.renames
        changes = {
            "as categories": list(self.casts),
            "encoded": [name for name, indices in self.replaced.items() if indices],
            "left out": [name for name, indices in self.replaced.items() if not indices],
        }
        phrases = [f"{format_names(names)} {change}" for change, names in changes.items() if names]
        self.description = f"the table, with {'; '.join(phrases)}" if phrases else UNCHANGED_TABLE

    def __call__(self, points: Points) -> Any:
        table = super().__call__(points)
        for name, dtype in self.casts.items():  # an unknown category counts as missing
            codes = dtype.categories.get_indexer(table[name])
            table[name] = pd.Categorical.from_codes(codes, dtype=dtype)
        if self.replaced:
            indices = [index for indices in self.replaced.values() for index in indices]
            table = table.drop(columns=list(self.replaced))
            if indices and points.X is not None:
                names = [points.columns[index] for index in indices]
                table = pd.concat(
                    [table, pd.DataFrame(points.X[:, indices], columns=names)], axis=1
                )
        if self.renames:
            table.columns = [
                _sanitize_name(name, index) for index, name in enumerate(table.columns)
            ]
        return table


type Input = EncodedInput | TableInput


def _is_categorical(template: Template, column: pd.Series, feature_names: list[str]) -> bool:
    """Return whether `column`, encoded as `feature_names`, is given as a category."""
    if template.categorical_names:
        return column.name in template.categorical_names
    is_one_hot = any(name.startswith(f"{column.name}=") for name in feature_names)
    is_object = column.dtype.kind == "O"
    is_binary = is_object and len(feature_names) == 1 and column.nunique() <= 2
    is_named_text = is_object and not feature_names and column.name in template.strings
    return (is_one_hot or is_binary or is_named_text or column.dtype == "category") and (
        template.is_booster or template.splits_randomly or column.nunique() <= MAX_CATEGORIES
    )


def _is_numeric(dtype: Any) -> bool:
    return dtype.kind in "fiub"


def _sanitize_name(name: Any, index: int) -> Any:
    """Return a column `name` that XGBoost and LightGBM accept, made unique by its `index`."""
    sanitized, replacement_count = _FORBIDDEN_CHARACTERS.subn("_", str(name))
    return f"{sanitized}_{index}" if replacement_count else name


def format_names(names: list[Any]) -> str:
    """Return the first five of `names`, and a count of the others."""
    return ", ".join(map(str, names[:5])) + (f" and {len(names) - 5:,} more" if names[5:] else "")
