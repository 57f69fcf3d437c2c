"""Describe what was played: the data, the players, the matches, the rules and the variants."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from outpredict.analysis.rows import Row
from outpredict.core.text import (
    format_count_range,
    format_list,
    format_names,
    get_file_name,
    quote_name,
    strip_copy_number,
)
from outpredict.reporting.blocks import Facts
from outpredict.scenario.grids import format_assignments, format_value
from outpredict.store.manifest import PlayerRecord, VariantRecord

type Sentences = list[tuple[str, str]]
"""Pairs of a heading and a sentence."""

MAX_NAMES = 8
_MAX_DEFINITIONS = 6

_LOSSES = {
    "squared": "the squared error",
    "absolute": "the absolute error",
    "relative": "the absolute error relative to the target",
    "zero-one": "0 if the most probable class is the true one, and otherwise 1",
    "brier": "the Brier score",
    "log": "the negative log probability of the true class",
    "pinball": "the pinball loss of the quantiles",
}
_CHOICES = {
    "lowest": "The lowest loss wins the {noun}",
    "logit": "The winner is drawn with probability proportional to exp(-{beta} × {loss})",
    "lottery": "The winner is drawn by a lottery, whose odds rise as the loss falls",
}
_PRIZES = {"floored": "1 - {loss}, but at least 0", "linear": "1 - {loss}", "constant": "1"}
_MATCHES = {
    "pair": "Two firms each pick a player, and every pair meets.",
    "player": "Each player is a firm, and all compete for the same test rows.",
    "alone": "Each player plays without a rival.",
    "profile": "Each of {firms} firms picks a player, and every profile is played.",
}
_FEEDBACK = {
    "none": "no player learns during a match",
    "winner": "the winner of each row learns its target",
    "all": "every player learns each row's target",
    "random-point": "the winner of each row learns a random other row",
    "outcome": "firms observe what they earn, but no targets",
}
_VISIBILITY = {
    "none": "sees only what its rivals publish",
    "past": "sees its rivals' predictions for its own training rows",
    "live": "also sees the test predictions of the firms that move before it",
}


def describe_setup(records: Sequence[VariantRecord], sizes: Sequence[Row]) -> Sentences:
    """Return what holds in all the variants `records`, and the range of their players.

    `sizes` has for each variant, if known, its test rows as `points`, and each player's smallest
    and largest training set as `training_rows_by_player`.
    """
    first, *others = ([*_iter_setup(record)] for record in records)
    common = [sentence for sentence in first if all(sentence in other for other in others)]
    if counts := [size["points"] for size in sizes if size.get("points")]:
        common.append(("Data", f"Each repetition has {format_count_range(counts, 'test row')}."))
    players = [("Players", sentence) for sentence in _describe_players(records, sizes)]
    return sorted([*players, *common], key=lambda sentence: sentence[0] != "Data")


def build_facts(sentences: Sentences) -> Facts:
    """Join the `sentences` under each heading into one definition list."""
    texts = defaultdict(list)
    for heading, sentence in sentences:
        texts[heading].append(sentence)
    return Facts([(heading, " ".join(parts)) for heading, parts in texts.items()])


def describe_changes(changes: Mapping[str, Any]) -> Sentences:
    """Return a sentence on the `changes` that were made to the scenario's file, if any."""
    return [("Changed", f"{format_assignments(changes)}.")] if changes else []


def describe_source(record: VariantRecord) -> str:
    """Return the data of `record` and its target, such as `sales.csv, to predict price`."""
    data = record.data
    if not isinstance(path := data.get("path"), str) or data.get("target") is None:
        return str(data["source"])
    table = "a DataFrame" if re.match(r"<?(Data|Lazy)Frame[ >]", path) else get_file_name(path)
    return f"{table}, to predict {data['target']}"


def describe_rules(
    game: Mapping[str, Any], has_rivals: bool = True, row_noun: str = "row"
) -> Iterator[str]:
    """Yield the loss, the choice of a winner and the prize of `game`, for each `row_noun`."""
    loss = _LOSSES.get(game["loss"], f"given by {game['loss']}")
    levels = [format_value(level) for level in game["quantiles"] or ()]
    if resolution := game.get("resolution"):
        yield f"Predictions and quotes are rounded to multiples of {format_value(resolution)}."
    if game.get("auction"):
        yield from _describe_auction(game)
        return
    yield f"The loss is {loss} at {format_list(levels)}." if levels else f"The loss is {loss}."
    scale, choice = game["scale"], game["choice"]
    scaled = (
        "loss" if scale == 1 else f"loss / {'scale' if scale == 'auto' else format_value(scale)}"
    )
    name, options = next(iter(choice.items())) if isinstance(choice, dict) else (choice, {})
    winner = f"The winner is picked by {format_value(choice)}"
    if name == "logit" and not options["beta"]:
        winner = "The winner is drawn at random"
    elif name in _CHOICES:
        winner = _CHOICES[name].format(
            noun=row_noun, loss=scaled, beta=format_value(options.get("beta"))
        )
    if has_rivals:
        ties = ", and a tie " + ("is split" if game["ties"] == "split" else "pays each in full")
        yield f"{winner}{ties}." if name == "lowest" else f"{winner}."
    prize = f"the prize {game['prize']}"
    if game["prize"] in _PRIZES:
        prize = _PRIZES[game["prize"]].format(loss=scaled)
    yield f"{'The winner' if has_rivals else 'A player'} earns {prize}."
    if scale == "auto" and "scale" in prize + winner:
        yield "The scale is the mean loss of the best constant prediction."


def _describe_auction(game: Mapping[str, Any]) -> Iterator[str]:
    """Yield who wins a customer in the auction `game`, and what the winner earns."""
    if game["auction"] == "lowest-price":
        yield "The target is a cost, and a quote is the prediction × (1 + margin)."
        best, power, profit = "lowest", "-", "its quote minus the cost"
    else:
        yield "The target is a value, and a bid is the prediction × (1 - margin)."
        best, power, profit = "highest", "", "the value minus its bid"
    winner = f"The {best} offer wins the customer"
    if isinstance(game["choice"], dict) and "logit" in game["choice"]:
        beta = format_value(game["choice"]["logit"]["beta"])
        winner = f"An offer wins with probability proportional to offer^{power}{beta}"
    yield f"{winner}, and earns {profit}."
    if game["reserve"] is not None:
        yield f"The customer's outside option is {format_value(game['reserve'])}."


def find_differences(records: Sequence[VariantRecord]) -> list[dict[str, str]]:
    """Return, for each of `records`, its value of every setting in which some of them differ."""
    settings = [_flatten_settings(record) for record in records]
    keys = {key for key, values in _collect_values(settings).items() if len(values) > 1}
    return [{key: value for key, value in flat.items() if key in keys} for flat in settings]


def describe_variants(records: Sequence[VariantRecord]) -> Sentences:
    """Return sentences on the settings that differ between the variants `records`."""
    differences = _collect_values(find_differences(records))
    parts = ["the players"] if any(key.startswith("players") for key in differences) else []
    parts += [
        f"{key} ({format_list(values, MAX_NAMES)})"
        for key, values in differences.items()
        if not key.startswith("players")
    ]
    settings = format_list(parts or ["no setting that affects a match"], MAX_NAMES)
    sentences = [f"The {len(records):,} variants differ in {settings}."]
    sentences += [f"Under {v}, {_FEEDBACK[v]}." for v in differences.get("game.feedback", ())]
    sentences += [f"Under {v}, a reply {_VISIBILITY[v]}." for v in differences.get("game.sees", ())]
    return [("Variants", sentence) for sentence in sentences]


def _iter_setup(record: VariantRecord) -> Iterator[tuple[str, str]]:
    """Yield the headings and sentences on the data, the matches and the rules of `record`."""
    game, source = record.game, describe_source(record)
    has_about = record.about and source == record.data["source"]
    yield "Data", f"{source}: {record.about}" if has_about else f"{source}."
    if record.classes:
        yield "Data", f"The classes are {format_list(record.classes, MAX_NAMES)}."
    if record.cells != "player" and isinstance(sizes := record.data.get("train"), list):
        yield "Data", f"By seat, `data.train` is {format_value(sizes)}."
    if weight := record.data.get("weight"):
        yield "Data", f"Rows are weighted by {weight}."
    if record.cells == "pair" and game["firms"] > 2:
        yield "Matches", f"One firm meets {game['firms'] - 1} rivals, who all pick the same player."
    else:
        yield "Matches", _MATCHES[record.cells].format(firms=game["firms"])
    yield "Matches", f"{_FEEDBACK[game['feedback']].capitalize()}."
    if responders := [player.name for player in record.players if player.replies]:
        rounds = f", for {game['rounds']} rounds" if game["rounds"] > 1 else ""
        yield "Matches", f"Replies to rivals come from {format_names(responders)}{rounds}."
        yield "Matches", f"A firm that replies {_VISIBILITY[game['sees']]}."
    yield from (("Rules", s) for s in describe_rules(game, has_rivals=record.cells != "alone"))


def _describe_players(records: Sequence[VariantRecord], sizes: Sequence[Row]) -> Iterator[str]:
    """Yield each entry's strategy, sweep, copies and training rows, over all of `records`."""
    entries: dict[str, list[PlayerRecord]] = defaultdict(list)
    training_rows: dict[str, list[int]] = defaultdict(list)
    for record, size in zip(records, sizes, strict=True):
        for player in record.players:
            entries[name := _get_entry_name(player)].append(player)
            if not player.published:
                training_rows[name] += size.get("training_rows_by_player", {}).get(player.name, [])
    ranges = {
        name: format_count_range(rows, "training row")
        for name, rows in training_rows.items()
        if any(rows)
    }
    has_equal_rows, copy_counts = len(set(ranges.values())) == 1, list(map(_count_copies, records))
    predicates = {}
    for name, players in entries.items():
        definitions = list(dict.fromkeys(map(_format_definition, players)))
        counts = [by_name[name] for by_name in copy_counts if name in by_name]
        swept = _collect_values(player.swept for player in players)
        seats = [str(seat) for seat in players[0].seats or ()]
        definition = format_list(definitions, _MAX_DEFINITIONS)
        definition = f"one of {definition}, by variant" if definitions[1:] else definition
        parts = [
            definition != name and f"is {definition}",
            *(f"sweeps {key} over {_format_sweep(v)}" for key, v in swept.items()),
            0 < len(seats) < records[0].game["firms"] and f"can take seat {' or '.join(seats)}",
            max(counts) > 1 and f"has {format_count_range(counts, 'instance')}",
            name in ranges and not has_equal_rows and f"has {ranges[name]}",
            players[0].published and "is published, so no firm can choose it",
        ]
        predicates[name] = ", and ".join(part for part in parts if part)
    described = [name for name in entries if predicates[name]][:MAX_NAMES]
    if other_names := [name for name in entries if name not in described]:
        yield f"{format_names(other_names, MAX_NAMES)}."
    yield from (f"{quote_name(name)} {predicates[name]}." for name in described)
    if has_equal_rows:
        yield f"Each firm has {next(iter(ranges.values()))}."


def _get_entry_name(player: PlayerRecord) -> str:
    """Return the name that `player` shares with its sweep and its copies."""
    return player.family if player.swept else strip_copy_number(player.name)


def _count_copies(record: VariantRecord) -> dict[str, int]:
    """Return how many copies of each player the entries of `record` have, by entry name."""
    counts = Counter(strip_copy_number(player.name) for player in record.players)
    return {_get_entry_name(p): counts[strip_copy_number(p.name)] for p in record.players}


def _format_definition(player: PlayerRecord) -> str:
    """Return the strategy and given parameters of `player`, as in `ridge(alpha=10)`."""
    has_margin = player.margin and "margin" not in player.swept
    swept_keys = {key.rpartition(".")[2] for key in player.swept}
    params = {key: value for key, value in player.given_params.items() if key not in swept_keys}
    params |= {"margin": player.margin} if has_margin else {}
    strategy = player.strategy
    if strategy == "sklearn" and isinstance(params.get("estimator"), str):
        strategy = re.sub(r"^[\w.]+\.", "", params.pop("estimator"))
    elif strategy == "submission":
        return player.name
    return f"{strategy}({format_assignments(params)})" if params else strategy


def _flatten_settings(record: VariantRecord) -> dict[str, str]:
    """Return the settings of `record` as text, by dotted key."""
    settings = {f"data.{key}": value for key, value in record.data.items()}
    settings |= {f"game.{key}": value for key, value in record.game.items()}
    settings |= {"data.path": get_file_name(str(record.data.get("path"))), "seed": record.seed}
    settings |= {key: value for key, value in record.varied.items() if key in settings}  # as typed
    copy_counts = _count_copies(record)
    settings["players"] = format_list(list(copy_counts))
    for player in record.players:
        name = _get_entry_name(player)
        settings[f"players.{name}"] = _format_definition(player)
        settings[f"players.{name}.count"] = copy_counts[name]
    return {key: format_value(value) for key, value in settings.items()}


def _collect_values(settings: Iterable[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Return the distinct values, as text, that each key takes in `settings`."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for key, value in (item for setting in settings for item in setting.items()):
        values[key][format_value(value)] = None
    return {key: list(distinct) for key, distinct in values.items()}


def _format_sweep(values: list[str]) -> str:
    """List the `values` of a sweep; or, if they are many numbers, give their count and range."""
    if len(values) > MAX_NAMES and all(re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", v) for v in values):
        return f"{len(values)} values from {min(values, key=float)} to {max(values, key=float)}"
    return format_list(values, MAX_NAMES)
