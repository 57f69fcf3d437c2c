"""Load a user's table as a `Dataset`: assign roles, infer the schema, check it and encode it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Ints, Mask, Points
from outpredict.core.text import format_count
from outpredict.data.dataset import Dataset
from outpredict.tables import leakage
from outpredict.tables.column_store import ColumnStore
from outpredict.tables.columns import Column
from outpredict.tables.dependence import (
    DependenceStructure,
    detect_dependence,
    list_dependence_columns,
)
from outpredict.tables.encoder import Encoder
from outpredict.tables.features import DateFeature, IdEncoder, NumericFeature
from outpredict.tables.keys import Vocabulary
from outpredict.tables.labels import ClassLabels, has_class_labels
from outpredict.tables.names import format_names, is_label_name, normalize_name
from outpredict.tables.parsing import read_amounts, read_weights, to_numbers
from outpredict.tables.readers import FrameReader, ParquetReader
from outpredict.tables.schema import ColumnKind, InferenceContext, TableSchema, infer_column
from outpredict.tables.segments import build_segments, match_values
from outpredict.tables.sentinels import check_sentinels
from outpredict.tables.settings import PATH_KEY, TableSettings
from outpredict.tables.totals import find_total_rows

ID_ROLES = ("user", "item")
EXCLUSIVE_ROLES = ("target", "truth", "variance", "reserve", *ID_ROLES)
"""The settings that name one column, which can have no other role except `weight`."""


class TableLoader:
    """Loads the table that `settings` describes. With `is_shuffled`, no time is detected.

    Attributes:
        role_indices: the column of each setting that names one, such as `target`.
        rival_indices: the columns under `rivals`.
        candidates: the possible features, sorted by name so that column order doesn't matter.
    """

    def __init__(self, settings: TableSettings, is_shuffled: bool = False) -> None:
        self.settings, self.notes = settings, list[str]()
        self.store = store = ColumnStore(settings.path, settings, settings.target)
        self.options, self.name = store.options, store.reader.name
        if settings.header and isinstance(store.reader, FrameReader | ParquetReader):
            message = f"{self.name} already has column names. Remove `header`."
            raise InputError(message, ("data", "header"))
        if is_shuffled and settings.time:
            message = "`time` splits the rows in order, and `order: shuffled` doesn't. Remove one."
            raise InputError(message, ("data", "time"))
        # With `truth` the rows are not split, so by default their dependence doesn't matter.
        self.group = False if settings.group is None and settings.truth else settings.group
        is_unordered = settings.time is None and (settings.truth or is_shuffled)
        self.time = False if is_unordered else settings.time
        self.used_indices, text_indices = self._assign_roles()
        indices, id_indices = list_dependence_columns(store, self.group, self.time)
        id_indices -= {*self.role_indices.values(), *self.rival_indices}
        store.load_columns(self.used_indices | indices, text_indices | id_indices)

    def _assign_roles(self) -> tuple[set[int], set[int]]:
        """Resolve the column names. Return the columns to load, and those to load as text."""
        settings, store, header = self.settings, self.store, self.store.reader.header
        role_by_index: dict[int, str] = {}

        def assign_role(name: str, role: str) -> int:
            index = store.find_index(name, ("data", role))
            if role_by_index.setdefault(index, role) != role:
                message = f"column {name!r} is under both `{role_by_index[index]}` and `{role}`"
                raise InputError(f"{message}; choose one.", ("data", role))
            return index

        names = {role: getattr(settings, role) for role in EXCLUSIVE_ROLES}
        self.role_indices = {
            r: assign_role(name, r) for r, name in names.items() if name is not None
        }
        self.rival_indices = [assign_role(name, "rivals") for name in settings.rivals]
        if settings.weight is not None:
            self.role_indices["weight"] = store.find_index(settings.weight, ("data", "weight"))
        reserved = {*self.role_indices.values(), *self.rival_indices}
        excluded = {
            i for n in settings.exclude for i in store.find_all_indices(n, ("data", "exclude"))
        }
        if settings.features is None:
            named = {indices[0] for name, indices in store.indices_by_name.items() if name}
            features = {store.find_index(header[i], PATH_KEY) for i in named - excluded - reserved}
        else:
            features = {assign_role(name, "features") for name in settings.features} - excluded
        self.candidates = sorted(features, key=lambda index: normalize_name(header[index]))
        segmenting = {store.find_index(name, ("data", "by")) for name in settings.by} | {
            store.find_index(name, ("data", "segments", segment))
            for segment, conditions in settings.segments.items()
            for name in conditions
        }
        categorical = {
            store.find_index(name, ("data", "categories")) for name in settings.categories
        }
        categorical |= {index for index in features | segmenting if is_label_name(header[index])}
        categorical |= features.intersection(store.reader.categorical_indices)
        ids = {self.role_indices[role] for role in ID_ROLES if role in self.role_indices}
        # Column 0 is loaded because a row of totals has its label there.
        return {0, *reserved, *features, *segmenting}, (categorical - reserved) | ids

    def _get_columns(self, *roles: str) -> dict[str, Column]:
        """Return the columns of those `roles` that the settings name."""
        return {r: self.store.raw[self.role_indices[r]] for r in roles if r in self.role_indices}

    def load_dataset(self) -> Dataset:
        """Return the labelled rows, encoded, with notes on every decision."""
        settings, store, options = self.settings, self.store, self.options
        y, rows, classes = self._drop_unlabelled_rows()
        targets = {"target": y}
        targets |= {role: to_numbers(c, options) for role, c in self._get_columns("truth").items()}
        for role, column in self._get_columns(*targets).items():
            check_sentinels(column, targets[role], options)
        amounts = {
            role: read_weights(c, options) if role == "weight" else read_amounts(c, options, role)
            for role, c in self._get_columns("variance", "weight", "reserve").items()
        }
        context = InferenceContext(
            options,
            targets,
            has_classes=classes is not None,
            is_explicit=settings.features is not None,
            categories=settings.categories,
            time=settings.time or "",
            max_levels=settings.levels,
        )
        columns = map(store.get_parsed, self.candidates)
        schema = TableSchema({column.name: infer_column(column, context) for column in columns})
        dependence = self._detect_dependence(schema)
        schema = schema.apply_dependence(dependence, context.is_explicit)
        input_notes = self._check_inputs(schema, classes, targets)
        ids = {
            role: IdEncoder(column.name, Vocabulary(column.levels.sort()))
            for role, column in self._get_columns(*ID_ROLES).items()
        }
        encoder = Encoder(store, schema, ids, settings.rivals, classes)
        segments = build_segments(store, settings.by)
        segments |= {name: self._build_named_segment(name) for name in settings.segments}
        points = encoder.encode_store(store)
        if not context.is_explicit:
            _check_leakage(schema, points, {} if classes else targets)
        truth = None
        if "truth" in targets:
            items = np.arange(len(points)) if points.item is None else points.item
            points, truth = points.having(item=items), self._select_truths(targets["truth"], items)
        notes = [
            self._describe_table(encoder, len(points), truth),
            *([classes.describe_classes()] if classes else []),
            *dependence.notes,
            *schema.describe_columns(),
            *input_notes,
            *self._describe_omissions(),
        ]
        return Dataset(
            points.having(y=y, variance=amounts.get("variance"), weight=amounts.get("weight")),
            segments=segments,
            mean=truth,
            notes=notes,
            encode=encoder,
            rows=rows,
            groups=dependence.groups,
            times=dependence.times,
            reserve=amounts.get("reserve"),
        )

    def _drop_unlabelled_rows(self) -> tuple[Floats, Ints | None, ClassLabels | None]:
        """Drop the totals, and rows without a target or variance, from every column.

        Returns:
            The target, the remaining rows (`None` if all remain), and the classes, if any.
        """
        settings, store, options = self.settings, self.store, self.options
        target, classes = store.raw[self.role_indices["target"]], None
        if settings.classes is False and settings.positive is not None:
            raise InputError("`positive` requires classes. Remove it.", ("data", "positive"))
        is_label = settings.positive is not None or has_class_labels(target, options)
        if settings.classes or (settings.classes is None and is_label):
            if settings.truth or settings.variance:
                message = "`truth` and `variance` require a numeric target, and not classes."
                raise InputError(message, ("data", "target"))
            classes = ClassLabels.from_column(target, options, settings.positive)
        y = classes.encode_labels(target, options) if classes else to_numbers(target, options)
        is_kept = y >= 0 if classes else ~np.isnan(y)
        _require_values(target, is_kept, "target")
        if not is_kept.all():
            self.notes.append(f"left out: {(~is_kept).sum():,} row(s) without a target")
        for column in self._get_columns("variance").values():
            is_dropped = is_kept & np.isnan(to_numbers(column, options))
            if 0 < is_dropped.sum() < is_kept.sum():
                self.notes.append(f"left out: {is_dropped.sum():,} row(s) without a variance")
                is_kept &= ~is_dropped
        others = [store.raw[index] for index in self.used_indices - {target.index}]
        if not classes and (totals := find_total_rows(y, others)):
            is_kept[totals] = False
            first = store.reader.describe_row(totals[0])
            self.notes.append(f"left out: {len(totals):,} row(s) of totals, the first at {first}")
        if is_kept.all():
            return y, None, classes
        store.filter_rows(rows := np.flatnonzero(is_kept))
        return y[rows], rows, classes

    def _detect_dependence(self, schema: TableSchema) -> DependenceStructure:
        """Return the groups and the time. Copies agree in the target, rivals, IDs and features."""
        store, ids = self.store, list(self._get_columns(*ID_ROLES).values())
        outcomes = [store.raw[i] for i in (self.role_indices["target"], *self.rival_indices)]
        features = [store.get_parsed(store.find_index(f.column)) for f in schema.features]
        return detect_dependence(
            store,
            self.group,
            self.time,
            ignored=[*self.role_indices.values(), *self.rival_indices],
            content=[*outcomes, *ids, *features],
            pair=ids if len(ids) == 2 else [],
            max_levels=self.settings.levels,
        )

    def _check_inputs(
        self, schema: TableSchema, classes: ClassLabels | None, targets: dict[str, Floats]
    ) -> list[str]:
        """Raise if a feature or a rival's column has an undeclared sentinel.

        Returns:
            A note on their missing values, and a warning for each near copy of one of `targets`.
        """
        store, options, inputs = self.store, self.options, {}
        for feature in schema.features:
            inputs[feature.column] = column = store.get_parsed(store.find_index(feature.column))
            if isinstance(feature, NumericFeature):
                check_sentinels(column, feature.mask_sentinel(column.values), options)
        for name in self.settings.rivals:
            values = (classes.parse_predictions if classes else to_numbers)(store[name], options)
            inputs[name] = replace(store[name], values=values, levels=None)
            for scoring_only in (False, True):  # each mode finds sentinels that the other allows
                check_sentinels(store[name], values, options, scoring_only)
        counts = {name: column.is_missing(options).sum() for name, column in inputs.items()}
        missing = [f"{name} ({count:,})" for name, count in counts.items() if count]
        notes = [f"missing values: {format_names(missing)}"] if missing else []
        return notes + [
            f"warning: {name} almost determines the {role}. If it is not known before the {role} "
            "is, `exclude` it."
            for name, column in inputs.items()
            for role, target in targets.items()
            if leakage.is_near_copy(column, target)
        ]

    def _select_truths(self, truth: Floats, items: Ints) -> Floats:
        """Return `truth` on the first row of each of `items` that has it, and NaN elsewhere."""
        column, is_known = self._get_columns("truth")["truth"], ~np.isnan(truth)
        _require_values(column, is_known, "truth")
        first_truth = pd.Series(truth).groupby(items).transform("first").to_numpy()
        problem = "differs from the same item's truth above. An item has one truth."
        column.raise_if_invalid(is_known & (truth != first_truth), problem)
        return np.where(pd.Series(items).where(is_known).duplicated(), np.nan, truth)

    def _build_named_segment(self, name: str) -> Mask:
        """Return the rows that meet every condition of the segment `name`."""
        key, mask = ("data", "segments", name), np.ones(len(self.store), bool)
        for column_name, values in self.settings.segments[name].items():
            index = self.store.find_index(column_name, key)
            is_id = index in map(self.role_indices.get, ID_ROLES)
            mask &= match_values(self.store.get_parsed(index), values, is_exact=is_id)
        if not mask.any():
            raise InputError(f"no row of {self.name} is in segment {name!r}.", key)
        self.notes.append(f"segment {name}: {mask.sum():,} rows")
        return mask

    def _describe_table(self, encoder: Encoder, row_count: int, truth: Floats | None) -> str:
        """Return the first note: the table's name, its size, and its main columns."""
        parts = [f"{row_count:,} rows", format_count(len(encoder.names), "feature")]
        parts += [f"{len(ids.vocabulary.levels):,} {role}s" for role, ids in encoder.ids.items()]
        if truth is not None:
            parts.append(f"the truth of {np.count_nonzero(~np.isnan(truth)):,} items")
        if encoder.rivals:
            parts.append(f"estimates by {format_names(encoder.rivals)}")
        roles = (
            f"the {role} is {self.store.reader.header[self.role_indices[role]].strip()}"
            for role in ("target", "weight", "reserve")
            if role in self.role_indices
        )
        return f"{self.name}: {', '.join(parts)}; {'; '.join(roles)}"

    def _describe_omissions(self) -> list[str]:
        """Return notes on the lines, columns and rows that were skipped, and on the segments."""
        store = self.store
        nameless = store.indices_by_name.get("", []) if self.settings.features is None else []
        omissions = {
            "asked": self.settings.exclude,
            "nameless": [f"column {i + 1}" for i in nameless],
        }
        return [
            *store.describe_reading(self.used_indices.difference(store.text_indices)),
            *(
                f"left out as {why}: {format_names(names)}"
                for why, names in omissions.items()
                if names
            ),
            *self.notes,
        ]


def _require_values(column: Column, is_known: Mask, role: str) -> None:
    """Raise if `column`, which the setting `role` names, has no `is_known` row."""
    if not is_known.any():
        raise InputError(
            f"column {column.name!r} of {column.reader.name} is empty.", ("data", role)
        )


def _check_leakage(schema: TableSchema, points: Points, targets: dict[str, Floats]) -> None:
    """Raise if the only features copy the target, or if `points` determine one of `targets`."""
    copies = schema.list_columns(ColumnKind.TARGET_COPY)
    if copies and points.X is None and not schema.unencoded_columns:
        raise InputError(
            f"the only feature, {copies[0]!r}, is a copy of the target. If that is intended, list "
            "it under `features`.",
            ("data", "target"),
        )
    feature_by_index = [feature for feature in schema.features for _ in feature.names]
    rows = leakage.get_sample_slice(len(points))
    for role, target in targets.items():
        indices = (
            [] if points.X is None else leakage.find_leaking_features(points.X[rows], target[rows])
        )
        leaks = {feature_by_index[j].column: type(feature_by_index[j]) for j in indices}
        if leaks and list(leaks.values()) != [DateFeature]:  # a function of one date is a trend
            raise InputError(
                f"the {role} can be computed exactly from {format_names(list(map(repr, leaks)))}. "
                f"List under `exclude` whatever is not known before the {role} is. If all of it is "
                "known, list the columns to predict from under `features`.",
                ("data", role),
            )
