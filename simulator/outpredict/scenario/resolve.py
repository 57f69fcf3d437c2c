"""Resolving a scenario against the registry, into variants that are ready to play."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from outpredict.core.errors import InputError, Key
from outpredict.core.format import Format
from outpredict.core.points import Ints
from outpredict.core.rules import Rules
from outpredict.core.settings import ScenarioPath, Settings, get_comparable_values
from outpredict.core.source import Draw, Source
from outpredict.plugins.files import PluginFile
from outpredict.plugins.process_state import preserve_process_state
from outpredict.plugins.registry import Registry
from outpredict.scenario.claims import check_references
from outpredict.scenario.document import (
    Document,
    ScenarioLike,
    format_key,
    is_within_keys,
    read_document,
)
from outpredict.scenario.grids import apply_changes, expand_grid, format_assignments
from outpredict.scenario.model import MAX_ENTRIES, MAX_VARIANTS, RULES, GameSettings, Scenario
from outpredict.scenario.players import Player, build_players, check_players
from outpredict.scenario.rules import resolve_rules
from outpredict.scenario.validation import build_settings

_VARIABLE_KEYS = ("seed", "repetitions", "data", "players", "game", "log")


class Challenge(NamedTuple):
    """Restricts the matches to each of `candidates`, in seat 0, against `rivals`; all by name."""

    candidates: tuple[str, ...]
    rivals: tuple[str, ...]


@dataclass(frozen=True)
class Variant:
    """One cell of a scenario's grid, with every name looked up."""

    name: str
    varied: dict[str, Any]
    """Its cell of `vary` and, under "variant", its name in `variants`."""
    seed: int
    repetitions: int
    source: Source
    players: list[Player]
    game: GameSettings
    format: Format
    rules: Rules
    log_points: bool
    challenge: Challenge | None = None
    default_repetitions: bool = False
    """Whether the scenario gave no `repetitions`, so that loading the data may lower them."""

    def list_matches(self) -> Ints:
        """Return the indices of the players that meet, with shape (matches, seats)."""
        if not self.challenge:
            return self.format.build_matches(self.players, self.game.firms)
        indices = {player.name: index for index, player in enumerate(self.players)}
        candidates, rivals = (
            np.array([indices[name] for name in names if name in indices], np.int64)
            for names in self.challenge
        )
        if not len(candidates) or len(rivals) < len(self.challenge.rivals):
            raise InputError(
                "a rival has forfeited, or every candidate has, so nobody can be tuned."
            )
        return self.format.challenges(candidates, rivals, self.game.firms)

    @cached_property
    def seat_count(self) -> int:
        """The number of players in one match."""
        return int(self.list_matches().shape[1])

    @property
    def seat_sizes(self) -> list[float]:
        """`data.train` if it gives a size for each seat, and otherwise empty."""
        train = getattr(self.source, "train", None)
        return train if isinstance(train, list) else []

    @property
    def symmetric(self) -> bool:
        """Whether the seats are interchangeable."""
        return len(set(self.seat_sizes)) < 2

    @cached_property
    def training_set_counts(self) -> list[int]:
        """The distinct numbers of training sets that the matches need, in ascending order."""
        return np.unique(self.count_training_sets(self._trainer_counts)).tolist() or [0]

    def count_training_sets(self, trainer_counts: Ints) -> Ints:
        """Return the number of training sets for matches in which `trainer_counts` firms train.

        If the source divides its rows among the firms that train, it is each match's own count.
        Otherwise, and for a match in which none trains, it is the largest that any match needs.
        """
        largest = self.seat_count if self.seat_sizes else self._trainer_counts.max(initial=0)
        return np.where(self.source.divides_rows and trainer_counts > 0, trainer_counts, largest)

    def make_draw(self, repetition: int, seats: int | None = None) -> Draw:
        """Return the request for the train/test split of `repetition`.

        It has `seats` training sets; by default the most that any match needs.
        """
        needs_spare, is_fixed = self.game.feedback == "random-point", self.source.stream == "fixed"
        seats = self.training_set_counts[-1] if seats is None else seats
        return Draw(self.seed, repetition, seats, needs_spare, is_fixed)

    def can_share_fits(self, other: Variant) -> bool:
        """Return whether `other` differs only in rules, which no split or plain fit depends on."""
        return self.game.feedback == "none" and self._fit_inputs == other._fit_inputs

    def exclude_players(self, names: Collection[str]) -> Self:
        """Return the variant as if the players `names` had not been entered."""
        kept = [index for index, player in enumerate(self.players) if player.name not in names]
        source = self.source
        if self.format.own_seats and self.seat_sizes and not self.challenge:
            source = source.model_copy(update={"train": [self.seat_sizes[i] for i in kept]})
        return replace(self, source=source, players=[self.players[i] for i in kept])

    @cached_property
    def _fit_inputs(self) -> list[Any]:
        """The settings that determine the splits, the matches and the plain fits."""
        game = {name: value for name, value in self.game if name not in (*RULES, "sees", "rounds")}
        players = [
            (p.name, p.margin, p.seats, type(p.strategy), *get_comparable_values(p.strategy))
            for p in self.players
        ]
        source = (type(self.source), *get_comparable_values(self.source))
        format_ = (type(self.format), id(self.format) if vars(self.format) else None)
        return [self.seed, self.rules.form, self.challenge, game, format_, source, players]

    @cached_property
    def _trainer_counts(self) -> Ints:
        """For each match, the number of its firms that train."""
        is_trained = np.array([not player.strategy.published for player in self.players], bool)
        return np.asarray(is_trained[self.list_matches()].sum(axis=1))


@dataclass(frozen=True)
class ResolvedScenario:
    """A validated scenario, with its plugins loaded and its variants built."""

    document: Document
    scenario: Scenario
    registry: Registry
    files: list[PluginFile]
    variants: list[Variant]


def resolve(
    scenario: ScenarioLike | Document,
    changes: Mapping[str, Any] | None = None,
    plugins: Collection[object] = (),
) -> ResolvedScenario:
    """Read and validate `scenario`, after `changes` by dotted key, and with further `plugins`."""
    document = scenario if isinstance(scenario, Document) else read_document(scenario)
    with document.locate_errors():
        document = apply_overrides(document, changes or {})
    with document.locate_errors():
        base = build_settings(Scenario, document.settings, ())
        plugins = [*base.plugins, *plugins]
        # Isolated players import their files again, so this process needs no side effect of them.
        # The `repr` also finds `on_error: forfeit` wherever `vary` or `variants` sets it.
        is_isolating = plugins and "forfeit" in repr([base.game.on_error, base.vary, base.variants])
        with preserve_process_state() if is_isolating else nullcontext():
            registry, files = load_plugins(plugins, document.directory)
            variants = list(_iter_variants(document, base, registry))
        names = [player.name for variant in variants for player in variant.players]
        seat_count = max(v.game.firms if v.format.cells == "profile" else 2 for v in variants)
        check_references(base.expect, names, seat_count)
    return ResolvedScenario(document, base, registry, files, variants)


class _PluginPath(Settings):
    path: ScenarioPath


def load_plugins(
    plugins: Iterable[object], directory: Path = Path()
) -> tuple[Registry, list[PluginFile]]:
    """Return a registry with `plugins`, and those that are files, relative to `directory`."""
    loaded = list(plugins)
    for index, plugin in enumerate(loaded):
        if isinstance(plugin, str | os.PathLike):
            path = build_settings(_PluginPath, {"path": plugin}, ("plugins", index), directory).path
            loaded[index] = PluginFile.from_path(path, ("plugins", index))
    return Registry(loaded), [plugin for plugin in loaded if isinstance(plugin, PluginFile)]


def apply_overrides(document: Document, changes: Mapping[str, Any]) -> Document:
    """Return `document` with `changes` made. A changed key is removed from `vary`."""
    settings = dict(document.settings)
    if isinstance(vary := settings.get("vary"), Mapping):
        settings["vary"] = {
            key: axis for key, axis in vary.items() if not is_within_keys(key, changes)
        }
    if isinstance(variants := settings.get("variants"), Mapping):
        settings["variants"] = {name: _override_variant(v, changes) for name, v in variants.items()}
    settings, changes = apply_changes(settings, changes), {**document.changes, **changes}
    return replace(document, settings=settings, changes=changes)


def _override_variant(variant: Any, changes: Mapping[str, Any]) -> Any:
    """Return the settings of a named `variant`, with `changes` taking precedence over them."""
    if not isinstance(variant, Mapping):
        return variant
    kept = {key: value for key, value in variant.items() if not is_within_keys(key, changes)}
    return kept | {key: value for key, value in changes.items() if is_within_keys(key, kept)}


def _iter_variants(document: Document, base: Scenario, registry: Registry) -> Iterator[Variant]:
    """Yield each named variant of `base`, the validated `document`, in each cell of its `vary`."""
    named_variants = base.variants or {"": {}}
    cells = expand_grid(base.vary, ("vary",), MAX_VARIANTS // len(named_variants))
    entry_count, names = 0, set()
    for title, changes in named_variants.items():
        for cell in cells:
            name = ", ".join(filter(None, [title, format_assignments(cell)])) or "default"
            origins: dict[str, Key] = {key: ("variants", title, key) for key in changes}
            origins |= {key: ("vary", key) for key in cell}
            for key, origin in origins.items():
                if key.partition(".")[0] not in _VARIABLE_KEYS:
                    raise InputError(
                        f"only keys under {', '.join(_VARIABLE_KEYS)} can vary.", origin
                    )
            settings = apply_changes(document.settings, changes, ("variants", title))
            settings = apply_changes(settings, cell, ("vary",)) | {"expect": [], "variants": {}}
            varied = ({"variant": title} if title else {}) | cell
            try:
                variant = _build_variant(name, varied, settings, registry, document.directory)
            except InputError as error:
                error.key = _find_origin(error.key, origins)
                raise
            entry_count += sum(player.size for player in variant.players)
            if entry_count > MAX_ENTRIES:
                message = f"the variants enter over {MAX_ENTRIES:,} players in all, the limit."
                raise InputError(message, ("vary",))
            if name in names:
                raise InputError(f"the variant {name!r} comes twice; list it once.", ("vary",))
            names.add(name)
            yield variant


def _find_origin(key: Key, origins: Mapping[str, Key]) -> Key:
    """Return where `key` was written. `origins` locates the keys set by `vary` and `variants`."""
    for size in range(len(key), 0, -1):
        if origin := origins.get(format_key(key[:size])):
            return (*origin, *key[size:])
    return key


def _build_variant(
    name: str, varied: dict[str, Any], settings: dict[str, Any], registry: Registry, directory: Path
) -> Variant:
    """Return the variant `name` from its complete `settings`, of which `varied` distinguish it."""
    scenario = build_settings(Scenario, settings, ())
    game, players = scenario.game, build_players(scenario.players, registry, directory)
    check_players(players, game)
    source = _build_source(scenario.data, registry, directory)
    format_ = _build_format(game, registry)
    if isinstance(game.reserve, str):
        if "reserve" not in type(source).model_fields:
            message = f"`reserve: {game.reserve}` names a column, but the source has none."
            raise InputError(message, ("game", "reserve"))
        source = source.model_copy(update={"reserve": game.reserve})
    if not isinstance(game.format, str):  # the log refers to a format by its name
        game = game.model_copy(update={"format": registry.get_name(type(format_))})
    return Variant(
        name,
        varied,
        scenario.seed,
        scenario.repetitions,
        source,
        players,
        game,
        format_,
        resolve_rules(game, registry),
        log_points=scenario.log.points,
        default_repetitions="repetitions" not in scenario.model_fields_set,
    )


def _build_format(game: GameSettings, registry: Registry) -> Format:
    """Return the format of `game`, which gives an instance, a class, or a name in `registry`."""
    value = game.format
    if not issubclass(value if isinstance(value, type) else type(value), Format):
        value = registry.look_up("format", str(value), ("game", "format"))
    format_: Format = value if isinstance(value, Format) else value()
    if game.firms != 2 and (format_.own_seats or format_.cells == "alone"):
        message = "`firms` applies to duels; a market has a seat for each player (see `count`)."
        raise InputError(message, ("game", "firms"))
    return format_


def _build_source(data: Any, registry: Registry, directory: Path) -> Source:
    """Return the source that the setting `data` describes, with paths relative to `directory`."""
    if isinstance(data, Source):
        return data
    if not isinstance(data, Mapping):
        examples = "{source: california-housing} or {source: table, path: FILE, target: COLUMN}"
        raise InputError(f"give settings, such as {examples}.", ("data",))
    settings = dict(data)
    model = settings.pop("source", "table" if "path" in data else "california-housing")
    if not (isinstance(model, type) and issubclass(model, Source)):
        model = registry.look_up("source", str(model), ("data", "source"))
    source: Source = build_settings(model, settings, ("data",), directory)
    return source
