"""Write a run's report and figures, and render its summary for a notebook."""

from collections.abc import Iterator, Sequence
from itertools import batched, islice
from pathlib import Path

lazy import matplotlib.figure

from outpredict.analysis.results import VariantKey
from outpredict.analysis.rows import Row
from outpredict.core.errors import InputError
from outpredict.reporting.blocks import Bullets, Detail, Figure, Paragraph, Section
from outpredict.reporting.figures.chart import Chart, ImageRequest
from outpredict.reporting.figures.rendering import Renderer, render_images
from outpredict.reporting.glossary import add_definitions
from outpredict.reporting.markup import render_html
from outpredict.reporting.presenter import RunPresenter
from outpredict.reporting.tables import MAX_ROWS
from outpredict.store.manifest import VariantRecord
from outpredict.store.temporary import write_atomically
lazy from outpredict.reporting.figures.drawing import draw_chart

FIGURE_DIRECTORY = "figures"


def draw_figures(
    presenter: RunPresenter, variant: VariantKey
) -> dict[str, matplotlib.figure.Figure]:
    """Return the figures of `presenter` by name, for one `variant` or, if None, for all."""
    overview = presenter.build_overview(variant, thorough=False)
    return {chart.name: draw_chart(chart) for chart in presenter.build_charts(overview)}


def write_report(
    presenter: RunPresenter,
    variant: VariantKey = None,
    output_directory: Path | None = None,
    png: bool = True,
    overview: Row | None = None,
    render: Renderer = render_images,
) -> Path:
    """Write the report of `presenter` and its figures as SVG, and return the report's path.

    Args:
        variant: the only variant to show; by default all.
        output_directory: by default the run's directory.
        png: whether to write the figures as PNG too.
        overview: the overview of `variant`, if the caller has already built it.
        render: draws the figures; by default in this process.
    """
    run = presenter.results
    output_directory = output_directory or run.path
    if output_directory.is_file():
        raise InputError(
            f"`out` must be a directory for the report, but {output_directory} is a file."
        )
    overview = overview or presenter.build_overview(variant, thorough=False)
    charts, figures = list(presenter.build_charts(overview)), []
    for chart, (figure, png_image) in zip(
        charts, _render_figures(charts, render, png), strict=True
    ):
        figures.append(figure)
        path = output_directory / FIGURE_DIRECTORY / f"{chart.name}.svg"
        _write_file(path, figure.wide_svg)
        if png_image:
            _write_file(path.with_suffix(".png"), png_image)
        else:  # a PNG from before the run was resumed would disagree with the SVG
            path.with_suffix(".png").unlink(missing_ok=True)
    records, file_name = run.manifest.variants, "report.html"
    if variant is not None:
        index = run.summaries.get_variant_index(variant)
        file_name = f"report-{index}.html" if len(records) > 1 else file_name
        records = [records[index]]
    sections = [
        *presenter.build_opening_sections(overview, next(iter(figures), None)),
        *presenter.build_result_sections(overview, figures[1:], Detail.PAGE),
    ]
    sections = [*add_definitions(sections), *_build_appendix(presenter, overview, records)]
    page = render_html(sections, overview, is_page=True)
    return _write_file(output_directory / file_name, page.encode(errors="replace"))


def render_notebook_summary(presenter: RunPresenter) -> str:
    """Return the opening of the report of `presenter` as an HTML fragment, and write no file."""
    overview = presenter.build_overview(thorough=False)
    charts = list(islice(presenter.build_charts(overview), 1))
    figure, _ = next(_render_figures(charts, render_images, png=False), (None, None))
    return render_html(
        add_definitions(presenter.build_opening_sections(overview, figure)), overview
    )


def _build_appendix(
    presenter: RunPresenter, overview: Row, records: Sequence[VariantRecord]
) -> Iterator[Section]:
    """Yield the notes on the data of the variants `records`, and how to repeat the run."""
    notes = list(dict.fromkeys(note for record in records for note in record.notes))
    yield Section("How the data was read", [Bullets(notes[:MAX_ROWS])] if notes else [])
    versions = ", ".join(map(" ".join, presenter.results.manifest.versions.items()))
    blocks = [
        *presenter.build_rerun_blocks(overview),
        Paragraph(f"Played with {versions}.", "quiet"),
    ]
    yield Section("How to rerun it", blocks)


def _render_figures(
    charts: Sequence[Chart], render: Renderer, png: bool
) -> Iterator[tuple[Figure, bytes | None]]:
    """Yield each of `charts` as a block drawn by `render` and, if `png`, its wide PNG image."""
    requests = []
    for chart in charts:
        wide_request = ImageRequest(chart, formats=("svg", "png") if png else ("svg",))
        requests += [wide_request, ImageRequest(chart, is_narrow=True)]
    images = batched(render(requests), 2, strict=True)
    for chart, (wide, narrow) in zip(charts, images, strict=True):
        figure = Figure(chart.title, chart.caption, wide[0], narrow[0], chart.variant_index)
        yield figure, wide[1] if png else None


def _write_file(path: Path, content: bytes) -> Path:
    """Replace the file at `path` atomically with `content`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
    return path
