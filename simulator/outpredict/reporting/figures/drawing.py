"""Draw a chart as a Matplotlib figure, for a wide or a narrow page.

Positions are computed in inches, because Matplotlib's layout engines draw each figure twice.
"""

import io
import math
import warnings
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from outpredict.reporting.figures.axes import (
    assign_styles,
    configure_axis,
    configure_value_axis,
    draw_curves,
    draw_dots,
)
from outpredict.reporting.figures.chart import Chart, HeatMap
from outpredict.reporting.figures.labels import (
    CHARACTER_INCHES,
    fit_label,
    fit_labels,
    measure_height,
    measure_width,
)
from outpredict.reporting.formatting import abbreviate_names, format_column

WIDE_INCHES, NARROW_INCHES = 8.0, 3.9
"""The figure widths at which text is legible on A4 paper and on a phone."""

_LEGEND_HANDLE_INCHES = 0.65
_MAX_TICKS, _MAX_ANNOTATED_SIZE = 25, 10

_RC_PARAMS: dict[Any, Any] = {
    "font.size": 9,
    "axes.edgecolor": "#888888",
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "grid.color": "#e4e4e4",
    "savefig.bbox": None,
    "svg.fonttype": "none",  # the browser's fonts have glyphs that Matplotlib's lacks
    "svg.hashsalt": "outpredict",
    "text.parse_math": True,
    "text.usetex": False,
}


class Canvas(Figure):
    """A figure that displays itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return encode_figure(self, "png")

    def add_axes_at(self, left: float, bottom: float, width: float, height: float) -> Axes:
        """Add axes whose `left`, `bottom`, `width` and `height` are in inches."""
        x_size, y_size = self.get_size_inches()
        return self.add_axes((left / x_size, bottom / y_size, width / x_size, height / y_size))


def draw_chart(chart: Chart, narrow: bool = False) -> Canvas:
    """Draw `chart` for a page, or with `narrow` for a phone."""
    width = NARROW_INCHES if narrow else WIDE_INCHES
    with mpl.rc_context(_RC_PARAMS):
        if isinstance(chart, HeatMap):
            return _draw_heat_map(chart, width)
        return _draw_panels(chart, width)


def encode_figure(figure: Figure, format: Literal["svg", "png"]) -> bytes:
    """Return the contents of an image file of `figure` in this `format`."""
    stream = io.BytesIO()
    with mpl.rc_context(_RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream, format=format, dpi=150, metadata={"Date": None})
    return stream.getvalue()


def _create_canvas(title: str, width: float, height: float) -> Canvas:
    """Return an empty figure with `width` by `height` inches below its `title`."""
    label = fit_label(title, (width - 0.2) / 1.35, max_lines=3)
    height += 0.15 + 1.3 * measure_height([label])
    canvas = Canvas((width, height))
    canvas.text(0.08 / width, 1 - 0.08 / height, label, va="top", size=11, weight="bold")
    return canvas


def _draw_panels(chart: Chart, figure_width: float) -> Canvas:
    """Draw the panels of `chart` in a grid above their legend, `figure_width` inches wide."""
    is_narrow = figure_width == NARROW_INCHES
    all_series = [series for panel in chart.panels for series in panel.series]
    styles = assign_styles(all_series, chart.palette)
    names = list(dict.fromkeys(series.label for series in all_series if series.label))
    legend_labels = fit_labels(names, NARROW_INCHES - _LEGEND_HANDLE_INCHES, max_lines=2)
    legend_columns = int(figure_width / (_LEGEND_HANDLE_INCHES + measure_width(legend_labels)))
    legend_rows = math.ceil(len(names) / max(legend_columns, 1))
    legend_height = 0.05 + legend_rows * (0.06 + measure_height(legend_labels))

    column_count = min(len(chart.panels), 1 if is_narrow else 2 if len(chart.panels) == 4 else 3)
    row_count = math.ceil(len(chart.panels) / column_count)
    row_labels = fit_labels(chart.rows, figure_width * (0.42 if is_narrow else 0.3), max_lines=3)
    if row_labels:
        dots_per_row = max(sum(s.mark == "points" for s in panel.series) for panel in chart.panels)
        row_height = max(0.16 + 0.06 * dots_per_row, measure_height(row_labels) + 0.06)
        left, gap, below = 0.2 + measure_width(row_labels), 0.5, 0.35
        height = max(0.5, len(row_labels) * row_height)
    else:
        left, gap, below, height = 0.7, 0.7, 0.55, 2.7 if row_count == 1 else 2.0
    width = (figure_width - left - 0.3 + gap) / column_count - gap
    titles = fit_labels([panel.title for panel in chart.panels], (width + 0.2) / 1.1, max_lines=3)
    row_pitch = 0.15 + 1.1 * measure_height(titles) + height + below

    canvas = _create_canvas(chart.title, figure_width, row_count * row_pitch + legend_height)
    handles: dict[str, Any] = {}
    for index, (panel, title) in enumerate(zip(chart.panels, titles, strict=True)):
        row, column = divmod(index, column_count)
        bottom = legend_height + below + (row_count - 1 - row) * row_pitch
        axes = canvas.add_axes_at(left + column * (width + gap), bottom, width, height)
        axes.set_title(title)
        if row_labels:
            handles |= draw_dots(axes, panel, styles)
            _draw_rows(axes, row_labels, is_labelled=column == 0)
            configure_value_axis(axes, "x", panel, width)
        else:
            handles |= draw_curves(axes, panel, styles)
            configure_axis(axes, "x", panel.position_axis, width)
            configure_value_axis(axes, "y", panel, height)
    if names:
        canvas.legend(
            [handles[name] for name in names],
            legend_labels,
            loc="lower center",
            ncols=math.ceil(len(names) / legend_rows),
            frameon=False,
            borderaxespad=0.1,
            handlelength=2.6,
            columnspacing=1.4,
        )
    return canvas


def _draw_rows(axes: Axes, labels: list[str], is_labelled: bool) -> None:
    """Stripe a row of `axes` for each of `labels`, and write the labels if `is_labelled`."""
    for row in range(1, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", lw=0, zorder=0)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    shown = labels if is_labelled else []
    axes.set_yticks(range(len(shown)), shown)
    axes.tick_params("y", length=0)


def _draw_heat_map(chart: HeatMap, figure_width: float) -> Canvas:
    """Draw `chart` with its values written in the cells if they fit, or else with a colour bar."""
    size, cells = len(chart.rows), chart.cells
    is_small, ticks = size <= _MAX_ANNOTATED_SIZE, range(0, size, math.ceil(size / _MAX_TICKS))
    names, label_width = [chart.rows[index] for index in ticks], figure_width * 0.37
    numbers = [f"#{chart.numbers[index] if chart.numbers else index + 1}" for index in ticks]
    headers = fit_labels(abbreviate_names(names, numbers), figure_width)
    column_width = (figure_width - label_width - 0.7) / len(headers)
    if headers == numbers or measure_width(headers) > column_width + CHARACTER_INCHES:
        headers, names = numbers, [" ".join(pair) for pair in zip(numbers, names, strict=True)]
    row_labels = fit_labels(names, label_width, max_lines=3 if is_small else 2)
    left = measure_width(row_labels) + 0.4
    width = min(figure_width - left - 0.15, 1.4 * size)
    height = len(row_labels) * max(measure_height(row_labels) + 0.04, 0.4 if is_small else 0)
    texts = np.reshape(format_column(cells.flat), cells.shape)
    is_annotated = is_small and CHARACTER_INCHES * (1.5 + max(map(len, texts.flat))) < width / size
    below = 0.55 if is_annotated else 1.15

    canvas = _create_canvas(chart.title, figure_width, 0.1 + height + below)
    axes = canvas.add_axes_at(left, below, width, height)
    # The lowest 2% of a large matrix are clipped, so that one bad player doesn't flatten the scale.
    low, high = np.nanquantile(cells, [0 if is_small else 0.02, 1])
    colours: Any = {"cmap": "Blues", "vmin": low, "vmax": max(high, low + 1e-9)}
    image = axes.imshow(cells, interpolation="none", aspect="auto", **colours)
    step = int(1 + (measure_width(headers) + (0 if is_small else 0.06)) * len(headers) / width)
    axes.set_xticks(ticks[::step], headers[::step])
    axes.set_yticks(ticks, row_labels)
    axes.set(xlabel="rival", ylabel="player", facecolor="#dddddd")  # grey shows where cells are NaN
    axes.tick_params(length=0 if size <= _MAX_TICKS else 2)
    axes.spines[:].set_visible(False)
    is_starred = chart.marked & (chart.marked.sum(axis=0) == 1 if chart.is_ranked else True)
    if is_annotated:
        for cell, text in np.ndenumerate(texts):
            mark = "★" if is_starred[cell] else "=" if chart.marked[cell] else ""
            colour = "white" if cells[cell] > low + 0.6 * (high - low) else "black"
            font: Any = {"color": colour, "weight": "bold" if mark == "★" else None, "size": 8.5}
            axes.text(cell[1], cell[0], mark + text, ha="center", va="center", **font)
        return canvas
    dot_size = np.clip((130 if figure_width == NARROW_INCHES else 300) / size, 2, 8)
    for mask, marker, scale in ((is_starred, "*", 1.6), (chart.marked & ~is_starred, "o", 1)):
        y, x = np.nonzero(mask)
        # If all players tie, every cell is marked, which as vectors would take megabytes.
        style: Any = {"color": "#ffb000", "mec": "black", "rasterized": len(y) > 2000}
        axes.plot(x, y, marker, ms=scale * dot_size, mew=dot_size / 12, clip_on=False, **style)
    bar_axes = canvas.add_axes_at(left, 0.45, width, 0.1)
    extend = "min" if low > np.nanmin(cells) else "neither"
    canvas.colorbar(image, bar_axes, orientation="horizontal", label=chart.measure, extend=extend)
    bar_axes.locator_params(nbins=int(width / 0.8))
    return canvas
