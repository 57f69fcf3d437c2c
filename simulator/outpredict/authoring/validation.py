"""The command `check`: validating a scenario without playing it, and loading strategies."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from outpredict.authoring.checks.runner import get_example_parameters
from outpredict.core.errors import InputError, PlayerError, suggest
from outpredict.core.strategy import Strategy
from outpredict.game.repetition import Repetition
from outpredict.plugins.files import PluginFile
from outpredict.plugins.registry import Registry
from outpredict.scenario.document import list_shipped_scenarios
from outpredict.scenario.players import build_players
from outpredict.scenario.resolve import ResolvedScenario, resolve
lazy from outpredict.execution.job import Job, load_job
lazy from outpredict.game.feedback import build_update_samples
lazy from outpredict.game.fit_plan import FitKey
lazy from outpredict.game.fitting import FittedPredictor

MAX_TRIAL_ROWS = 2000
"""The training rows of a trial fit; 50 times as many with items, which need all their rows."""


def is_scenario(target: str) -> bool:
    """Return whether `target` is a shipped scenario or a file other than Python source."""
    suffix = Path(target).suffix.lower()
    is_file = bool(suffix or Path(target).exists())
    return target in list_shipped_scenarios() or (is_file and suffix != ".py")


def check_scenario(scenario: str, overrides: Mapping[str, Any]) -> tuple[ResolvedScenario, Job]:
    """Load `scenario` with `overrides`, and raise the `InputError` that a run would raise.

    The variants of the returned job have the defaults that depend on the data.
    """
    resolved = resolve(scenario, overrides)
    job = load_job(resolved)
    with resolved.document.locate_errors():
        _validate_players(job, resolved.registry)
    return resolved, job


def _validate_players(job: Job, registry: Registry) -> None:
    """Raise `InputError` if the first player of any `players:` entry in `job` rejects its data.

    Only the built-in strategies of `registry` get a trial fit.
    """
    built_in = {
        e.name for e in registry.entries if (e.kind, e.origin) == ("strategy", "outpredict")
    }
    validated: set[Any] = set()
    for variant, data in zip(job.variants, job.data, strict=True):
        repetition = Repetition(variant, data, 0)
        if variant.game.feedback != "none":
            build_update_samples(repetition)
        for index, player in enumerate(variant.players):
            key = (id(data), repr(variant.rules.form), player.key, player.family, player.kind)
            if key not in validated:
                validated.add(key)
                _validate_player(repetition, index, should_fit=player.kind in built_in)


def _validate_player(repetition: Repetition, index: int, should_fit: bool) -> None:
    """Raise if the data lacks a field that player `index` needs, or its trial fit rejects it."""
    player, set_count = repetition.players[index], repetition.variant.training_set_counts[-1]
    train = repetition.get_training_set(set_count, 0)
    if missing := [name for name in player.strategy.needs if name not in train.present()]:
        raise InputError(f"{player.name} needs `{missing[0]}`, which this data lacks.", player.key)
    if should_fit and repetition.variant.game.on_error == "stop":
        train = train.part(0, MAX_TRIAL_ROWS if train.item is None else 50 * MAX_TRIAL_ROWS)
        try:
            fitted = FittedPredictor(FitKey(set_count, seat=0, players=(index,)), train, repetition)
            fitted.predict(repetition.stream.part(0, 100))
        except PlayerError as error:
            if error.refusal:  # any other failure may be caused by the truncated training set
                message = f"{player.name} refuses this data: {error.reason}"
                raise InputError(message, player.key) from None


def load_strategies(target: str, parameters: Mapping[str, Any]) -> dict[str, Strategy]:
    """Return the strategies of the Python file `target`, or the installed one of that name.

    Each is built with `parameters`, and is keyed by its player name.
    """
    if target.lower().endswith(".py"):
        registry, classes = _find_strategy_classes(PluginFile.from_path(Path(target)))
    else:
        registry = Registry()
        if target not in (names := registry.list_registered("strategy")):
            hint = suggest(target, [*names, *list_shipped_scenarios()])
            message = f"{target!r} is not a file, a strategy or a shipped scenario. {hint}"
            raise InputError(" ".join([message, *registry.broken]))
        classes = [registry.look_up("strategy", target)]
    entries = [
        {"strategy": c, "params": {**get_example_parameters(c), **parameters}} for c in classes
    ]
    try:
        players = [build_players([entry], registry, Path())[0] for entry in entries]
    except InputError as error:
        # The key of an invalid parameter is ("players", index, "params", name).
        parameter = f"{error.key[3]}: " if len(error.key) > 3 else ""
        message = f"{target}: {parameter}{error} Give parameters as --set NAME=VALUE."
        raise InputError(message) from None
    return {player.name: player.strategy for player in players}


def _find_strategy_classes(file: PluginFile) -> tuple[Registry, list[type[Strategy]]]:
    """Return a registry with the hooks of `file`, if it has any, and its `Strategy` subclasses."""
    try:
        members = vars(file.import_module())
    except (Exception, SystemExit) as error:
        raise InputError(file.describe_import_error(error)) from None
    has_hooks = any(
        name.startswith("outpredict_") and inspect.isfunction(f) for name, f in members.items()
    )
    registry = Registry([file] if has_hooks else [])
    registered = [
        registry.look_up(entry.kind, entry.name)
        for entry in registry.entries
        if (entry.kind, entry.origin) == ("strategy", file.path.name)
    ]
    if classes := list(dict.fromkeys(registered + file.list_strategies())):
        return registry, classes
    raise InputError(
        f"{file.path.name} has no subclass of outpredict.Strategy with a `fit` method. "
        "To check its other hooks, check a scenario that uses them."
    )
