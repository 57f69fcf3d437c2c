"""Reduce the rows of a long table to one forecast of each unit by each forecaster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from outpredict.comparison.settings import format_options
from outpredict.comparison.units import UnitIndex, format_remainder
from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Ints


@dataclass(frozen=True)
class Entries:
    """The non-empty forecast cells of a table: each one's row, player index and value."""

    rows: Ints
    players: Ints
    values: Floats

    def __getitem__(self, key: Any) -> Self:
        return type(self)(self.rows[key], self.players[key], self.values[key])


@dataclass(frozen=True)
class Components:
    """The parts of forecasts that have a row for each quantile level, class or random draw.

    Attributes:
        kind: what a row holds.
        codes: each row's level, class or draw, from 0; −1 for a row that is not scored.
        labels: the levels or classes of the resulting forecasts.
    """

    kind: Literal["level", "class", "draw"]
    codes: Ints
    labels: Sequence[Any]


@dataclass
class EntrySorter:
    """Sorts entries by unit and player, and leaves one complete forecast for each pair of them.

    Attributes:
        units: the table's units.
        names: the players' names.
        times: each row's time as a rank, if the user named the time column.
        components: each row's component, if a forecast has several rows.
        notes: a list to which descriptions of dropped rows are appended.
    """

    units: UnitIndex
    names: Sequence[str]
    times: Ints | None
    components: Components | None
    notes: list[str]

    def sort_entries(self, entries: Entries) -> Entries:
        """Return one entry for each forecast. With components, its value is a vector."""
        entries = entries[np.argsort(self._compute_keys(entries, self.components), kind="stable")]
        if self.times is not None:
            entries = self._select_latest(entries, self.times[entries.rows])
        entries = self._drop_duplicates(entries)
        if self.components is None:
            return entries
        offsets, sizes = self._find_forecasts(entries)
        is_sample = self.components.kind == "draw"
        assemble = self._compute_sample_quantiles if is_sample else self._build_vectors
        values = assemble(entries, self.components, offsets, sizes)
        return Entries(entries.rows[offsets], entries.players[offsets], values)

    def describe_forecast(self, entries: Entries, index: int, count: int = 1) -> str:
        """Return the location, forecaster and unit of `count` entries from `index`."""
        column, rows = self.units.columns[0], entries.rows[index : index + count]
        return (
            f"{column.reader.name}, {column.describe_rows(rows)}: the forecast by "
            f"{self.names[entries.players[index]]!r} of the unit "
            f"{self.units.describe_unit(rows[0])}"
        )

    def _compute_keys(self, entries: Entries, components: Components | None = None) -> Ints:
        """Return keys that sort `entries` by unit, player and any `components`."""
        keys = self.units.codes[entries.rows] * len(self.names) + entries.players
        if components is None:
            return keys
        return np.asarray(keys * (components.codes.max() + 1) + components.codes[entries.rows])

    def _find_forecasts(self, entries: Entries) -> tuple[Ints, Ints]:
        """Return the offset and the size of each player's run of `entries` for each unit."""
        offsets = np.flatnonzero(np.diff(self._compute_keys(entries), prepend=-1))
        return offsets, np.diff(offsets, append=len(entries.rows))

    def _select_latest(self, entries: Entries, times: Ints) -> Entries:
        """Keep the `entries` whose `times` are the latest of their unit and player."""
        offsets, sizes = self._find_forecasts(entries)
        is_latest = times == np.maximum.reduceat(times, offsets).repeat(sizes)
        if is_latest.all():
            return entries
        self.notes.append(
            f"left out: {np.count_nonzero(~is_latest):,} row(s) replaced by a later forecast of "
            "the same unit by the same forecaster"
        )
        return entries[is_latest]

    def _drop_duplicates(self, entries: Entries) -> Entries:
        """Keep the last of the `entries` with equal keys. Without `times`, any duplicate raises."""
        is_repeated = np.diff(self._compute_keys(entries, self.components)) == 0
        if not is_repeated.any():
            return entries
        index, count = int(is_repeated.argmax()), int(is_repeated.sum())
        if self.times is None:
            raise InputError(
                f"{self.describe_forecast(entries, index, 2)} occurs twice"
                f"{format_remainder(count)}. Give `time`, so that the latest counts, or add the "
                "column that tells them apart to `unit`."
                + ("" if self.components else " If the rows are quantiles, give `quantile`.")
            )
        location = self.units.columns[0].describe_rows(entries.rows[index : index + 2])
        self.notes.append(
            f"left out: {count:,} row(s) replaced by a lower row with the same forecaster, unit "
            f"and time, as at {location}"
        )
        return entries[np.append(~is_repeated, True)]

    def _build_vectors(
        self, entries: Entries, components: Components, offsets: Ints, sizes: Ints
    ) -> Floats:
        """Return forecasts × components. An omitted class has probability 0."""
        vectors = np.full((len(offsets), len(components.labels)), np.nan)
        vectors[np.arange(len(sizes)).repeat(sizes), components.codes[entries.rows]] = (
            entries.values
        )
        if components.kind == "class":
            return np.where(np.isnan(vectors), 0, vectors)
        # A mean over fewer levels would be another loss, so each forecast needs every level.
        if (is_missing := np.isnan(vectors)).any():
            forecast, level = np.argwhere(is_missing)[0]
            fix = "choose the levels to score with `game.quantiles`"
            if common := np.array(components.labels)[~is_missing.any(axis=0)].tolist():
                fix = (
                    f"score the levels that all have: {format_options(game={'quantiles': common})}"
                )
            raise InputError(
                f"{self.describe_forecast(entries, offsets[forecast], sizes[forecast])} lacks the "
                f"level {components.labels[level]:g}"
                f"{format_remainder(int(is_missing.any(axis=1).sum()))}. Complete or delete "
                f"it, or {fix}."
            )
        return vectors

    def _compute_sample_quantiles(
        self, entries: Entries, components: Components, offsets: Ints, sizes: Ints
    ) -> Floats:
        """Return forecasts × levels: the linearly interpolated quantiles of each one's draws."""
        forecasts = np.arange(len(sizes)).repeat(sizes)
        draws = entries.values[np.lexsort((entries.values, forecasts))]
        positions = offsets[:, None] + np.outer(sizes - 1, components.labels)
        return np.asarray(np.interp(positions, np.arange(len(draws)), draws))
