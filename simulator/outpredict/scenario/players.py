"""Turning the entries of `players:` into named, configured strategies."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from outpredict.core.errors import InputError, Key
from outpredict.core.strategy import Strategy
from outpredict.plugins.files import PluginFile
from outpredict.plugins.registry import Registry
from outpredict.plugins.submissions import Submission
from outpredict.scenario.grids import apply_changes, expand_grid, format_assignments
from outpredict.scenario.model import MAX_PLAYERS, GameSettings, PlayerEntry, Range
from outpredict.scenario.validation import build_settings, find_model_class

MAX_STRATEGIES = 20 * MAX_PLAYERS
"""The limit on one variant's strategies, counting those nested in parameters."""

_PLAYER_KEYS = {"margin", "seats"}
"""The keys of an entry that describe the player, and not its strategy."""

_UNKNOWN_STRATEGY_HINT = (
    "For your own, list its file under `plugins:`. A scikit-learn regressor goes by its path, as "
    "in sklearn.svm.SVR, and a rival's estimates by {strategy: column, params: {name: COLUMN}}."
)


@dataclass(frozen=True)
class Player:
    """A configured strategy under a unique name."""

    name: str
    strategy: Strategy
    kind: str
    """The strategy's name in the registry."""
    family: str
    """The name shared by the players that one entry expands to."""
    swept: Mapping[str, Any] = field(default_factory=dict)
    """Its value of each parameter that its entry sweeps."""
    key: Key = ()
    """The location of its entry in the scenario."""
    size: int = 1
    """The number of strategies in it, counting those nested in its parameters."""
    given_params: Mapping[str, Any] = field(default_factory=dict)
    """The parameters as the entry gave them, without defaults."""
    margin: float = 0.0
    """In an auction, the fraction by which its quote differs from its prediction."""
    seats: tuple[int, ...] | None = None
    """In a normal-form game, the seats that may choose it; None for all."""


def build_players(entries: Sequence[Any], registry: Registry, directory: Path) -> list[Player]:
    """Return the players that `entries` expand to. Their paths are relative to `directory`."""
    players: dict[str, Player] = {}
    builder = _PlayerBuilder(registry, directory)
    for index, entry in enumerate(entries):
        key = ("players", index)
        for player in builder.expand_entry(entry, key):
            if players.setdefault(player.name, player) is not player:
                raise InputError(f"two players are named {player.name!r}; give one a `name`.", key)
            if len(players) > MAX_PLAYERS:
                raise InputError(f"there are more players than the limit, {MAX_PLAYERS:,}.", key)
    return list(players.values())


@dataclass
class _PlayerBuilder:
    """Builds players from the strategies of `registry`, and counts them against the limit."""

    registry: Registry
    directory: Path
    strategy_count: int = 0

    def expand_entry(self, value: Any, key: Key) -> list[Player]:
        """Return a player for each file, swept value and copy of the entry `value` at `key`."""
        fields = value if isinstance(value, Mapping) else {"strategy": value}
        entry = original = build_settings(PlayerEntry, fields, key, self.directory)
        if entry.folder:
            return _read_submissions(entry.folder, (*key, "folder"))
        registered = self.registry.list_registered("strategy")
        if isinstance(entry.strategy, str) and entry.strategy not in registered:
            entry = _expand_estimator_path(entry)
        model, params = self.find_strategy_class(entry.strategy, (*key, "strategy"))
        kind = entry.strategy if isinstance(entry.strategy, str) else self.registry.get_name(model)
        params |= _resolve_aliases(model, entry.params, (*key, "params"))
        if misplaced := _PLAYER_KEYS & ({*params, *entry.sweep} - model.model_fields.keys()):
            raise InputError(
                f"`{min(misplaced)}` goes beside `strategy`, not under `params` or `sweep`.", key
            )
        family, limit = entry.name or kind, MAX_PLAYERS // (entry.count or 1)
        seats = tuple(entry.seats) if entry.seats else None
        players: list[Player] = []
        for cell in expand_grid(entry.sweep, sweep_key := (*key, "sweep"), limit):
            swept, count_before = _resolve_aliases(model, cell, sweep_key), self.strategy_count
            values = apply_changes(params, swept, sweep_key)
            strategy = self.build_strategy(model, values, swept, key)
            if entry is not original:  # the name has the sweep's keys as they were typed
                swept = dict(zip(original.sweep, swept.values(), strict=True))
            # An unnamed player shows its scalar parameters, which tells two ridges apart.
            shown = swept if entry.name or cell else _select_display_params(params)
            name, size = _format_name(family, shown), self.strategy_count - count_before
            player = Player(name, strategy, kind, family, swept, key, size, values, seats=seats)
            players += _expand_margins(player, original, limit - len(players))
        if entry.count is None:
            return players
        return [replace(p, name=f"{p.name}#{n + 1}") for p in players for n in range(entry.count)]

    def expand_strategies(self, value: Any, key: Key) -> list[Strategy]:
        """Return the strategies of the entry `value`, which is nested in a parameter at `key`."""
        if isinstance(value, Mapping) and (misplaced := _PLAYER_KEYS & value.keys()):
            raise InputError(
                f"`{min(misplaced)}` applies to a player, not to a strategy within one.", key
            )
        return [player.strategy for player in self.expand_entry(value, key)]

    def find_strategy_class(self, strategy: Any, key: Key) -> tuple[type[Strategy], dict[str, Any]]:
        """Return the class for `strategy`, the setting at `key`, and the parameters that it sets.

        `strategy` is a registered name, a class, an instance, or a scikit-learn estimator.
        """
        if isinstance(strategy, str):
            return self.registry.look_up("strategy", strategy, key, _UNKNOWN_STRATEGY_HINT), {}
        if inspect.isclass(strategy) and issubclass(strategy, Strategy):
            return strategy, {}
        if isinstance(strategy, Strategy):
            return type(strategy), {n: v for n, v in strategy if n in strategy.model_fields_set}
        if hasattr(strategy, "fit") and hasattr(strategy, "predict"):
            return self.registry.look_up("strategy", "sklearn", key), {"estimator": strategy}
        raise InputError(
            f"give a strategy's name, such as ridge, not {strategy!r}; `outpredict list` has all.",
            key,
        )

    def build_strategy(
        self, model: type[Strategy], params: dict[str, Any], swept: Mapping[str, Any], key: Key
    ) -> Strategy:
        """Return `model(**params)` for the entry at `key`. An error in `swept` names its sweep."""
        self.strategy_count += 1
        if self.strategy_count > MAX_STRATEGIES:
            raise InputError(f"this nests over {MAX_STRATEGIES:,} strategies, the limit.", key)
        params_key = (*key, "params")
        nested = {
            name: self.build_nested(value, (*params_key, name))
            for name, value in params.items()
            if is_strategy_parameter(model, name)
        }
        try:
            return build_settings(model, params | nested, params_key, self.directory)
        except InputError as error:
            if (name := error.key[len(params_key) :][:1]) and name[0] in swept:
                error.key = (*key, "sweep", *name)
            raise

    def build_nested(self, value: Any, key: Key) -> Any:
        """Return the parameter `value` at `key`, with the player entries in it built."""
        if isinstance(value, list):
            entries = enumerate(value)
            return [s for i, v in entries for s in self.expand_strategies(v, (*key, i))]
        is_estimator_or_class = hasattr(value, "fit") and not isinstance(value, Strategy)
        if is_estimator_or_class or isinstance(value, Mapping | str):
            strategies = self.expand_strategies(value, key)
            return strategies if isinstance(value, Mapping) and "sweep" in value else strategies[0]
        return value


def _expand_margins(player: Player, entry: PlayerEntry, limit: int) -> list[Player]:
    """Return `player` at each margin of its `entry`, at most `limit`. They share one strategy."""
    if (margin := entry.margin) is None:
        return [player]
    if player.strategy.replies:
        message = f"{player.name!r} is a reply, which chooses its quotes; remove `margin`."
        raise InputError(message, (*player.key, "margin"))
    if isinstance(margin, float):  # not a sweep
        name = player.name if entry.name else apply_margin(player, margin).name
        return [replace(player, name=name, margin=margin)]
    axis = margin.model_dump() if isinstance(margin, Range) else margin
    cells = expand_grid({"margin": axis}, player.key, limit)
    return [apply_margin(player, cell["margin"]) for cell in cells]


def apply_margin(player: Player, margin: float) -> Player:
    """Return `player` as the member of a sweep of margins that has this `margin`."""
    name, suffix = remove_margin(player.name), format_assignments({"margin": margin})
    name = f"{name[:-1]}, {suffix})" if name.endswith(")") else f"{name}({suffix})"
    return replace(player, name=name, swept={**player.swept, "margin": margin}, margin=margin)


def remove_margin(name: str) -> str:
    """Return a player's `name` without the margin that `apply_margin` adds to it."""
    return re.sub(r"\(margin=[^,()]+\)$|, margin=[^,()]+(?=\)$)", "", name)


def check_players(players: Sequence[Player], game: GameSettings) -> None:
    """Raise if one of `players` has a margin or a reply that `game` does not support."""
    for player in players:
        if player.margin and not game.auction:
            raise InputError(
                f"`margin: {player.margin:g}` needs `game.auction`: lowest-price or highest-bid.",
                (*player.key, "margin"),
            )
        if game.auction and not getattr(player.strategy, "supports_auction", True):
            raise InputError(
                f"{player.name!r} can't play an auction, because {player.kind} doesn't return "
                "quotes. Use best-reply.",
                player.key,
            )
        if player.strategy.replies and game.feedback != "none":
            message = f"{player.name} replies to its rivals, which needs `game.feedback: none`."
            raise InputError(message, player.key)


def _expand_estimator_path(entry: PlayerEntry) -> PlayerEntry:
    """Rewrite `entry`, if it has an estimator's dotted path, as `sklearn` with `options`."""
    module, _, name = entry.strategy.rpartition(".")
    if not module or name in ("", "py"):
        return entry
    shown = {} if entry.sweep else _select_display_params(entry.params)
    fields = {
        "name": entry.name or _format_name(name, shown),
        "strategy": "sklearn",
        "params": {"estimator": entry.strategy, "options": entry.params},
        "sweep": {f"options.{parameter}": values for parameter, values in entry.sweep.items()},
    }
    return entry.model_copy(update=fields)


def is_strategy_parameter(model: type[BaseModel], name: str) -> bool:
    """Return whether the field `name` of `model` holds one or more strategies."""
    parameter = model.model_fields.get(name)
    field_class = parameter and find_model_class(parameter.annotation)
    return field_class is not None and issubclass(field_class, Strategy)


def _resolve_aliases(model: type[Strategy], params: Mapping[str, Any], key: Key) -> dict[str, Any]:
    """Return `params`, at `key`, under the field names of `model`: `alpha` for `lambda`."""
    names = {f.alias: name for name, f in model.model_fields.items() if f.alias not in (None, name)}
    for alias, name in names.items():
        if alias in params and name in params:
            raise InputError(f"`{alias}` is another name for `{name}`; keep one.", key)
    return {names.get(name, name): value for name, value in params.items()}


def _select_display_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the scalars among `params`, or none if they are too long for a player's name."""
    scalars = {name: v for name, v in params.items() if isinstance(v, int | float | str)}
    if isinstance(path := scalars.get("estimator"), str):
        scalars["estimator"] = path.rpartition(".")[2]
    return scalars if len(format_assignments(scalars)) <= 60 else {}


def _format_name(family: str, values: Mapping[str, Any]) -> str:
    """Return `family` with any `values` in brackets, such as `ridge(alpha=10)`."""
    return f"{family}({format_assignments(values)})" if values else family


def _read_submissions(directory: Path, key: Key) -> list[Player]:
    """Return a player for each public .py file in `directory`, the setting at `key`."""
    try:
        files = sorted(directory.iterdir())
    except OSError as error:
        raise InputError(f"can't read the directory {directory}: {error.strerror}.", key) from None
    paths = [p for p in files if p.suffix.lower() == ".py" and not p.name.startswith((".", "_"))]
    if not paths:
        raise InputError(f"there is no .py file in {directory}.", key)
    return [
        Player(p.stem, Submission(file=PluginFile.from_path(p, key)), "submission", p.stem, key=key)
        for p in paths[: MAX_PLAYERS + 1]
    ]
