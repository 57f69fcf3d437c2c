"""Computing a player's predictions before the matches, and substituting them for its fits.

Only predictions that depend on no rival and on no feedback are precomputed.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from outpredict.core.points import Floats, Points
from outpredict.core.strategy import Predictor
from outpredict.execution.isolation.proxies import IsolatedStrategy
from outpredict.execution.scheduling.tasks import CachedPredictions
from outpredict.plugins.submissions import StrategyProxy, Traits
from outpredict.scenario.resolve import Variant
lazy from outpredict.game.feedback import BLOCK_SIZE
lazy from outpredict.game.fit_plan import FitKey, FitPlan
lazy from outpredict.game.fitting import FittedPredictor, Fitter
lazy from outpredict.game.repetition import Repetition
lazy from outpredict.game.tournament import Tournament


def compute_isolated_keys(variant: Variant, group: int) -> dict[str, str]:
    """Return, by name, a cache key for each isolated player of `variant` that can predict early.

    Such a player neither responds to its rivals' predictions, nor shows its own to one that does.
    Its key changes with its training sets. `group`, from `Job.group_variants`, identifies the
    data and the other settings, which no forfeit changes.
    """
    players = variant.players
    if not any(isinstance(player.strategy, IsolatedStrategy) for player in players):
        return {}
    assignment, training_sets = Tournament(variant).static_assignment, defaultdict(list)
    if not len(assignment.match_table):  # every match has feedback
        return {}
    for entry in np.unique(assignment.compute_keys(), return_index=True)[1]:
        training_set = (int(assignment.training_set_count[entry]), int(assignment.seat[entry]))
        training_sets[assignment.match_table.player[entry]].append(training_set)
    has_replies, keys = any(player.strategy.replies for player in players), {}
    for index in sorted(training_sets):
        name, strategy = players[index].name, players[index].strategy
        is_observed = has_replies and (variant.game.sees != "none" or strategy.published)
        if isinstance(strategy, IsolatedStrategy) and not (strategy.replies or is_observed):
            keys[name] = _hash_inputs(variant, group, name, training_sets[index])
    return keys


def compute_in_process_keys(variant: Variant, group: int) -> dict[str, str]:
    """Return, by name, a cache key for each player of `variant` that is not isolated.

    The result is empty if any predictions depend on feedback or on rivals. `group` is as for
    `compute_isolated_keys`.
    """
    if variant.game.feedback != "none" or any(p.strategy.replies for p in variant.players):
        return {}
    players = (p for p in variant.players if not isinstance(p.strategy, IsolatedStrategy))
    return {player.name: _hash_inputs(variant, group, player.name) for player in players}


def _hash_inputs(variant: Variant, *inputs: Any) -> str:
    """Return a hash of `inputs`, and of what adding or excluding players changes in `variant`."""
    has_no_training = variant.training_set_counts == [0]
    text = repr((variant.seat_sizes, has_no_training, inputs))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def precompute_predictions(
    name: str, plan: FitPlan, repetition: Repetition
) -> list[CachedPredictions]:
    """Return the test predictions of each fit of the player `name` in `plan`, for `repetition`.

    The blocks and the global seeds are those that a world uses, so the results are the same.
    """
    results = []
    for key in _list_plain_fits(plan, repetition).get(name, ()):
        fitted, blocks = Fitter(plan, repetition).get_fitted(key), []
        for start in range(0, len(repetition.stream), BLOCK_SIZE):
            repetition.seed_globals(f"predict {start}", key.seat)
            blocks.append(fitted.predict(repetition.stream.part(start, start + BLOCK_SIZE)))
        (diagnostics,) = fitted.get_diagnostics() or [{}]
        outputs = (np.concatenate(blocks), diagnostics, fitted.fit_seconds, fitted.monitor.seconds)
        results.append(CachedPredictions(key.training_set_count, key.seat, *outputs))
    return results


def restore_cached_fits(
    predictions: Mapping[tuple[str, int], list[CachedPredictions]],
    plan: FitPlan,
    repetition: Repetition,
) -> dict[FitKey, FittedPredictor]:
    """Return a predictor that replays `predictions` for each fit of `plan` that they cover."""
    substitute, fits = copy(repetition), {}
    substitute.players = players = list(repetition.players)
    for name, keys in _list_plain_fits(plan, repetition).items():
        cached = predictions.get((name, repetition.index), ())
        entries = {(entry.training_set_count, entry.seat): entry for entry in cached}
        for key in keys:
            if entry := entries.get((key.training_set_count, key.seat)):
                player = players[key.players[0]]
                strategy = _CachedStrategy(
                    entry=entry, traits=Traits.from_strategy(player.strategy)
                )
                players[key.players[0]] = replace(player, strategy=strategy)
                fits[key] = fitted = Fitter(plan, substitute).get_fitted(key)
                fitted.fit_seconds, fitted.monitor.seconds = entry.fit_seconds, entry.total_seconds
    return fits


def _list_plain_fits(plan: FitPlan, repetition: Repetition) -> dict[str, list[FitKey]]:
    """Return the fits of `plan` that have one player and observe no rival, by player name."""
    fits = defaultdict(list)
    for key in plan.fits:
        if not key.observed and len(key.players) == 1:
            fits[repetition.players[key.players[0]].name].append(key)
    return fits


class _CachedStrategy(StrategyProxy):
    """A strategy whose predictor returns the `CachedPredictions` `entry`, block by block."""

    entry: Any

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        remaining: Floats = self.entry.predictions

        def predict(points: Points) -> Floats:
            nonlocal remaining
            block, remaining = remaining[: len(points)], remaining[len(points) :]
            return block

        predict.diagnostics = self.entry.diagnostics  # type: ignore[attr-defined]
        return predict
