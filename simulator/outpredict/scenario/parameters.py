"""List a player's numeric parameters, change them, and suggest other values to try."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from outpredict.core.errors import InputError
from outpredict.scenario.grids import apply_changes
from outpredict.scenario.players import Player
from outpredict.scenario.validation import build_settings

_LINEAR_STEP_COUNT = 20


def list_numeric_parameters(player: Player) -> dict[str, float]:
    """Return the numbers in the strategy of `player` by dotted key, such as `options.max_depth`."""
    values: dict[str, Any] = {}
    for name, value in player.strategy:
        items = value.items() if isinstance(value, Mapping) else ()
        values |= {name: value} | {f"{name}.{key}": item for key, item in items}
    return {key: value for key, value in values.items() if type(value) in (int, float)}


def replace_parameters(player: Player, values: Mapping[str, float]) -> Player:
    """Return `player` under the same name, with these validated `values` by dotted key."""
    if not values:
        return player
    strategy = player.strategy
    given = {name: value for name, value in strategy if name in strategy.model_fields_set}
    return replace(
        player, strategy=build_settings(type(strategy), apply_changes(given, values), ())
    )


def suggest_parameter_values(player: Player, key: str, players: Sequence[Player]) -> list[float]:
    """Return sorted values for the parameter `key` of `player`, all of which its strategy accepts.

    They are its value, those of its sweep among `players`, and round numbers in its range.
    """
    value = list_numeric_parameters(player)[key]
    sweep = (
        other for other in players if other.key == player.key and other.family == player.family
    )
    values = {value, *(list_numeric_parameters(other).get(key, value) for other in sweep)}
    for candidate in list(_iter_round_numbers(value, values, *_get_bounds(player, key))):
        with suppress(InputError):
            values.add(list_numeric_parameters(replace_parameters(player, {key: candidate}))[key])
    return sorted(values)


def _get_bounds(player: Player, key: str) -> tuple[float, float]:
    """Return the bounds that the strategy of `player` declares for `key`, or infinite ones."""
    field = type(player.strategy).model_fields.get(key)
    constraints = field.metadata if field else []
    lows = (getattr(c, name, None) for c in constraints for name in ("ge", "gt"))
    highs = (getattr(c, name, None) for c in constraints for name in ("le", "lt"))
    return (
        max((low for low in lows if low is not None), default=-math.inf),
        min((high for high in highs if high is not None), default=math.inf),
    )


def _iter_round_numbers(
    value: float, values: set[float], low: float, high: float
) -> Iterator[float]:
    """Yield round numbers for a parameter at `value`, swept over `values`, in [`low`, `high`].

    They are evenly spaced between finite bounds. Otherwise they are logarithmic, up to 10 times
    the largest of `values`, or to 1 if all of those are fractions.
    """
    is_count, largest = all(isinstance(v, int) for v in values), max(map(abs, values))
    if math.isfinite(high - low):
        grid = np.linspace(low, high, _LINEAR_STEP_COUNT + 1).tolist()
        yield from (round(number) if is_count else float(f"{number:.6g}") for number in grid)
        return
    limit = 1 if 0 < largest < 1 else 10 * (largest or 10)
    first_power = round(math.log10(abs(value) or 1)) - 2
    yield 0
    for power in range(
        max(first_power, 0) if is_count else first_power, math.floor(math.log10(limit)) + 1
    ):
        numbers = (d * 10**power if is_count else float(f"{d}e{power}") for d in (1, 2, 3, 5))
        signs = (1, -1) if min(values) < 0 else (1,)
        yield from (sign * number for number in numbers for sign in signs if number <= limit)
