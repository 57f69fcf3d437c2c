"""Read a table of forecasts into the arrays that are scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outpredict.comparison.candidates import classify_candidates
from outpredict.comparison.columns import ForecastColumns
from outpredict.comparison.components import match_quantile_columns
from outpredict.comparison.entries import Components
from outpredict.comparison.forecasts import ForecastCollector, Forecasts
from outpredict.comparison.layouts import open_forecast_table
from outpredict.comparison.settings import CompareSettings
from outpredict.comparison.units import UnitIndex, UnitInference, encode_keys
from outpredict.comparison.values import ClassParser, NumberParser, parse_levels
from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.rule_types import Loss
from outpredict.core.rules import Rules
from outpredict.core.text import format_count
from outpredict.plugins.registry import Registry
from outpredict.scenario.model import GameSettings
from outpredict.scenario.rules import resolve_rules
from outpredict.tables.columns import Column
from outpredict.tables.dependence import DependenceStructure, detect_dependence
from outpredict.tables.labels import has_class_labels
from outpredict.tables.names import (
    format_names,
    is_date_name,
    is_horizon_name,
    is_origin_name,
    is_period_name,
)
from outpredict.tables.parsing import read_amounts, read_weights, to_numbers
from outpredict.tables.segments import build_segments
from outpredict.tables.totals import find_total_rows

SAMPLE_LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
"""The default levels at which a forecast that consists of random draws is scored."""


@dataclass(frozen=True)
class ForecastTable:
    """The scored units of a table: those with a truth and two forecasts, or a lone forecaster's.

    Attributes:
        forecasts: the forecasts of all units.
        scored_units: the indices of the scored units in `forecasts`. The other arrays follow it.
        weight: each unit's weight, scaled to a mean of 1, or None.
        reserve: each unit's outside option in an auction, if a column gives it.
        truth_column: the truth's column, which maps each unit to a row of the file.
        ratio_groups: under `aggregate="group"`, each unit's group; otherwise None.
        target_dates: if the periods are forecast origins, a code for each unit's target date.
        notes: descriptions of what was inferred and left out.
    """

    rules: Rules
    forecasts: Forecasts
    scored_units: Ints
    truth: Floats
    weight: Floats | None
    reserve: Floats | None
    dependence: DependenceStructure
    segments: dict[str, Mask]
    truth_column: Column
    ratio_groups: Ints | None
    target_dates: Ints | None
    notes: list[str]

    def take_predictions(self, units: Any) -> Floats:
        """Return the players × `units` predictions, where `units` indexes the scored units."""
        return self.forecasts.take_units(self.scored_units[units])


class ForecastTableReader:
    """Reads `table`, with its truth from `observations` if given, for the rules in `game`."""

    def __init__(
        self,
        table: Any,
        observations: Any,
        settings: CompareSettings,
        game: GameSettings,
        registry: Registry,
    ) -> None:
        self.game, self.registry, self.notes = game, registry, list[str]()
        self.store, self.settings, layout = open_forecast_table(
            table, observations, settings, game.loss or (game.quantiles and "pinball"), self.notes
        )
        self.reserve_name = game.reserve if isinstance(game.reserve, str) else None
        amounts = [name for name in (settings.weight, self.reserve_name) if name]
        self.columns = ForecastColumns(self.store, self.settings, layout, amounts, self.notes)
        self.loss_form = Loss.of(resolve_rules(game, registry).loss).form

    def read_table(self) -> ForecastTable:
        """Infer what the settings leave open, and return the validated forecasts."""
        store, columns, settings = self.store, self.columns, self.settings
        parser = self._build_parser()
        truth = self._remove_total_rows(parser.truth)
        is_unit_inferred = bool(columns.model) and not columns.unit
        if is_unit_inferred:
            self._infer_unit(truth)
        if not columns.forecasts:
            self._infer_forecasters(parser, truth)
        if isinstance(parser, ClassParser):
            parser = self._add_unobserved_classes(parser)
            truth = np.where(np.isnan(truth), np.nan, parser.truth)
        components = self._resolve_components(parser)
        rules = resolve_rules(self.game, self.registry, parser.labels)
        if self.game.quantiles and not rules.form.levels:
            raise InputError(
                "quantiles need a loss of quantiles, such as pinball.", ("game", "loss")
            )

        collector = ForecastCollector(columns, parser, rules.form)
        outputs = [columns.truth, columns.model, columns.component, *columns.predictions]
        ignored = {store.find_index(name) for name in outputs if name}
        forecasts: Forecasts
        if columns.unit:
            units = UnitIndex([store[name] for name in columns.unit], store.options)
            truth = units.collect_truth(truth, store[columns.truth])
            forecasts, unit_rows = collector.collect_long(units, truth, components)
            ignored |= self._find_varying_columns(units, ignored)
        else:
            forecasts, unit_rows = collector.collect_wide(truth), np.arange(len(truth))
        scored_units = self._select_units(forecasts, truth, is_unit_inferred)
        store.filter_rows(unit_rows[scored_units])
        weight = self._read_weights()
        if weight is not None:
            store.filter_rows(np.flatnonzero(weight))
            scored_units, weight = scored_units[weight > 0], weight[weight > 0]

        content = [] if columns.unit else [columns.truth, *columns.predictions]
        dependence = detect_dependence(
            store,
            settings.group,
            settings.time,
            ignored=ignored,
            content=[store[name] for name in content],
            scoring_only=True,
            key_indices=list(map(store.find_index, columns.unit)),
        )
        notes = [*self._describe_table(forecasts, len(scored_units), parser), *self.notes]
        return ForecastTable(
            rules,
            forecasts,
            scored_units,
            truth[scored_units],
            None if weight is None else weight / weight.mean(),
            read_amounts(store[name], store.options, "reserve")
            if (name := self.reserve_name)
            else None,
            dependence,
            build_segments(store, columns.by),
            store[columns.truth],
            self._encode_ratio_groups(rules, dependence),
            self._encode_target_dates(dependence),
            notes + dependence.notes,
        )

    def _build_parser(self) -> NumberParser | ClassParser:
        """Return the parser for numbers or for classes, whichever the settings and truth imply."""
        settings, columns, options = self.settings, self.columns, self.store.options
        column = self.store[columns.truth]
        has_labels = has_class_labels(column, options)
        has_levels = any(map(match_quantile_columns, columns.forecasts.values()))
        is_quantile = self.loss_form == "quantiles" or settings.quantile or settings.sample_id
        is_implied = (
            has_labels
            or settings.positive is not None
            or settings.predicted_label
            or self.loss_form == "probabilities"
            or (columns.has_vectors and not is_quantile and not has_levels)
        )
        if not (is_implied if settings.classes is None else settings.classes):
            return NumberParser(column, options)
        if is_quantile:
            raise InputError(f"quantiles need a numeric truth, and {column.name!r} has classes.")
        may_be_binary = not (
            has_labels or settings.classes or columns.has_vectors or columns.component
        )
        # No value lies outside [0, 1]; unlike a test of the range, this form passes NaN.
        if may_be_binary and not (abs((values := to_numbers(column, options)) - 0.5) > 0.5).any():
            if self.game.loss == "brier" and (values % 1 > 0).any():
                self.notes.append(
                    "loss: the truth has fractions, so the Brier score is its squared error"
                )
                self.game = self.game.model_copy(update={"loss": "squared"})
                return NumberParser(column, options, is_probability=True)
            problem = "is neither 0 nor 1. Delete the row, or use the loss brier, which allows it."
            column.raise_if_invalid(values % 1 > 0, problem)
        # The standard layouts hold probabilities, of which zero-one loss would use only the mode.
        is_probability = (
            columns.layout
            and columns.model
            and (
                columns.component
                or not has_class_labels(self.store[columns.predictions[0]], options)
            )
        )
        if is_probability and not self.game.loss:
            self.game = self.game.model_copy(update={"loss": "brier"})
        return ClassParser(column, options, settings)

    def _remove_total_rows(self, truth: Floats) -> Floats:
        """Return `truth` with NaN in the rows that sum up other rows."""
        store, columns = self.store, self.columns
        is_eligible = np.full(len(truth), not columns.unit)
        if columns.model:  # a total has no model, while an aggregate series is forecast by one
            models = store[columns.model]
            is_eligible = (
                models.is_missing(store.options) | (np.bincount(models.values) == 1)[models.values]
            )
        if not (is_eligible & ~np.isnan(truth)).any():
            return truth
        others = [column for column in store.raw.values() if column.name != columns.truth]
        if rows := [row for row in find_total_rows(truth, others) if is_eligible[row]]:
            self.notes.append(f"left out: the totals at {store[columns.truth].describe_rows(rows)}")
            truth = truth.copy()
            truth[rows] = np.nan
        return truth

    def _infer_unit(self, truth: Floats) -> None:
        """Set the unit of a long table to the columns without a role that describe no forecast."""
        store, columns = self.store, self.columns
        owners = [store[name] for name in (columns.model, columns.component) if name]
        candidates = [store[name] for name in columns.list_unit_candidates()]
        inference = UnitInference(candidates, owners, truth, store.options)
        outputs = inference.remove_outputs(is_specified=columns.layout is not None)
        if (
            not columns.component
            and not columns.has_vectors
            and (levels := inference.remove_levels())
        ):
            columns.component = levels.name
            self.notes.append(f"quantile: taken to be {levels.name}")
        columns.unit = list(inference.columns)
        exclusion = f", but not {format_names(outputs)}, which differs between forecasters"
        self.notes.append(
            f"unit: taken to be {format_names(columns.unit)}"
            + (exclusion if outputs else "")
            + ". If other columns say what is being forecast, name them with `unit`."
        )

    def _infer_forecasters(self, parser: NumberParser | ClassParser, truth: Floats) -> None:
        """Choose the forecasters of a wide table among its columns without a role."""
        columns = self.columns
        candidates = {
            name: values
            for name, column_name in columns.list_forecast_candidates().items()
            if (values := parser.parse_candidate(self.store[column_name])) is not None
        }
        if columns.quantile_groups and (self.loss_form == "quantiles" or not candidates):
            self.loss_form = "quantiles"
            columns.forecasts = {name: [name] for name in candidates}
        else:
            has_classes, is_specified = bool(parser.labels), columns.layout is not None
            columns.select_forecasters(
                classify_candidates(candidates, truth, has_classes, is_specified)
            )

    def _add_unobserved_classes(self, parser: ClassParser) -> ClassParser:
        """Return a parser that also knows the classes that are forecast but never occur."""
        store, columns = self.store, self.columns
        forecasts = {key: [store[n] for n in names] for key, names in columns.forecasts.items()}
        label_column = store[columns.component] if columns.component else None
        if not (labels := parser.find_unobserved_labels(forecasts, label_column)):
            return parser
        self.notes.append(f"forecast but never observed: {format_names(list(map(str, labels)))}")
        return ClassParser(store[columns.truth], store.options, self.settings, labels)

    def _resolve_components(self, parser: NumberParser | ClassParser) -> Components | None:
        """Set the quantile levels in `game`, and return each row's component if it has one."""
        columns, options, components = self.columns, self.store.options, None
        levels: Any = self.game.quantiles
        column = self.store[columns.component] if columns.component else None
        if isinstance(parser, ClassParser):
            if not column:
                return None
            indices = np.nan_to_num(parser.classes.encode_labels(column, options), nan=-1)
            return Components("class", indices.astype(np.int64), parser.labels)
        if column and self.settings.sample_id and not self.settings.quantile:
            levels = levels or SAMPLE_LEVELS
            components = Components("draw", encode_keys(column, options), levels)
            self.notes.append("draws: each forecast is scored by the quantiles of its draws")
        elif column:
            levels, codes = parse_levels(column, options, levels)
            components = Components("level", codes, levels)
            if count := np.count_nonzero(codes < 0):
                self.notes.append(f"left out: {count:,} row(s) without one of the levels")
        elif self.loss_form == "quantiles" or columns.has_vectors:
            levels = columns.select_quantile_columns(levels)
        self.game = self.game.model_copy(update={"quantiles": levels})
        if levels:
            self.notes.append(f"quantiles: {format_names([f'{level:g}' for level in levels], 30)}")
        return components

    def _find_varying_columns(self, units: UnitIndex, ignored: set[int]) -> set[int]:
        """Return the indices of the loaded columns, except `ignored`, that vary within `units`.

        Raises:
            InputError: the column of `group`, `weight`, `reserve` or `by` varies within a unit.
        """
        store, columns, settings = self.store, self.columns, self.settings
        roles = [
            ("group", settings.group),
            ("weight", settings.weight),
            ("reserve", self.reserve_name),
        ]
        time_index = settings.time and store.find_index(settings.time)
        roles += [("by", name) for name in columns.by if store.find_index(name) != time_index]
        for role, name in roles:
            if name and name != columns.truth:
                problem = (
                    f"`{role}` needs one value for each unit. Choose another, or add it to `unit`."
                )
                units.require_constant(store[name], problem)
        others = (
            c for i, c in store.raw.items() if i not in ignored and c.name not in columns.unit
        )
        return {column.index for column in others if units.find_differing_rows(column).any()}

    def _select_units(self, forecasts: Forecasts, truth: Floats, is_unit_inferred: bool) -> Ints:
        """Return the indices of the units that are scored, and note the others."""
        counts, columns = forecasts.counts_by_unit, self.columns
        is_scored = counts >= min(2, len(forecasts.names))
        is_guess = is_unit_inferred and columns.layout is None
        if not is_scored.any() or (is_guess and 2 * is_scored.sum() < np.count_nonzero(counts)):
            raise InputError(
                f"only {is_scored.sum():,} of the {np.count_nonzero(counts):,} units of "
                f"{self.store.reader.name} have two forecasts, so the forecasters have little or "
                "nothing in common."
                + (
                    f" Give `unit` just those of {format_names(columns.unit)} that say what is "
                    "being forecast."
                    if columns.unit
                    else ""
                )
            )
        is_unknown = np.isnan(truth)
        omitted = {"a truth": is_unknown.sum(), "two forecasts": (~is_unknown & ~is_scored).sum()}
        self.notes += [
            f"left out: {n:,} unit(s) without {what}" for what, n in omitted.items() if n
        ]
        return np.flatnonzero(is_scored)

    def _read_weights(self) -> Floats | None:
        """Return each remaining row's weight, or None if `weight` is not set."""
        if not self.settings.weight:
            return None
        weight = read_weights(self.store[self.settings.weight], self.store.options)
        if zero_count := np.count_nonzero(weight == 0):
            self.notes.append(f"left out: {zero_count:,} unit(s) of weight 0")
        return weight

    def _encode_ratio_groups(self, rules: Rules, dependence: DependenceStructure) -> Ints | None:
        """Return each unit's group if `aggregate` is "group", as it is for a panel of numbers."""
        column, aggregate = dependence.group_column, self.settings.aggregate
        if aggregate == "group" and not column:
            raise InputError(
                "`aggregate` is 'group', but the table has no groups. Name one with `group`."
            )
        is_panel = dependence.times is not None and not rules.form.vector
        is_grouped = aggregate == "group" if aggregate else is_panel
        # `dependence.groups` also joins series that contain copies of each other's rows.
        return encode_keys(column, self.store.options) if column and is_grouped else None

    def _encode_target_dates(self, dependence: DependenceStructure) -> Ints | None:
        """Return a code for each unit's target date, if the time is an origin such as `cutoff`."""
        if not any(is_origin_name(column.name) for column in dependence.time_columns):
            return None
        dates = (
            encode_keys(column, self.store.options)
            for column in self.store.raw.values()
            if is_period_name(column.name) or is_date_name(column.name)
            if not is_origin_name(column.name) and not is_horizon_name(column.name)
        )
        return max(dates, key=np.max, default=None)

    def _describe_table(
        self, forecasts: Forecasts, unit_count: int, parser: NumberParser | ClassParser
    ) -> list[str]:
        """Return the first lines of the notes: the table's size, truth and classes."""
        store, columns = self.store, self.columns
        lines = [
            f"{store.reader.name}: {format_count(len(forecasts.names), 'forecaster')}, "
            f"{format_count(unit_count, 'unit')}; the truth is {columns.truth}"
        ]
        if isinstance(parser, ClassParser):
            lines.append(parser.classes.describe_classes())
        numeric = map(store.find_index, [columns.truth, *columns.predictions])
        return lines + store.describe_reading(list(numeric))
