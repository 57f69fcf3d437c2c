"""The commands that read a run directory."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from outpredict.cli.options import RunPath, VariantName
lazy from outpredict.api.loading import load
lazy from outpredict.api.results import Run
lazy from outpredict.reporting.blocks import Detail
lazy from outpredict.reporting.console import print_message, print_renderables
lazy from outpredict.reporting.figures.rendering import render_images, start_render_process
lazy from outpredict.reporting.overview import format_json
lazy from outpredict.reporting.report import write_report
lazy from outpredict.reporting.terminal import render_summary


def analyze_run(
    directory: RunPath,
    variant: VariantName = None,
    json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
) -> None:
    """Show a run's standings, best replies, equilibria and claims."""
    presenter = load(directory).presenter
    overview = presenter.build_overview(variant)
    if json:
        typer.echo(format_json(overview))
    else:
        print_renderables(render_summary(presenter, overview, Detail.FULL))


def report_run(
    directory: RunPath,
    variant: VariantName = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here, not in the run directory.")
    ] = None,
) -> None:
    """Write DIR/report.html, and its figures as SVG and PNG in DIR/figures.

    The report of one variant is report-N.html, where N is its index.
    """
    typer.echo(load(directory).report(variant, out))


def export_run(
    directory: RunPath,
    to: Annotated[str, typer.Option(metavar="csv|nfg", help="Tables, or Gambit's games.")] = "csv",
    tables: Annotated[
        list[str] | None,
        typer.Option("--table", metavar="NAME", help="Only this table, such as matches."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default DIR/export.")] = None,
) -> None:
    """Write a run's tables as CSV, or its games' payoffs for Gambit."""
    for path in load(directory).export(to, out, tables or ()):
        typer.echo(path)


def create_result_printer(
    context: typer.Context, with_report: bool, workers: int | None = None
) -> Callable[[Run], None]:
    """Return a function that prints a run's results, and then, if `with_report`, writes its report.

    Unless `workers` or the CPU count is 1, this starts a child process, which imports Matplotlib
    while the command computes, draws the figures, and ends when `context` closes.
    """
    is_parallel = with_report and workers != 1 and os.process_cpu_count() != 1
    render = context.with_resource(start_render_process()) if is_parallel else render_images

    def print_results(run: Run) -> None:
        overview = run.presenter.build_overview(thorough=False)
        print_renderables(render_summary(run.presenter, overview, Detail.BRIEF))
        print_message(f"The log is in {run.path}")
        if with_report:
            path = write_report(run.presenter, png=False, overview=overview, render=render)
            print_message(f"The report is {path}")

    return print_results
