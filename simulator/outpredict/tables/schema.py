"""Infer what each column of a table is, by applying the `INFERENCE_STEPS` in order."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from outpredict.core.points import Floats
from outpredict.tables import leakage, text
from outpredict.tables.columns import Column
from outpredict.tables.dependence import DependenceStructure
from outpredict.tables.features import CategoricalFeature, DateFeature, Feature, NumericFeature
from outpredict.tables.names import format_names, is_period_name, normalize_name
from outpredict.tables.sentinels import UNAMBIGUOUS_SENTINELS, find_sentinel
from outpredict.tables.settings import ReadOptions


class ColumnKind(Enum):
    """What a column is. Each value is the heading under which the user sees such columns."""

    NUMBER = "numbers"
    DATE = "dates"
    CATEGORY = "categories"
    TEXT = "free text or IDs, only for models that take the table"
    EMPTY = "left out as empty"
    CONSTANT = "left out as constant"
    IDENTIFIER = "left out as an identifier"
    ROW_NUMBER = "left out as row numbers"
    TARGET_COPY = "left out as a copy of the target"
    GROUP = "left out as the group"
    TIME = "left out as the time"


@dataclass(frozen=True)
class ColumnSchema:
    """The `kind` of a column and, if it is a feature, its encoding."""

    kind: ColumnKind
    feature: Feature | None = None


@dataclass(frozen=True)
class InferenceContext:
    """What the inference steps know besides the column.

    Attributes:
        options: the file format and the missing-value tokens.
        targets: the values that no feature may copy, by role. The first is the one to predict.
        has_classes: whether the targets are class indices.
        is_explicit: whether the user listed the features, which disables the leakage steps.
        categories: the names of the columns that the user declared categorical.
        time: the name of the time column, if the user gave one.
        max_levels: how many values of a category to encode.
    """

    options: ReadOptions
    targets: Mapping[str, Floats] = field(default_factory=dict)
    has_classes: bool = False
    is_explicit: bool = False
    categories: Collection[str] = ()
    time: str = ""
    max_levels: int = 50


def _detect_empty(column: Column, context: InferenceContext) -> ColumnSchema | None:
    return ColumnSchema(ColumnKind.EMPTY) if column.is_missing(context.options).all() else None


def _detect_constant(column: Column, context: InferenceContext) -> ColumnSchema | None:
    is_constant = not context.is_explicit and (column.values == column.values[0]).all()
    return ColumnSchema(ColumnKind.CONSTANT) if is_constant else None


def _detect_date(column: Column, context: InferenceContext) -> ColumnSchema | None:
    if not column.has_dates:
        return None
    return ColumnSchema(ColumnKind.DATE, DateFeature.from_column(column))


def _detect_identifier(column: Column, context: InferenceContext) -> ColumnSchema | None:
    """Classify text with a distinct value in over 90% of the rows that have one.

    It is an ID if it is all digits, and else free text. If the user listed it as a feature, digits
    are numbers unless declared categorical, and the rest passes to the next step.
    """
    if column.levels is None:
        return None
    is_missing = column.is_missing(context.options)
    if len(column.levels) - int(is_missing.any()) <= 0.9 * (~is_missing).sum():
        return None
    has_digits = text.match_pattern(column.levels, r"^\d*$").all()
    if not context.is_explicit:
        return ColumnSchema(ColumnKind.IDENTIFIER if has_digits else ColumnKind.TEXT)
    is_declared = normalize_name(column.name) in map(normalize_name, context.categories)
    is_number = has_digits and not is_declared
    return ColumnSchema(ColumnKind.NUMBER, NumericFeature(column.name)) if is_number else None


def _detect_category(column: Column, context: InferenceContext) -> ColumnSchema | None:
    """Classify other text as a category, unless it renames the classes or no value repeats."""
    if column.levels is None:
        return None
    feature = CategoricalFeature.from_column(column, context.options, context.max_levels)
    if any(
        len(feature.checksums) == target.max() + 1
        and leakage.is_target_determined(column.values, target)
        for target in context.targets.values()
        if context.has_classes and not context.is_explicit
    ):
        return ColumnSchema(ColumnKind.TARGET_COPY)
    if not feature.values:
        return ColumnSchema(ColumnKind.TEXT)
    return ColumnSchema(ColumnKind.CATEGORY, feature)


def _detect_target_copy(column: Column, context: InferenceContext) -> ColumnSchema | None:
    targets = () if context.is_explicit else context.targets.values()
    is_copy = any(leakage.is_target_copy(column.values, target) for target in targets)
    return ColumnSchema(ColumnKind.TARGET_COPY) if is_copy else None


def _detect_row_number(column: Column, context: InferenceContext) -> ColumnSchema | None:
    """Classify a column that counts the rows, since it would predict a sorted target.

    It stays a feature if it is the `time`, or if it has a period's name and the target is numeric
    and unsorted.
    """
    if context.is_explicit or not leakage.is_row_counter(column):
        return None
    steps = np.diff(next(iter(context.targets.values()), [0]))
    is_series = not context.has_classes and (steps < 0).any() and (steps > 0).any()
    is_period = any(map(is_period_name, (column.name, column.name.removesuffix("s"))))
    is_time = normalize_name(column.name) == normalize_name(context.time)
    return None if is_time or (is_series and is_period) else ColumnSchema(ColumnKind.ROW_NUMBER)


def _detect_number(column: Column, context: InferenceContext) -> ColumnSchema:
    """Classify any remaining `column` as numeric, with a sentinel such as −9999 as missing."""
    sentinel = find_sentinel(column.values, context.options)
    feature = NumericFeature(column.name, sentinel if sentinel in UNAMBIGUOUS_SENTINELS else None)
    return ColumnSchema(ColumnKind.NUMBER, feature)


INFERENCE_STEPS: tuple[Callable[[Column, InferenceContext], ColumnSchema | None], ...] = (
    _detect_empty,
    _detect_constant,
    _detect_date,
    _detect_identifier,
    _detect_category,
    _detect_target_copy,
    _detect_row_number,
    _detect_number,
)
"""Each step classifies a column, or returns `None` to pass it to the next."""


def infer_column(column: Column, context: InferenceContext) -> ColumnSchema:
    """Return the result of the first inference step that accepts the parsed `column`."""
    return next(filter(None, (step(column, context) for step in INFERENCE_STEPS)))


@dataclass(frozen=True)
class TableSchema:
    """The schema of each inferred column of a table, by name."""

    columns: Mapping[str, ColumnSchema]

    @property
    def features(self) -> list[Feature]:
        """The encodings of the columns in `Points.X`, in order."""
        return [column.feature for column in self.columns.values() if column.feature]

    @property
    def unencoded_columns(self) -> list[str]:
        """The names of the columns that are in `Points.table`, but not in `Points.X`."""
        return self.list_columns(ColumnKind.TEXT, ColumnKind.EMPTY, ColumnKind.CONSTANT)

    def list_columns(self, *kinds: ColumnKind) -> list[str]:
        """Return the names of the columns of any of `kinds`."""
        return [name for name, column in self.columns.items() if column.kind in kinds]

    def apply_dependence(self, dependence: DependenceStructure, is_explicit: bool) -> TableSchema:
        """Return the schema with the roles of the columns by which `dependence` splits the rows.

        No test row has a group or a period label that was trained on, so such a column is left
        out, unless the features are listed (`is_explicit`).
        """
        columns, kind = dict(self.columns), ColumnKind.GROUP
        split_column = dependence.group_column
        if dependence.times is not None:
            split_column, kind = dependence.time_columns[0], ColumnKind.TIME
        if split_column and (schema := columns.get(split_column.name)):
            is_category = isinstance(schema.feature, CategoricalFeature)
            if not is_explicit and (is_category or kind is ColumnKind.GROUP):
                columns[split_column.name] = ColumnSchema(kind)
            elif isinstance(schema.feature, CategoricalFeature):
                feature = replace(schema.feature, expects_new_values=True)
                columns[split_column.name] = replace(schema, feature=feature)
        return TableSchema(columns)

    def describe_columns(self) -> list[str]:
        """Return a line for each kind of column, with the columns of that kind."""
        descriptions: dict[ColumnKind, list[str]] = {kind: [] for kind in ColumnKind}
        for name, column in self.columns.items():
            feature = column.feature
            descriptions[column.kind].append(feature.describe_column() if feature else name)
        return [f"{k.value}: {format_names(names)}" for k, names in descriptions.items() if names]
