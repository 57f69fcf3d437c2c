"""The commands that play: a scenario, a log under other rules, the papers, or one live match."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from outpredict.cli.options import (
    Changes,
    Out,
    Plugins,
    Report,
    Resume,
    RunPath,
    ScenarioName,
    Scheduler,
    Workers,
    parse_set_options,
)
from outpredict.cli.results import create_result_printer
lazy from outpredict.analysis.claims import FAILS
lazy from outpredict.api.loading import load
lazy from outpredict.api.running import reproduce, rescore
lazy from outpredict.core.errors import PlayerError
lazy from outpredict.core.text import format_command
lazy from outpredict.execution.running import execute_scenario
lazy from outpredict.reporting.claims import build_reproduction_blocks, format_claims_markdown
lazy from outpredict.reporting.console import Progress, print_renderables
lazy from outpredict.reporting.live.server import create_page_context, serve_page
lazy from outpredict.reporting.overview import to_json_records
lazy from outpredict.reporting.terminal import render_block
lazy from outpredict.scenario.resolve import resolve


def run_scenario(
    context: typer.Context,
    scenario: ScenarioName,
    out: Out = None,
    settings: Changes = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
    report: Report = True,
) -> None:
    """Play a scenario, log it, and show who wins."""
    print_results = create_result_printer(context, report, workers)
    resolved = resolve(scenario, parse_set_options(settings))
    # A third-party strategy may crash its process. In a child, the error can name the player.
    built_in = {entry.value for entry in resolved.registry.entries if entry.origin == "outpredict"}
    isolate = any(type(p.strategy) not in built_in for v in resolved.variants for p in v.players)
    progress = Progress(shown=True)
    try:
        with progress:
            directory = execute_scenario(
                resolved, out, progress, workers, scheduler, resume, isolate=isolate
            )
    except (KeyboardInterrupt, PlayerError, OSError) as error:
        if progress.output_directory is None:
            raise
        note = f"What was finished is kept in {progress.output_directory}. "
        if isinstance(error, PlayerError):
            note += "With `game.on_error: forfeit` the others would play on."
        else:
            command = format_command(
                ["outpredict", *sys.argv[1:], *([] if resume else ["--resume"])]
            )
            note += f"To go on: {command}"
        if isinstance(error, KeyboardInterrupt):
            progress.note(f"Interrupted. {note}")
            raise typer.Exit(1) from None
        error.add_note(note)
        raise
    print_results(load(directory))


def rescore_run(
    context: typer.Context,
    directory: RunPath,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A new rule, such as game.prize=linear."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A new or empty directory; by default runs/NAME-rescored."
        ),
    ] = None,
    plugins: Plugins = None,
    report: Report = True,
) -> None:
    """Score a run's logged predictions under other rules, with no refit."""
    changes = parse_set_options(settings)
    print_results = create_result_printer(context, report)
    print_results(rescore(directory, out, set=changes, plugins=plugins or (), progress=True))


def reproduce_papers(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="By default, every shipped scenario of a paper."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the runs; by default runs/reproduce.")
    ] = None,
    markdown: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write the table as Markdown."),
    ] = None,
    settings: Changes = None,
    workers: Workers = None,
    resume: Resume = False,
) -> None:
    """Run the papers' experiments and test their claims. Exits 1 if one fails."""
    changes = parse_set_options(settings)
    table = reproduce(
        *names or (), out=out, workers=workers, set=changes, resume=resume, progress=True
    )
    claims = to_json_records(table)
    print_renderables(map(render_block, build_reproduction_blocks(claims)))
    if markdown:
        markdown.parent.mkdir(parents=True, exist_ok=True)
        markdown.write_text(format_claims_markdown(claims), encoding="utf-8")
    if (table.verdict == FAILS).any():
        raise typer.Exit(1)


def watch_match(
    scenario: ScenarioName,
    players: Annotated[
        list[str] | None,
        typer.Option("--player", metavar="NAME", help="The player of the next seat."),
    ] = None,
    variant: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Part of its name; by default the one in most claims."),
    ] = None,
    settings: Changes = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8765,
    browser: Annotated[bool, typer.Option(help="Whether to open the page.")] = True,
) -> None:
    """Watch one match in the browser, with sliders for the players' parameters."""
    context = create_page_context(resolve(scenario, parse_set_options(settings)), variant, players)
    with suppress(KeyboardInterrupt):
        serve_page(
            context, port, browser, lambda url: typer.echo(f"Watch at {url} (Ctrl-C stops it)")
        )
