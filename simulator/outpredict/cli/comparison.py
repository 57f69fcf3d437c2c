"""The command `outpredict compare`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from outpredict.cli.options import Out, Plugins, Report, parse_set_options
from outpredict.cli.results import create_result_printer
from outpredict.core.errors import InputError
lazy from outpredict.api import comparison
lazy from outpredict.scenario.grids import apply_changes


def _create_option(description: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=description)


def compare(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help="A CSV, TSV, Parquet or xlsx file, or a hub's directory.")
    ],
    truth: Annotated[str | None, _create_option("The observed values.")] = None,
    forecasts: Annotated[
        list[str] | None, _create_option("Wide: the forecasters; inferred by default.")
    ] = None,
    model: Annotated[str | None, _create_option("Long: the forecaster's name.")] = None,
    prediction: Annotated[list[str] | None, _create_option("Long: the forecast.")] = None,
    unit: Annotated[
        list[str] | None, _create_option("What is forecast; if long, by default all the others.")
    ] = None,
    quantile: Annotated[
        str | None, _create_option("The level, if each quantile has a row.")
    ] = None,
    observations: Annotated[
        Path | None, _create_option("A table of the truth, joined on shared columns.", "FILE")
    ] = None,
    group: Annotated[str | None, _create_option("Units with correlated errors, or false.")] = None,
    time: Annotated[
        str | None, _create_option("Orders the units and selects the latest forecast, or false.")
    ] = None,
    by: Annotated[list[str] | None, _create_option("Add results by value, or by quartile.")] = None,
    weight: Annotated[str | None, _create_option("Each unit's weight.")] = None,
    aggregate: Annotated[
        Literal["pooled", "group"] | None,
        typer.Option(help="Take loss ratios over all units, or within each group."),
    ] = None,
    game: Annotated[
        list[str] | None, _create_option("A rule, such as loss=absolute.", "KEY=VALUE")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Such as data.sheet=2024 or game.ties=all."
        ),
    ] = None,
    out: Out = None,
    plugins: Plugins = None,
    report: Report = True,
) -> None:
    """Rank existing forecasts by accuracy and by market share.

    Nixtla, hubverse and scoringutils tables need no options. Any other table needs --truth. If it
    has a row for each forecast, it also needs --model and --prediction. Give several columns as
    a,b or by repeating the option.
    """
    print_results = create_result_printer(context, report)
    rules = [f"game={rule}" if rule.startswith("{") else f"game.{rule}" for rule in game or ()]
    changes = parse_set_options([*rules, *(settings or ())])
    sections = apply_changes({"data": {}, "game": {}}, changes)
    for key, value in sections.items():
        if key not in ("data", "game") or not isinstance(value, dict):
            raise InputError(f"--set takes data.KEY=VALUE or game.KEY=VALUE; got the key {key!r}.")
    run = comparison.compare(
        file,
        truth,
        forecasts,
        model=model,
        prediction=prediction,
        unit=unit,
        quantile=quantile,
        observations=observations,
        group=False if group == "false" else group,
        time=False if time == "false" else time,
        by=by or (),
        weight=weight,
        aggregate=aggregate,
        out=out,
        plugins=plugins or (),
        progress=True,
        **sections,
    )
    print_results(run)
