"""Assign roles to the columns of a forecast table."""

import re
from collections.abc import Mapping, Sequence

from outpredict.comparison.candidates import Decision, is_descriptor_name
from outpredict.comparison.components import (
    group_quantile_columns,
    match_quantile_columns,
    select_levels,
)
from outpredict.comparison.layouts import Layout
from outpredict.comparison.settings import CompareSettings, format_options
from outpredict.core.errors import InputError
from outpredict.tables.column_store import ColumnStore
from outpredict.tables.dependence import list_dependence_columns
from outpredict.tables.names import format_names, is_label_name, is_row_number_name, tokenize_name

_MODEL_NAME = re.compile(
    "(model|forecaster|method|pollster|team|who|source|provider|vendor|analyst|expert|bookmaker"
    "|algorithm|system|variable)( name| id)?"
)


class ForecastColumns:
    """The names of the columns in each role. Creating it loads those columns into `store`.

    Args:
        store: the table.
        settings: the roles that the user or the table's layout gave.
        layout: the table's layout, if it is a known one.
        amounts: further columns that hold a number for each unit, such as its weight.
        notes: a list to which descriptions of what was inferred are appended.

    Attributes:
        forecasts: each forecaster's columns. A long table has one list, under the name "".
        unassigned: the columns without a role, among which `forecasts` or `unit` is inferred.
        quantile_groups: the unassigned columns that are named as quantiles, by model and level.
    """

    def __init__(
        self,
        store: ColumnStore,
        settings: CompareSettings,
        layout: Layout | None,
        amounts: Sequence[str],
        notes: list[str],
    ) -> None:
        self.store, self.settings, self.layout, self.notes = store, settings, layout, notes
        self.truth = self._resolve_name(str(settings.truth))
        self.model = settings.model and self._resolve_name(settings.model)
        self.component = settings.component and self._resolve_name(settings.component)
        self.unit, self.by = self._resolve_names(settings.unit), self._resolve_names(settings.by)
        self.amounts = list(map(self._resolve_name, amounts))
        self.forecasts = self._resolve_forecasts()
        self._validate_roles()
        assigned = {self.truth, self.model, self.component, *self.predictions, *self.amounts}
        assigned.update(self.unit, layout.ignored if layout else ())
        if not self.model:
            assigned.update(self.by, self._resolve_names([settings.group, settings.time]))
        header = map(str.strip, store.reader.header)
        self.unassigned = [name for name in header if name and name not in assigned]
        self.quantile_groups = {} if self.model else group_quantile_columns(self.unassigned)
        self._load_columns()

    @property
    def predictions(self) -> list[str]:
        """All the columns in `forecasts`."""
        return [name for columns in self.forecasts.values() for name in columns]

    @property
    def has_vectors(self) -> bool:
        """Whether some forecast has several columns."""
        return len(self.predictions) > len(self.forecasts)

    def list_unit_candidates(self) -> list[str]:
        """Return the default `unit` of a long table."""
        if not self.unassigned:
            raise InputError("`unit` is needed: a column that says what each row is a forecast of.")
        return [name for name in self.unassigned if not is_row_number_name(name)] or self.unassigned

    def list_forecast_candidates(self) -> dict[str, str]:
        """Return the column of each possible point forecaster. A median stands in for a mean."""
        groups = self.quantile_groups
        quantiles = {name for columns in groups.values() for name in columns.values()}
        names = (name for name in self.unassigned if name not in quantiles)
        candidates = {name: name for name in names if not is_descriptor_name(name)}
        medians = {model: columns[0.5] for model, columns in groups.items() if 0.5 in columns}
        return candidates | {m or c: c for m, c in medians.items() if m not in candidates}

    def select_forecasters(self, decisions: Mapping[str, Decision]) -> None:
        """Set `forecasts` from the `decisions` about the candidates that hold forecast values."""
        table_name, candidates = self.store.reader.name, self.list_forecast_candidates()
        possible = [name for name, decision in decisions.items() if decision is not Decision.REJECT]
        accepted = [name for name in possible if decisions[name] is Decision.ACCEPT]
        model_columns = [n for n in self.unassigned if _MODEL_NAME.fullmatch(tokenize_name(n))]
        if len(accepted) == 1 and model_columns and model_columns[0] not in decisions:
            raise InputError(
                f"{table_name} seems to have a row for each forecast. If so, give "
                f"{format_options(model=model_columns[0], prediction=accepted[0])}. If not, name "
                f"the `forecasts`: {format_options(forecasts=possible)}."
            )
        if not possible:
            raise InputError(
                f"no column of {table_name} looks like a forecast of {self.truth!r}. Name them "
                "with `forecasts`; or, if each forecast has a row, give `model` and `prediction`."
            )
        if doubtful := [name for name in possible if name not in accepted]:
            choices = (
                [candidates[name] for name in names] for names in (accepted, possible) if names
            )
            raise InputError(
                f"`forecasts` is needed, because {format_names(doubtful)} may or may not be a "
                f"forecast of {self.truth!r}. Give "
                f"{', or '.join(format_options(forecasts=names) for names in choices)}."
            )
        self.forecasts = {name: [candidates[name]] for name in accepted}
        others = [name for name in self.unassigned if name not in self.predictions]
        quantile_hint = (
            f" To score their quantiles, give {format_options(game={'loss': 'pinball'})}."
        )
        self.notes.append(
            f"forecasts: taken to be {format_names(accepted, 30)}"
            + (f", but not {format_names(others)}" if others else "")
            + ". If that is wrong, name them with `forecasts`."
            + (quantile_hint if self.quantile_groups else "")
        )

    def select_quantile_columns(self, requested: Sequence[float] | None) -> Sequence[float] | None:
        """Order each forecaster's columns by the levels in their names, and return the levels.

        Columns whose names have no levels stay in their order, and are at the `requested` levels.
        """
        named = {
            model: columns
            for model, names in self.forecasts.items()
            if (columns := match_quantile_columns(names) if len(names) > 1 else None)
        }
        if not self.has_vectors and self.quantile_groups:
            named = self._expand_quantile_groups(requested)
        if requested is None and self.has_vectors and len(named) < len(self.forecasts):
            raise InputError(
                f"`game.quantiles` is needed: the names {format_names(self.predictions, 6)} don't "
                "all say which levels they hold. List the levels in the order of the columns."
            )
        if not named:
            return requested
        levels = select_levels(named, requested)
        self.forecasts |= {model: [named[model][level] for level in levels] for model in named}
        return levels

    def _expand_quantile_groups(
        self, requested: Sequence[float] | None
    ) -> dict[str, dict[float, str]]:
        """Return the quantile columns by model and level, and clear `forecasts` if there are any.

        If levels are `requested`, a model's point forecast can serve as its median.
        """
        groups = {
            model or "forecast": ({0.5: model} if requested and model in self.store else {})
            | columns
            for model, columns in self.quantile_groups.items()
            if model in self.forecasts or not self.settings.forecasts
        }
        if groups:
            if omitted := [name for name in self.forecasts if name not in groups]:
                self.notes.append(f"left out, with no quantile columns: {format_names(omitted)}")
            self.forecasts = {}
        return groups

    def _resolve_name(self, name: str) -> str:
        """Return the header's spelling of the column `name`."""
        return self.store.reader.header[self.store.find_index(name)].strip()

    def _resolve_names(self, names: Sequence[str | bool | None] | None) -> list[str]:
        """Resolve the strings in `names`. `a,b` is two columns, unless one has that name."""
        strings = (name for name in names or () if isinstance(name, str))
        parts = (part for n in strings for part in ([n] if n in self.store else n.split(",")))
        return list(dict.fromkeys(map(self._resolve_name, parts)))

    def _resolve_forecasts(self) -> dict[str, list[str]]:
        forecasts = self.settings.forecasts
        if self.settings.prediction:
            return {"": self._resolve_names(self.settings.prediction)}
        if isinstance(forecasts, dict):
            return {name: self._resolve_names(columns) for name, columns in forecasts.items()}
        return {name: [name] for name in self._resolve_names(forecasts)}

    def _validate_roles(self) -> None:
        """Raise InputError if a role lacks one that it needs, or a column has conflicting roles."""
        if bool(self.model) != bool(self.settings.prediction):
            raise InputError(
                "a table with a row for each forecast needs both `model`, the column that names "
                "the forecaster, and `prediction`, the column of its forecasts."
            )
        if not self.model and not self.unit:
            levels = [name for name in ("quantile", "quantile_level") if name in self.store]
            if column := self.component or (levels and levels[0]):
                raise InputError(
                    f"a table with the levels in column {column!r} needs `quantile` and `unit`, "
                    "the columns that say what is being forecast."
                )
        if conflicts := {self.truth, self.model, self.component} & set(self.predictions):
            raise InputError(f"column {conflicts.pop()!r} can't also be a forecast.")
        if conflicts := {self.model, self.component, *self.predictions} & {*self.unit, *self.by}:
            raise InputError(
                f"column {conflicts.pop()!r} describes a forecast, so it can't be under `unit` or "
                "`by`, which describe what is being forecast."
            )

    def _load_columns(self) -> None:
        """Load every column that has or may get a role; the model and label keys as text."""
        store, settings = self.store, self.settings
        indices, text_indices = list_dependence_columns(store, settings.group, settings.time)
        numeric = [self.truth, *self.predictions, *self.amounts]
        numeric += [name for group in self.quantile_groups.values() for name in group.values()]
        keys = self.unit or (self.unassigned if self.model else [])
        others = [*keys, *self.by, *filter(None, [self.model, self.component])]
        others += [] if self.forecasts else self.unassigned
        text_indices |= {store.find_index(name) for name in keys if is_label_name(name)}
        text_indices -= set(map(store.find_index, numeric))
        text_indices |= {store.find_index(self.model)} if self.model else set()
        store.load_columns(indices | set(map(store.find_index, numeric + others)), text_indices)
