"""Draw the series of one panel on Matplotlib axes, and choose the axes' scales and ticks."""

import math
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from outpredict.analysis.rows import LOWER_IS_BETTER
from outpredict.reporting.figures.chart import Axis, Panel, Series
from outpredict.reporting.figures.labels import fit_label, fit_labels, measure_width

_BLACK, _GREY = "#222222", "#b8b8b8"
# Okabe and Ito's colours for colour-blind readers, with purple in place of yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#7b3294", "#000000")
_MARKERS = "os^DvPX<>"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)))

_MAX_MARKERS, _MAX_GIVEN_TICKS = 25, 12
_DODGE_POINTS = 6
_TICK_GAP_INCHES = 0.12

type Styles = Mapping[str, Mapping[str, Any]]
"""Matplotlib's line properties, by player or series label."""


def assign_styles(all_series: Sequence[Series], palette: Sequence[str]) -> Styles:
    """Give each player in `all_series` its style in `palette`, and other labels an unused one."""
    keys = dict.fromkeys(
        s.player or s.label for s in all_series if s.mark not in ("range", "faint")
    )
    keys.pop("", None)
    indices = {key: palette.index(key) for key in keys if key in palette}
    size, start = len(_COLOURS), len(palette) if indices else 0
    used = {index % size for index in indices.values()}
    unused = (index for index in count(start) if index % size not in used or index >= start + size)
    indices |= {key: next(unused) for key in keys if key not in indices}
    return {"": {"color": _BLACK, "marker": "o", "ls": "-"}} | {
        key: {
            "color": _COLOURS[index % size],
            "marker": _MARKERS[index % len(_MARKERS)],
            "ls": _DASHES[index % len(_DASHES)],
        }
        for key, index in indices.items()
    }


def draw_curves(axes: Axes, panel: Panel, styles: Styles) -> dict[str, Any]:
    """Draw `panel` with positions on the x axis, and return each label's legend handle."""
    handles = {}
    for index, series in enumerate(panel.series):
        x, y = np.asarray(series.positions), series.mean
        style = styles.get(series.player or series.label, styles[""])
        colour = style["color"]
        match series.mark:
            case "faint":
                (line,) = axes.plot(x, y, color=_GREY, lw=0.9, zorder=1.5)
            case "reference":
                dashes = _DASHES[1] if style["ls"] == "-" else style["ls"]
                line = axes.axhline(y[0], color=colour, ls=dashes, lw=1.3)
            case "event":
                line = axes.axvline(x[0], color=_BLACK, ls=":", lw=1.5)
            case "line":
                (line,) = axes.plot(x, y, **{**style, "marker": "o" if len(x) == 1 else ""}, lw=1.5)
            case _:
                step = math.ceil(len(x) / _MAX_MARKERS)
                (line,) = axes.plot(x, y, **{**style, "ls": "-"}, lw=1.3, ms=4.5, markevery=step)
        if panel.is_dodged:
            shift = _DODGE_POINTS * (index - (len(panel.series) - 1) / 2)
            transform = offset_copy(
                axes.transData, axes.get_figure(root=True), shift, -shift / 2, "points"
            )
            line.set(transform=transform, zorder=3 - index / 100, clip_on=False)
        handles[series.label] = line
        if np.isfinite(series.margin).any():
            axes.fill_between(x, *series.bounds, color=colour, alpha=0.15, lw=0)
        _mark_leaders(axes, series, x, y, colour)
        for note, *point in zip(fit_labels(series.notes, 1.75), x, y, strict=False):
            side = "right" if point[0] > (x[0] + x[-1]) / 2 else "left"
            axes.annotate(note, tuple(point), (0, 7), textcoords="offset points", ha=side, size=8)
            axes.set_ymargin(0.12)
    return handles


def draw_dots(axes: Axes, panel: Panel, styles: Styles) -> dict[str, Any]:
    """Draw `panel` with positions as rows, and return each label's legend handle."""
    handles: dict[str, Any] = {}
    dot_labels = [series.label for series in panel.series if series.mark == "points"]
    for series in panel.series:
        x, y = series.mean, np.array(series.positions, float)
        style = styles.get(series.player or series.label, styles[""])
        match series.mark:
            case "range":
                handles[series.label] = axes.hlines(y, *series.bounds, color="#d5d5d5", lw=8)
            case "bars":
                axes.barh(y, x, 0.7, color=style["color"])
                axes.hlines(y, *series.bounds, color=_BLACK, lw=1.2)
            case "points":
                y += 0.7 * ((dot_labels.index(series.label) + 0.5) / len(dot_labels) - 0.5)
                axes.hlines(y, *series.bounds, color=style["color"], lw=1.2)
                (handles[series.label],) = axes.plot(x, y, **{**style, "ls": "none"}, ms=5)
                _mark_leaders(axes, series, x, y, style["color"])
                axes.set_xmargin(0.07)
            case _:
                handles[series.label] = axes.axvline(x[0], color=_BLACK, lw=0.8)
    return handles


def _mark_leaders(axes: Axes, series: Series, x: Any, y: Any, colour: str) -> None:
    """Draw a star on the significant leader of `series`, or a ring on each of its top points."""
    if (indices := list(series.leader_indices)) and len(x) > 1:
        star = {"marker": "*", "ms": 14, "mec": _BLACK, "mew": 0.6}
        style: Any = star if series.is_significant else {"marker": "o", "ms": 10, "mfc": "none"}
        axes.plot(x[indices], y[indices], ls="none", color=colour, zorder=3, **style)


def configure_axis(axes: Axes, side: Literal["x", "y"], axis: Axis, inches: float) -> None:
    """Set the label, scale and ticks of the `side` axis, whose length is `inches`.

    The scale is logarithmic, with room for 0, if the ticks of `axis` are. Without ticks, or with
    too many, round numbers are used.
    """
    plot_axis, ticks = getattr(axes, f"{side}axis"), np.array(axis.ticks, float)
    plot_axis.set_label_text(fit_label(axis.label, inches + 0.4))
    if len(ticks) > 1:
        positive = ticks[ticks > 0]
        is_skewed = ticks[0] >= 0 and np.median(ticks) < ticks[0] + 0.35 * np.ptp(ticks)
        if is_logarithmic := is_skewed and positive[-1] >= 8 * positive[0]:
            getattr(axes, f"set_{side}scale")("symlog", linthresh=positive[0], linscale=0.45)
            plot_axis.set_minor_locator(NullLocator())
        transform = plot_axis.get_transform()
        ends = transform.transform(ticks[[0, -1]])
        limits = transform.inverted().transform(ends + np.ptp(ends) * np.array([-0.08, 0.08]))
        getattr(axes, f"set_{side}lim")(*limits)
        if len(ticks) > _MAX_GIVEN_TICKS and is_logarithmic:
            powers = np.arange(np.ceil(np.log10(positive[0])), np.log10(positive[-1]) + 1e-9)
            ticks = np.append(ticks[ticks == 0], 10**powers) if len(powers) > 1 else ticks
        if len(ticks) <= _MAX_GIVEN_TICKS or is_logarithmic or axis.tick_labels:
            _set_spaced_ticks(plot_axis, ticks, axis.tick_labels, inches)
            return
    low, high = getattr(axes, f"get_{side}lim")()
    locator = MaxNLocator(max(int(inches / 0.5), 3), steps=[1, 2, 5, 10])
    ticks = np.array([tick for tick in locator.tick_values(low, high) if low <= tick <= high])
    _set_spaced_ticks(plot_axis, ticks.round(10 - int(np.log10(high - low))), (), inches)


def _set_spaced_ticks(plot_axis: Any, ticks: Any, labels: Sequence[str], inches: float) -> None:
    """Set every n-th of `ticks`, with the smallest n at which no `labels` overlap in `inches`."""
    labels = fit_labels(labels or [f"{tick:z,.9g}" for tick in ticks], 1.6)
    transform = plot_axis.get_transform()
    offsets = transform.transform(ticks) * inches
    offsets /= np.ptp(transform.transform(plot_axis.get_view_interval()))
    is_horizontal = plot_axis.axis_name == "x"
    sizes = np.array([measure_width([label]) if is_horizontal else 0.1 for label in labels])
    zero_index = int(np.argmax(ticks == 0))
    for step in range(1, len(ticks) + 1):
        kept = slice(zero_index % step, None, step)
        required = (sizes[kept][1:] + sizes[kept][:-1]) / 2 + _TICK_GAP_INCHES
        if (np.diff(offsets[kept]) >= required).all():
            plot_axis.set_ticks(ticks[kept], labels[kept])
            return


def configure_value_axis(axes: Axes, side: Literal["x", "y"], panel: Panel, inches: float) -> None:
    """Configure the value axis of `panel`: logarithmic if an outlier would flatten the rest."""
    plot_axis = getattr(axes, f"{side}axis")
    values = np.concatenate([series.mean for series in panel.series])
    if panel.metric == "ratio":  # its intervals can be much wider than the range of its means
        values = np.concatenate([values, *(end for s in panel.series for end in s.bounds)])
        values = values[values > 0]
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    if panel.metric in (*LOWER_IS_BETTER, "ratio") and 0 < 30 * low < high:
        getattr(axes, f"set_{side}scale")("log")
        locator = LogLocator(numticks=max(int(inches / 0.6), 3))
        plot_axis.set(major_locator=locator, minor_locator=NullLocator(), major_formatter="{x:g}")
    elif panel.metric == "payoff" and low < -10 and -1 < high <= 1:
        getattr(axes, f"set_{side}scale")("symlog", linthresh=1)
        plot_axis.get_major_locator().set_params(numticks=4)
        plot_axis.set(minor_locator=NullLocator(), major_formatter="{x:g}")
    else:
        configure_axis(axes, side, panel.value_axis, inches)
    axes.grid(axis=side)
    axes.set_axisbelow(True)
