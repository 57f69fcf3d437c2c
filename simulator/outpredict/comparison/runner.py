"""Read and score a table of forecasts, and write its run directory."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from outpredict.comparison import MARKET
from outpredict.comparison.reader import ForecastTableReader
from outpredict.comparison.scoring import Scores, select_seats
from outpredict.comparison.settings import CompareSettings
from outpredict.core.errors import InputError
from outpredict.core.format import ResultLayout
from outpredict.core.settings import expand_path
from outpredict.execution.provenance.hashing import hash_data
from outpredict.execution.provenance.manifest import as_json, collect_versions
from outpredict.execution.recording import Recorder
from outpredict.plugins.registry import Registry
from outpredict.scenario.model import RULES, GameSettings
from outpredict.scenario.resolve import load_plugins
from outpredict.scenario.rules import serialize_rules
from outpredict.scenario.validation import build_settings
from outpredict.store.directory import Part
from outpredict.store.manifest import Manifest, PlayerRecord, VariantRecord
from outpredict.store.tables import MISSING
from outpredict.store.writer import open_run_directory
from outpredict.tables.settings import is_frame
lazy from outpredict.execution.running import Observer

_VARIANT_LAYOUTS: dict[str, ResultLayout] = {"market": "player", "duel": "pair"}
"""The variants, which are named for their formats, in the order of `MARKET` and `DUEL`."""
_BATCH_SIZE = 2**16
"""The log rows that are added at a time. It is even, so that a row group holds whole duels."""


def run_comparison(
    tables: Mapping[str, Any],
    options: Mapping[str, Any],
    data: Mapping[str, Any],
    game: Mapping[str, Any],
    plugins: Collection[object],
    out: str | os.PathLike[str] | None,
    observer: Observer,
) -> Path:
    """Compare the forecasts in `tables`, and return the path of the run directory.

    Args:
        tables: the argument `table` of `compare`, and `observations` if it was given.
        options: the other arguments of `compare` that were given and that describe the table.
        data, game, plugins, out: as for `compare`.
        observer: receives the notes on what was inferred.
    """
    origins = {name: _resolve_origin(name, table) for name, table in tables.items()}
    settings = build_settings(CompareSettings, {**data, **options}, ())
    game_settings, (registry, plugin_files) = _build_game_settings(game), load_plugins(plugins)
    try:
        table = ForecastTableReader(
            origins["table"], origins.get("observations"), settings, game_settings, registry
        ).read_table()
    except InputError as error:
        error.key = () if error.key[:1] == ("data",) else error.key  # `compare` has no `data.path`
        raise
    for note in table.notes:
        observer.note(note)
    scores = Scores(table)

    arguments = {
        name: None if is_frame(value) else os.fspath(value) for name, value in tables.items()
    }
    arguments |= {name: getattr(settings, name) for name in options}
    arguments |= {name: value for name, value in (("data", data), ("game", game)) if value}
    path = origins["table"].resolve() if arguments["table"] else None
    manifest = Manifest(
        kind="comparison",
        name=(path and path.name.partition(".")[0]) or "compare",
        path=path and str(path),
        scenario={"compare": as_json(arguments)},
        versions=collect_versions(registry),
        plugins={file.path.name: file.digest for file in plugin_files},
        variants=_build_variant_records(scores, settings, game_settings, registry),
    )
    with open_run_directory(manifest, out) as writer:
        for index, name in enumerate(_VARIANT_LAYOUTS):
            recorder = Recorder(name, table.forecasts.names, name)
            with writer.stream_part(Part(index, 0, 1, 0), recorder.rows):
                (_record_market if index == MARKET else _record_duels)(recorder, scores)
    return writer.path


def _resolve_origin(name: str, table: Any) -> Any:
    """Return the argument `name` of `compare` as a DataFrame or a path."""
    if not is_frame(table) and not isinstance(table, str | os.PathLike):
        raise InputError(f"`{name}` must be a path or a DataFrame; got {type(table).__name__}.")
    return table if is_frame(table) else expand_path(table)


def _build_game_settings(values: Mapping[str, Any]) -> GameSettings:
    """Validate the rules in `values`, and apply the defaults of a comparison."""
    game = build_settings(GameSettings, dict(values), ("game",))
    if unsupported := sorted(game.model_fields_set - {*RULES, "quantiles"}):
        raise InputError(
            f"a comparison has no `game.{unsupported[0]}`. It plays a market and duels, under the "
            f"rules {', '.join(RULES)} and quantiles."
        )
    if game.auction:
        return game
    # If the lowest loss wins a constant prize, the scale has no effect, so none is estimated.
    scale = 1.0 if game.prize in (None, "constant") and game.choice == "lowest" else None
    return game.model_copy(update={"prize": game.prize or "constant", "scale": game.scale or scale})


def _build_variant_records(
    scores: Scores, settings: CompareSettings, game: GameSettings, registry: Registry
) -> list[VariantRecord]:
    """Return the manifest's records of the market and the duel, with every forecaster published."""
    table, dependence = scores.table, scores.table.dependence
    codes = {"group": dependence.groups, "time": dependence.times}
    data = {
        "path": table.truth_column.reader.name,
        "target": table.truth_column.name,
        "weight": settings.weight,
        "group": dependence.group_column and dependence.group_column.name,
        "aggregate": "pooled" if table.ratio_groups is None else "group",
        "periods": _describe_time_blocks(scores),
        "single_period": dependence.single_period,
        "cluster_counts": {k: int(v.max()) + 1 for k, v in codes.items() if v is not None},
    }
    players = [
        PlayerRecord(name=name, strategy="column", family=name, published=True)
        for name in table.forecasts.names
    ]
    return [
        VariantRecord(
            name=name,
            varied={"game.format": name},
            data=data,
            data_hash=hash_data([table.truth, scores.market.totals.sums])[0],
            notes=table.notes,
            sampling=scores.sampling,
            game=as_json(game) | serialize_rules(table.rules, registry) | {"format": name},
            cells=layout,
            classes=table.rules.form.class_names,
            is_weighted=table.weight is not None,
            players=players,
        )
        for name, layout in _VARIANT_LAYOUTS.items()
    ]


def _describe_time_blocks(scores: Scores) -> dict[str, str]:
    """Return the first and last time of each time block, such as `2024-01 to 2024-03`."""
    dependence, descriptions = scores.table.dependence, {}
    for name in filter(scores.subsets.__contains__, scores.sampling.stretches):
        assert dependence.times is not None
        units = scores.subsets[name]
        ends = units[[dependence.times[units].argmin(), dependence.times[units].argmax()]]
        descriptions[name] = " to ".join(dict.fromkeys(map(dependence.format_time, ends)))
    return descriptions


def _record_market(recorder: Recorder, scores: Scores) -> None:
    """Add the solo matches, the market and the table `coverage` of `scores` to `recorder`."""
    recorder.record_scores(scores.market)
    for subset, (unit_counts, weight, expected_wins) in scores.coverage.items():
        recorder.add_rows(
            "coverage",
            scores.player_count,
            segment=subset or MISSING,
            player=np.arange(scores.player_count),
            units=MISSING if subset else scores.table.forecasts.counts_by_player,
            market_units=unit_counts,
            weight=weight,
            expected_wins=expected_wins,
        )


def _record_duels(recorder: Recorder, scores: Scores) -> None:
    """Add the solo matches, the duels and any table `ratios` of `scores` to `recorder`."""
    recorder.record_scores(scores.select_solo_scores())
    if not len(scores.pairs):
        return
    for subset, totals in scores.iter_duel_totals():
        table, columns = ("segments", {"segment": subset}) if subset else ("matches", {})
        for start in range(0, scores.pairs.size, _BATCH_SIZE):
            seats = slice(start, start + _BATCH_SIZE)
            matches = scores.duel.match_table[seats]
            recorder.record_totals(table, matches, select_seats(totals, seats), **columns)
    for subset, log_ratios, log_ratios_without in scores.iter_group_ratios():
        recorder.add_rows(
            "ratios",
            len(log_ratios),
            segment=subset or MISSING,
            player=scores.pairs[:, 0],
            rival=scores.pairs[:, 1],
            log_ratio=log_ratios,
            log_ratio_without=np.nan if log_ratios_without is None else log_ratios_without,
        )
