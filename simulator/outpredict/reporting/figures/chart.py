"""The description of a chart, independent of Matplotlib, and helpers that build one."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from outpredict.core.points import Floats, Mask
from outpredict.core.text import strip_copy_number
lazy from outpredict.analysis.estimates import Estimate
lazy from outpredict.analysis.significance import Ranking
lazy from outpredict.analysis.summary import Summary

MAX_SERIES, MAX_ROWS, MAX_PANELS = 8, 30, 6

LEADER_MARKS = (
    "A star marks a significant leader; rings mark a leader and those not significantly below it."
)

type Mark = Literal["points", "bars", "range", "line", "faint", "reference", "event"]
"""How a series is drawn. A `reference` is a line at one value, and an `event` at one position."""


@dataclass(frozen=True)
class Series:
    """Values at `positions` in a panel. Series with the same `label` are drawn alike.

    Attributes:
        margin: the half-width of each interval, or two rows for below and above.
        notes: a short text for each point.
        leader_indices: the best point, and those not significantly different from it.
        is_significant: whether the best point is significantly ahead of all others, shown or not.
        player: the player whose colour it takes; by default `label`.
    """

    label: str
    positions: Sequence[float]
    mean: Floats
    margin: Any = np.nan
    mark: Mark = "points"
    notes: Sequence[str] = ()
    leader_indices: Sequence[int] = ()
    is_significant: bool = False
    player: str = ""

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lower and the upper end of each interval."""
        below, above = np.broadcast_to(self.margin, (2, len(self.mean)))
        return self.mean - below, self.mean + above

    @classmethod
    def from_estimate(cls, label: str, positions: Sequence[float], estimate: Estimate) -> Self:
        """Return the means of `estimate` with their 95% intervals."""
        return cls(label, positions, estimate.mean, estimate.compute_margin())

    @classmethod
    def from_constant(cls, value: float, label: str = "") -> Self:
        """Return a reference line at `value`."""
        return cls(label, [0], np.array([value], float), mark="reference")

    def mark_leaders(self, ranking: Ranking, indices: Any = slice(None)) -> Self:
        """Return a copy that marks the top of `ranking`. `indices` are the points' players."""
        leader_indices = np.flatnonzero(ranking.is_top[indices]).tolist()
        return replace(self, leader_indices=leader_indices, is_significant=ranking.is_significant)


@dataclass(frozen=True)
class Axis:
    """An axis with optional sorted `ticks`, and `tick_labels` to show in place of their numbers."""

    label: str = ""
    ticks: Sequence[float] = ()
    tick_labels: Sequence[str] = ()

    @classmethod
    def from_values(cls, label: str, values: Iterable[Any]) -> Self:
        """Return an axis with a tick at each distinct number in `values`."""
        return cls(label, sorted(set(values)))


@dataclass(frozen=True)
class Panel:
    """One pair of axes. With `is_dodged`, series are shifted so that equal values stay visible."""

    title: str
    series: Sequence[Series]
    metric: str = ""
    position_axis: Axis = Axis()
    value_axis: Axis = Axis()
    is_dodged: bool = False


@dataclass(frozen=True)
class Chart:
    """A figure of one or more panels, which is saved under the file name `name`.

    Attributes:
        rows: row labels. With them, positions run downwards and values across.
        variant_index: the variant that it shows, or None if it spans the variants.
        palette: the run's players, whose index here fixes their colour, marker and dashes.
    """

    name: str
    title: str
    caption: str
    panels: Sequence[Panel] = ()
    rows: Sequence[str] = ()
    variant_index: int | None = None
    palette: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class HeatMap(Chart):
    """A matrix of `cells` with the players of `rows` on both axes.

    Attributes:
        marked: the cells to highlight.
        measure: the label of the colour bar.
        is_ranked: whether `marked` holds the leaders of each column, or independent cells.
        numbers: each row's number in the standings, for use where names don't fit; by default
            the rows are in that order.
    """

    cells: Floats
    marked: Mask
    measure: str = "payoff"
    is_ranked: bool = True
    numbers: Sequence[int] = ()


class ImageRequest(NamedTuple):
    """One drawing of `chart`, for a page or, if `is_narrow`, a phone, in each of `formats`."""

    chart: Chart
    is_narrow: bool = False
    formats: Sequence[Literal["svg", "png"]] = ("svg",)


def describe_opponents(summary: Summary) -> str:
    """Return against whom the standings of `summary` were earned, to follow a metric's name."""
    if not summary.is_duel:
        return "in the market" if summary.has_rivals else ""
    return "against published rivals" if summary.published.any() else "over all rivals"


def sample_evenly[T](items: Sequence[T], max_count: int) -> list[T]:
    """Return at most `max_count` evenly spaced `items`, including the first and the last."""
    indices = np.linspace(0, len(items) - 1, min(max_count, len(items))).round().astype(int)
    return [items[index] for index in indices]


def group_indices[K: Hashable](keys: Iterable[K]) -> dict[K, list[int]]:
    """Return the indices at which each distinct key occurs in `keys`."""
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        indices[key].append(index)
    return dict(indices)


def group_copies(players: Iterable[str]) -> dict[str, list[int]]:
    """Return the indices in `players` of all copies of each player."""
    return group_indices(map(strip_copy_number, players))


def average_groups(estimate: Estimate, groups: Iterable[Sequence[int]]) -> Estimate:
    """Return the mean of `estimate` over each list of player indices in `groups`."""
    index_lists = list(groups)
    return estimate.map(lambda values: np.stack([values[i].mean(axis=0) for i in index_lists]))


def highlight_leaders(ranked: Sequence[Series], total: int) -> list[Series]:
    """Return the first of `ranked` as coloured lines, and the rest of `total` as faint ones."""
    count = len(ranked) if len(ranked) <= MAX_SERIES else MAX_SERIES - 2
    return [replace(series, mark="line") for series in ranked[:count]] + [
        replace(series, label=f"{total - count:,} others", mark="faint")
        for series in ranked[count:]
    ]


def choose_axis_key(settings: Sequence[Mapping[str, Any]]) -> str | None:
    """Return the numeric key with the most distinct values in `settings`; None if none has two."""
    values = defaultdict(list)
    for key, value in (item for setting in settings for item in setting.items()):
        values[key].append(value)
    numeric_keys = (key for key in values if all(type(v) in (int, float) for v in values[key]))
    counts = {key: count for key in numeric_keys if (count := len(set(values[key]))) > 1}
    return max(counts, key=counts.__getitem__, default=None)


def describe_truncation(shown_count: int, total: int, noun: str) -> str:
    """Return a sentence for a caption if only `shown_count` of `total` `noun` are shown."""
    return f" It shows {shown_count:,} of the {total:,} {noun}." if shown_count < total else ""
