"""Scoring a run's logged predictions again, under other rules."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outpredict.core.errors import InputError, NonFiniteLossError, UnknownNameError
from outpredict.core.format import NO_RIVAL, SOLO_FORMAT, MatchTable
from outpredict.core.points import Floats, Ints
from outpredict.core.rules import Rules
from outpredict.execution.recording import Recorder
from outpredict.execution.running import Observer
from outpredict.game.accumulator import ScoreAccumulator
from outpredict.plugins.registry import Registry
from outpredict.scenario.document import Document
from outpredict.scenario.grids import apply_changes, format_assignments
from outpredict.scenario.model import RULES, GameSettings
from outpredict.scenario.options import format_setting, is_command_line
from outpredict.scenario.resolve import load_plugins
from outpredict.scenario.rules import resolve_rules, serialize_rules
from outpredict.scenario.validation import build_settings
from outpredict.store.directory import FORFEITS, Part, RunDirectory
from outpredict.store.manifest import FORMAT, Manifest, VariantRecord
from outpredict.store.tables import FLOAT, MISSING, PART_TABLES, encode_parquet, to_list_array
from outpredict.store.writer import open_run_directory

_RULE_KEYS = [f"game.{rule}" for rule in RULES]
"""The settings that no logged prediction depends on."""

_SCORED_TABLES = ("matches", "segments", "scales", "calibration")
"""The tables that depend on the rules. The others are copied."""


def rescore_directory(
    directory: RunDirectory,
    changes: Mapping[str, Any],
    plugins: Collection[object],
    out: str | os.PathLike[str] | None,
    observer: Observer,
) -> Path:
    """Copy the run in `directory`, scoring its logged predictions again, and return the new path.

    Args:
        directory: a run that logged its predictions.
        changes: the new rules by dotted key, such as `{"game.prize": "linear"}`.
        plugins: those that define any rule that is not built in.
        out: a new or empty directory for the copy, or None for `runs/NAME-rescored`.
        observer: receives the new path, and then the number of rescored repetitions.
    """
    _check_rescorable(directory.manifest)
    _check_changes(directory.manifest, changes)
    registry, files = load_plugins(plugins)
    records = directory.manifest.variants
    rules, settings = zip(*(_build_rules(r, changes, registry) for r in records), strict=True)
    manifest = _build_manifest(directory.manifest, settings, changes)
    manifest.plugins.update({file.path.name: file.digest for file in files})
    with open_run_directory(manifest, out) as writer:
        observer.opened(writer.path)
        if len(directory.forfeits):
            shutil.copytree(directory.path / FORFEITS, writer.path / FORFEITS)
        finished_count, total_count = 0, sum(part.stop - part.start for part in directory.parts)
        for part in directory.parts:
            record = manifest.variants[part.variant]
            writer.write_part(part, _rescore_part(directory, part, record, rules[part.variant]))
            finished_count += part.stop - part.start
            observer.advance(finished_count, total_count)
    return writer.path


def _check_rescorable(manifest: Manifest) -> None:
    """Raise unless the run of `manifest` logged predictions that are independent of its rules."""
    if manifest.kind == "comparison":
        raise InputError("a comparison can't be rescored; run `compare` again with the new `game`.")
    fix = "Run the scenario again with the new rules."
    for record in manifest.variants:
        if record.game["feedback"] != "none":
            raise InputError(
                "a run with `game.feedback` can't be rescored: its predictions depend on who won "
                f"under the old rules. {fix}"
            )
        if names := [player.name for player in record.players if player.replies]:
            raise InputError(
                f"this run can't be rescored: {names[0]!r} replied to the old rules. {fix}"
            )
        if not record.log_points:
            raise InputError(
                "this run didn't log its predictions. Run the scenario again with "
                f"`log.points: true` ({format_setting('log.points', True)})."
            )


def _check_changes(manifest: Manifest, changes: Mapping[str, Any]) -> None:
    """Raise unless `changes` sets only rules that are the same in all variants of `manifest`."""
    if not changes:
        example = format_setting("game.prize", "linear")
        raise InputError(f"set at least one of {', '.join(_RULE_KEYS)}, as in {example}.")
    varied = {_get_rule_key(key) for record in manifest.variants for key in record.varied}
    for key in changes:
        if _get_rule_key(f"game.{key}") in _RULE_KEYS:
            raise InputError(f"unknown setting {key!r}. Did you mean 'game.{key}'?")
        if (rule := _get_rule_key(key)) not in _RULE_KEYS:
            raise InputError(
                f"rescoring can change {', '.join(_RULE_KEYS)}; {key} needs a new run."
            )
        if rule in varied:
            raise InputError(f"the variants are named for their {rule}, so it can't change.")


def _get_rule_key(key: str) -> str:
    """Return the first two parts of the dotted `key`: `game.choice` for `game.choice.logit`."""
    return ".".join(key.split(".")[:2])


def _build_rules(
    record: VariantRecord, changes: Mapping[str, Any], registry: Registry
) -> tuple[Rules, dict[str, Any]]:
    """Return the rules of the variant `record` after `changes`, and their settings for the log."""
    try:
        with Document({}).locate_errors():
            # A default follows the new rules, as it would in a new run.
            settings = {"game": record.game | dict.fromkeys(record.defaulted)}
            game = build_settings(GameSettings, apply_changes(settings, changes)["game"], ("game",))
            rules = resolve_rules(game, registry, record.classes)
    except UnknownNameError as error:
        option = "--plugin FILE" if is_command_line.get() else "plugins=[FILE]"
        error.add_note(f"A rule that comes from a plugin file needs that file: {option}.")
        raise
    was_rounded = record.game["resolution"] and not record.game["auction"]
    if was_rounded and (game.resolution, game.auction) != (record.game["resolution"], None):
        raise InputError(
            f"the log has predictions rounded to {record.game['resolution']:g}, so another "
            "`game.resolution`, or a `game.auction`, needs a new run."
        )
    if isinstance(game.reserve, str) and game.reserve != record.game["reserve"]:
        raise InputError(
            f"the log lacks the column {game.reserve!r}; that `game.reserve` needs a new run."
        )
    if not game.auction and (names := [p.name for p in record.players if p.margin]):
        raise InputError(f"{names[0]!r} has a `margin`, which needs `game.auction`.")
    if bool(rules.form.levels) != bool(record.game["quantiles"]):
        raise InputError("quantiles and numbers are different predictions; that needs a new run.")
    settings = game.model_dump(include={"resolution", "auction", "reserve"})
    return replace(rules, near=record.near), settings | serialize_rules(rules, registry)


def _build_manifest(
    old: Manifest, rules: Sequence[dict[str, Any]], changes: Mapping[str, Any]
) -> Manifest:
    """Return the manifest `old` after `changes`, which gave each variant the settings `rules`."""
    changed = {key: rules[0][key.removeprefix("game.")] for key in map(_get_rule_key, changes)}
    changed |= {key: None for key in changed if changes.get(key, "") is None}
    scenario = apply_changes(old.scenario, changed)
    if named_variants := scenario.get("variants"):
        scenario["variants"] = {name: values | changed for name, values in named_variants.items()}
    variants = []
    for record, settings in zip(old.variants, rules, strict=True):
        defaulted = [rule for rule in record.defaulted if f"game.{rule}" not in changed]
        defaulted += [rule for rule in RULES if changes.get(f"game.{rule}", "") is None]
        update = {"game": record.game | settings, "defaulted": defaulted}
        variants.append(record.model_copy(update=update))
    fields = {
        "format": FORMAT,
        "name": f"{old.name}-rescored",
        "description": f"The predictions of {old.name}, scored again with "
        f"{format_assignments(changed)}. Any claims were made about the original rules.",
        "scenario": scenario,
        "changes": old.changes | changed,
        "plugins": dict(old.plugins),
        "variants": variants,
    }
    return old.model_copy(update=fields)


def _rescore_part(
    directory: RunDirectory, part: Part, record: VariantRecord, rules: Rules
) -> dict[str, bytes]:
    """Return the tables of `part` of `directory`, for the new variant `record` and its `rules`."""
    tables = {name: directory.read_part_table(part, name) for name in PART_TABLES}
    tables["points"] = points = _apply_quotes(tables["points"], record, rules)
    if rules.scale == "auto":
        # `table_scale` applies where a test set's targets are constant. The log lacks the table,
        # so it is estimated from all the targets in `part`, or else is the first logged scale.
        rules = replace(rules, table_scale=tables["scales"]["scale"][0].as_py())
        part_rules = rules.scaled_to(points["truth"].to_numpy(), _read_optional(points, "weight"))
        rules = replace(rules, table_scale=float(part_rules.scale))
    recorder = Recorder(record.name, [p.name for p in record.players], record.game["format"])
    inputs = [_split_repetitions(tables[name], part) for name in ("matches", "points", "members")]
    for index, (matches, points, members) in enumerate(zip(*inputs, strict=True), part.start):
        recorder.repetition = index
        scores = _score_repetition(matches, points, members, record, rules)
        recorder.record_scores(scores, matches["deal"].fill_null(MISSING).to_numpy())
    return {
        name: recorder.rows.to_parquet(name)
        if name in _SCORED_TABLES
        else encode_parquet(rows.schema, [rows])
        for name, rows in tables.items()
    }


def _apply_quotes(points: pa.Table, record: VariantRecord, rules: Rules) -> pa.Table:
    """Return `points` with the quotes, reserves and rounding of the new `record` and `rules`."""
    columns = dict(zip(points.column_names, points.columns, strict=True))
    columns["quote"], predictions = pa.nulls(len(points), FLOAT), _read_predictions(points, rules)
    if not isinstance(record.game["reserve"], str):
        columns["reserve"] = pa.nulls(len(points), FLOAT)
    if rules.auction:
        players = pc.index_in(points["player"], pa.array([p.name for p in record.players]))
        margins = np.array([player.margin for player in record.players])[players.to_numpy()]
        columns["quote"] = pa.array(rules.compute_quotes(predictions, margins), from_pandas=True)
    elif rules.resolution:
        rounded = rules.round_predictions(predictions)
        columns["prediction"] = pa.array(rules.form.as_numbers(rounded), from_pandas=True)
        columns["forecast"] = to_list_array(rounded if rules.form.vector else None, len(points))
    return pa.table(columns)


def _score_repetition(
    matches: pa.Table, points: pa.Table, members: pa.Table, record: VariantRecord, rules: Rules
) -> ScoreAccumulator:
    """Score one repetition of the variant `record` under `rules`.

    `matches`, `points` (the predictions) and `members` (of each segment) are its logged tables.
    """
    # A stream is one fit's predictions for the whole test set. The log has one after another.
    streams = points.filter(pc.field("point") == 0)
    first_stream = points[: len(points) // len(streams)]
    truth, weight = first_stream["truth"].to_numpy(), _read_optional(first_stream, "weight")
    subsets = {
        name: members.filter(pc.field("segment") == name)["point"].to_numpy()
        for name in members["segment"].unique().to_pylist()
    }
    scores = ScoreAccumulator(
        rules.scaled_to(truth, weight),
        _read_match_table(matches, [player.name for player in record.players]),
        _find_stream_indices(matches, streams),
        truth,
        subsets,
        weight=weight,
        reserve=_read_optional(first_stream, "reserve"),
    )
    shape = (len(streams), len(truth), *rules.form.vector)
    quotes = np.array(points["quote"]).reshape(shape) if rules.auction else None
    try:
        scores.accumulate_scores(_read_predictions(points, rules).reshape(shape), 0, quotes=quotes)
    except NonFiniteLossError as error:
        name = streams["player"][error.row].as_py()
        raise InputError(f"under the new rules, player {name!r} fails: {error}") from None
    return scores


def _read_optional(points: pa.Table, column: str) -> Floats | None:
    """Return the `column` of `points` as an array, or None if it is null."""
    return None if points[column].null_count else np.array(points[column])


def _read_predictions(points: pa.Table, rules: Rules) -> Floats:
    """Return the predictions in `points`, in the form of `rules`, with NaN for abstentions."""
    numbers = np.array(points["prediction"])
    if rules.form.kind == "number":
        return numbers
    vectors = np.full((len(numbers), rules.form.width), np.nan)
    values = pc.list_flatten(points["forecast"]).to_numpy()
    vectors[~np.isnan(numbers)] = values.reshape(-1, rules.form.width)
    return vectors


def _split_repetitions(table: pa.Table, part: Part) -> Iterator[pa.Table]:
    """Return the rows of `table` for each repetition of `part`, in order."""
    starts = np.searchsorted(table["repetition"].to_numpy(), np.arange(part.start, part.stop + 1))
    return (table[rows] for rows in map(slice, starts[:-1], starts[1:], strict=True))


def _read_match_table(matches: pa.Table, names: list[str]) -> MatchTable:
    """Return the logged `matches` as a `MatchTable`, with each player's index in `names`."""
    player, rival = (
        pc.index_in(matches[column], pa.array(names)).fill_null(NO_RIVAL).to_numpy()
        for column in ("player", "rival")
    )
    is_solo = pc.equal(matches["format"], SOLO_FORMAT).to_numpy()
    match, seat = matches["match"].to_numpy(), matches["seat"].to_numpy()
    return MatchTable(match, seat, player, rival, is_solo)


def _find_stream_indices(matches: pa.Table, streams: pa.Table) -> Ints:
    """Return, for each row of `matches`, the row of `streams` with its split, seat and player."""
    stream_keys, match_keys = (
        zip(*(table[column].to_pylist() for column in ("deal", "seat", "player")), strict=True)
        for table in (streams, matches)
    )
    indices = {key: index for index, key in enumerate(stream_keys)}
    return np.array([indices[key] for key in match_keys])
