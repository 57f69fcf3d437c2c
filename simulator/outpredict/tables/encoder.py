"""Encode the rows of a table as `Points`: the training table, and later a model's new rows."""

from collections.abc import Collection, Mapping
from copy import copy
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from outpredict.core.errors import InputError
from outpredict.core.limits import afford
from outpredict.core.points import Floats, Ints, Points
from outpredict.tables.column_store import ColumnStore
from outpredict.tables.features import (
    CategoricalFeature,
    DateFeature,
    IdEncoder,
    NumericFeature,
)
from outpredict.tables.labels import ClassLabels
from outpredict.tables.names import normalize_name
from outpredict.tables.parsing import to_numbers
from outpredict.tables.raw_table import RawColumn, RawTable
from outpredict.tables.schema import TableSchema
from outpredict.tables.settings import PATH_KEY, is_frame

BLOCK_ROWS = 4096
"""The number of rows encoded at a time, so that they stay in the CPU cache."""


class Encoder:
    """The encoding of a table's columns. It holds none of the table's rows.

    Args:
        store: the loaded training table.
        schema: the inferred schema of its feature columns.
        ids: the encoders of its `user` and `item` columns, by role.
        rivals: the names of its columns of rivals' predictions.
        classes: the labels of its target, if it has classes.
    """

    def __init__(
        self,
        store: ColumnStore,
        schema: TableSchema,
        ids: Mapping[str, IdEncoder],
        rivals: list[str],
        classes: ClassLabels | None,
    ) -> None:
        self.options = store.options.copy_read_options(skip=0)
        self.unencoded_columns = schema.unencoded_columns
        self.ids, self.rivals, self.classes = ids, rivals, classes
        self.features = features = schema.features
        self.names = tuple(name for feature in features for name in feature.names)
        offsets = accumulate((len(feature.names) for feature in features), initial=0)
        self.offsets = {f.column: offset for f, offset in zip(features, offsets, strict=False)}
        numeric = {f.column: self.offsets[f.column] for f in features if type(f) is NumericFeature}
        indices = map(store.find_index, [*self.offsets, *self.unencoded_columns])
        self.raw_columns = [
            RawColumn.from_store(store, index, numeric.get(store.raw[index].name))
            for index in sorted(indices)
        ]
        self._string_names = [column.column for column in self.raw_columns if column.has_strings]
        self._known_names = {*rivals, *(column.column for column in self.raw_columns)}
        self._known_keys = set(map(normalize_name, self._known_names))
        self._text_encoders: list[CategoricalFeature | IdEncoder] = [
            *(f for f in features if type(f) is CategoricalFeature),
            *ids.values(),
        ]

    def __call__(self, rows: Any) -> Points:
        """Encode new `rows`: a DataFrame, a file, or a dict that is one row.

        The target, the rivals' columns and the columns that are not in `X` may be absent.
        `Points.extra` has only those rivals' columns that are present.
        """
        if isinstance(rows, Mapping):
            if (point := self._encode_scalars(rows)) is not None:
                return point
            rows = pd.DataFrame([rows])
        if not is_frame(rows) and not isinstance(rows, str | Path):
            type_name = type(rows).__name__
            raise InputError(f"new rows must be a DataFrame, a dict or a file, not {type_name}.")
        names = [*self.offsets, *(encoder.column for encoder in self.ids.values())]
        optional = [*self.rivals, *(column.column for column in self.raw_columns)]
        store = ColumnStore(rows, self.options, (names + optional)[:1])
        if is_frame(rows) and (absent := [name for name in names if name not in store]):
            raise InputError(
                f"the new rows have no column {' or '.join(map(repr, absent[:10]))}. Give every "
                "column that was a feature, with None where its value is unknown."
            )
        names += [name for name in optional if name in store]
        text_indices = [store.find_index(encoder.column) for encoder in self._text_encoders]
        store.load_columns(set(map(store.find_index, names)) or {0}, text_indices)
        return self.encode_store(store, is_new=True)

    def drop_columns(self, names: Collection[str]) -> Self:
        """Return a copy without the unencoded columns `names`, whose dtypes can hold their text."""
        encoder = copy(self)
        encoder.raw_columns = [column for column in self.raw_columns if column.column not in names]
        return encoder

    def encode_store(self, store: ColumnStore, is_new: bool = False) -> Points:
        """Encode the loaded `store`, which `is_new` unless it is the training table.

        The feature columns are removed from `store`, which lowers the peak memory.
        """
        row_count, options, width = len(store), store.options, len(self.names)
        afford(row_count * width, f"{row_count:,} rows of {width:,} features", PATH_KEY)
        for encoder in self._text_encoders:
            if is_new or encoder.vocabulary.missing_level:
                store.set_column(encoder.vocabulary.restore_levels(store[encoder.column], options))
            if is_new and isinstance(encoder, CategoricalFeature):
                encoder.check_new_values(store[encoder.column], options)
        parse_rival = self.classes.parse_predictions if self.classes else to_numbers
        extra = {name: parse_rival(store[name], options) for name in self.rivals if name in store}
        codes = {role: ids.encode_column(store[ids.column]) for role, ids in self.ids.items()}
        dates = {feature.column for feature in self.features if type(feature) is DateFeature}
        stored = {
            c.column: c.copy_values(store[c.column], options)
            for c in self.raw_columns
            if c.feature_index is None
            and c.column in store
            and not (c.has_dates and c.column in dates)
        }
        values = {
            f.column: f.read_column(store.pop_column(f.column), options) for f in self.features
        }
        stored = {name: values[name] for name in dates} | stored
        X = np.empty((row_count, width))
        for rows in (slice(start, start + BLOCK_ROWS) for start in range(0, row_count, BLOCK_ROWS)):
            self._write_features({name: array[rows] for name, array in values.items()}, X[rows])
        values.clear()
        return self._build_points(X, stored, extra, codes)

    def _encode_scalars(self, row: Mapping[str, Any]) -> Points | None:
        """Encode one `row` without building a table, which is much slower.

        Return `None` if a name or a value needs the table's parsing, or a feature is absent.
        """
        # `...` stands for an absent column, which `read_scalar` rejects; `None` is a missing value.
        values = {
            f.column: f.read_scalar(row.get(f.column, ...), self.options) for f in self.features
        }
        extra = {
            name: NumericFeature(name).read_scalar(row[name], self.options)
            for name in self.rivals
            if name in row
        }
        if (
            self.ids
            or (extra and self.classes)
            or any(value is None for value in [*values.values(), *extra.values()])
            or any(isinstance(row.get(n), (int, float, np.number)) for n in self._string_names)
            or any(normalize_name(n) in self._known_keys for n in row.keys() - self._known_names)
        ):
            return None
        stored = {
            c.column: [values.get(c.column, row[c.column]) if c.has_dates else row[c.column]]
            for c in self.raw_columns
            if c.feature_index is None and c.column in row
        }
        X = np.empty((1, len(self.names)))
        self._write_features(values, X)
        return self._build_points(X, stored, {name: [value] for name, value in extra.items()}, {})

    def _write_features(self, values: Mapping[str, Any], X: Floats) -> None:
        """Fill `X` with the encoding of each feature's `values`, which are by column name."""
        for feature in self.features:
            feature.write_values(values[feature.column], X, self.offsets[feature.column])

    def _build_points(
        self,
        X: Floats,
        stored: Mapping[str, Any],
        extra: Mapping[str, Any],
        codes: Mapping[str, Ints],
    ) -> Points:
        """Return unlabelled points with the features `X`.

        `stored` has the raw values that `X` doesn't hold, `extra` the rivals' predictions, and
        `codes` the user and item codes.
        """
        return Points(
            X,
            user=codes.get("user"),
            item=codes.get("item"),
            columns=self.names,
            extra=extra,
            table=RawTable(len(X), self.raw_columns, stored),
            classes=self.classes.labels if self.classes else None,
        )
