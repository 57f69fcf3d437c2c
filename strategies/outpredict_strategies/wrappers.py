"""Strategies that wrap other strategies. What they wrap never sees a rival's published column."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import takewhile
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, SerializeAsAny, field_validator

from outpredict import (
    Floats,
    Form,
    InputError,
    Outcome,
    Points,
    Predictor,
    Strategy,
    forget_rows,
    learner,
)
from outpredict_strategies.baselines import Mean
from outpredict_strategies.logistic import Logistic
from outpredict_strategies.ridge import Ridge
from outpredict_strategies.utils import require_classes, select_row

STEP_SIZE = 1.5
"""Scales the bandit's learning rate. From about 3 on, early high rewards can fix a wrong arm."""


class Exaggerate(Strategy):
    """Report another player's class probabilities with their log odds multiplied by a factor."""

    base: SerializeAsAny[Strategy] = Field(
        Logistic(), description="The truthful player, written like a scenario's players."
    )
    factor: PositiveFloat = Field(
        2.0, description="1 is truthful; above 1 is overconfident, and below 1 underconfident."
    )

    abstains: ClassVar[bool] = True  # when the base does

    def prepare(self) -> None:
        self.base.prepare()

    def describe(self, train: Points) -> list[str]:
        require_classes(train, "exaggerate")
        train = _prepare_wrapped_rows(self.base, "the `base` of exaggerate", train)
        return [f"its base {line}" for line in self.base.describe(train)]

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        require_classes(train, "exaggerate")
        train = _prepare_wrapped_rows(self.base, "the `base` of exaggerate", train)
        form, predict_base = Form.of(train), forget_rows(self.base.fit(train, rng))

        def predict(points: Points) -> Floats:
            probabilities = form.read(predict_base(points.drop_rival_columns()), (len(points),))
            if not self.base.abstains and np.isnan(probabilities).any():
                raise ValueError("its base predicted NaN")
            odds = (probabilities / probabilities.max(axis=1, keepdims=True)) ** self.factor
            return np.asarray(odds / odds.sum(axis=1, keepdims=True))

        return predict


class Adaptive(Strategy):
    """Choose among several players by their payoffs, with a no-regret bandit."""

    players: list[SerializeAsAny[Strategy]] = Field(
        min_length=1,
        description="The arms, written like a scenario's players; sweeps too.",
        examples=[[Mean(), Ridge()]],
    )

    abstains: ClassVar[bool] = True  # when the current arm does
    exact_update: ClassVar[bool] = False

    @field_validator("players", mode="before")
    @classmethod
    def _flatten_sweeps(cls, players: Any) -> Any:
        if not isinstance(players, list | tuple):
            return [players]
        return [arm for entry in players for arm in cls._flatten_sweeps(entry)]

    def prepare(self) -> None:
        for player in self.players:
            player.prepare()

    def describe(self, train: Points) -> Sequence[str]:
        return [
            f"its arm {name} {line}"
            for name, arm in zip(format_arm_names(self.players), self.players, strict=True)
            for line in arm.describe(_prepare_wrapped_rows(arm, f"the arm {name}", train))
        ]

    def fit(self, train: Points, rng: np.random.Generator) -> BanditPredictor:
        for name, arm in zip(format_arm_names(self.players), self.players, strict=True):
            _prepare_wrapped_rows(arm, f"the arm {name}", train)  # raises if the arm is invalid
        return BanditPredictor(self.players, train.drop_rival_columns(), rng)


class Bandit:
    """Tsallis-INF: follow the leader, regularized by the square roots of the probabilities.

    Arm i is drawn with probability pᵢ = 4 / (η (x − Gᵢ))², where x makes them sum to 1. Gᵢ sums the
    arm's advantages (payoff minus the mean payoff so far), each divided by the probability that the
    arm had. η = STEP_SIZE / √Σ advantage², so the sign and unit of the payoffs don't matter.
    """

    def __init__(self, arm_count: int, rng: np.random.Generator) -> None:
        self.rng, self.gains = rng, np.zeros(arm_count)
        self.round_count = self.point_count = 0
        self.mean_payoff = self.sum_of_squares = 0.0

    def compute_probabilities(self) -> Floats:
        """Return the probability of drawing each arm."""
        half_step = STEP_SIZE / 2 / math.sqrt(self.sum_of_squares) if self.sum_of_squares else 0.0
        deficits, x = (self.gains.max() - self.gains) * half_step, 1.0
        while True:  # Newton's method on (Σp)^−½, which is concave and nearly linear in x
            roots: Floats = 1 / (x + deficits)
            weights, total = roots * roots, float(roots @ roots)
            if not total > 1.001:
                break
            x += total * (math.sqrt(total) - 1) / float(weights @ roots)
        # A floor of about 1/t bounds the importance weight of a rarely drawn arm.
        floor = 1 / (len(weights) + self.round_count)
        return weights * ((1 - len(weights) * floor) / total) + floor

    def draw_arm(self) -> tuple[int, float]:
        """Return a random arm's index, and the probability with which it was drawn."""
        probabilities = self.compute_probabilities()
        arm = int(probabilities.cumsum()[:-1].searchsorted(self.rng.random()))
        return arm, float(probabilities[arm])

    def record_payoff(self, arm: int, probability: float, payoff: float, point_count: int) -> None:
        """Record the mean `payoff` over `point_count` points of `arm`, drawn with `probability`."""
        advantage = point_count * (payoff - self.mean_payoff) if self.point_count else 0.0
        self.gains[arm] += advantage / probability
        self.sum_of_squares += advantage * advantage
        self.round_count += 1
        self.point_count += point_count
        self.mean_payoff += (payoff - self.mean_payoff) * point_count / self.point_count


class ArmDraw(NamedTuple):
    """An arm that plays from point `start` on, and the probability with which it was drawn."""

    start: int
    arm: int
    probability: float


class BanditPredictor:
    """Predicts with one arm, and draws the next arm whenever it observes an outcome.

    Attributes:
        arms: the predictor of each of `players`, by its index.
        draws: the `ArmDraw`s whose points may still get an outcome. The last is the current arm.
        point_counts: for each arm, the number of its points whose outcome was observed.
    """

    def __init__(self, players: Sequence[Strategy], train: Points, rng: np.random.Generator):
        self.players, self.train, self.rng = players, train, deepcopy(rng)
        self.arms: dict[int, Any] = {}
        self.is_online = False
        try:
            self.arms = dict(_fit_arms(players, train, self.rng))
        except Exception:
            if len(train):
                raise
            self._enable_updates()  # a `learner` predicts a constant until it has enough rows
        self.bandit = Bandit(len(players), np.random.default_rng(rng.integers(2**63)))
        self.draws = deque([ArmDraw(0, *self.bandit.draw_arm())])
        self.point_counts = [0] * len(players)

    def __call__(self, points: Points) -> Floats:
        arm = self.draws[-1].arm
        predictions = np.asarray(self.arms[arm](points.drop_rival_columns()), np.float64)
        if not self.players[arm].abstains and np.isnan(predictions).any():
            raise ValueError(f"the arm {format_arm_names(self.players)[arm]} predicted NaN")
        return predictions

    def observe(self, outcome: Outcome) -> None:
        """Credit the mean payoff in `outcome` to the arms that predicted its points.

        Those are the points from `outcome.start` to `outcome.stop`. A new arm is drawn to play from
        point `outcome.now`, unless the current arm has not yet predicted any.
        """
        draws, stop = self.draws, outcome.stop
        while len(draws) > 1 and draws[1].start <= outcome.start:
            draws.popleft()
        # Under delayed feedback these points were played by earlier arms, perhaps by two of them.
        credited_draws = list(takewhile(lambda draw: draw.start < outcome.stop, draws))
        for start, arm, probability in reversed(credited_draws):
            point_count, stop = stop - max(start, outcome.start), start
            self.bandit.record_payoff(arm, probability, outcome.payoff, point_count)
            self.point_counts[arm] += point_count
        if outcome.now > draws[-1].start:
            draws.append(ArmDraw(outcome.now, *self.bandit.draw_arm()))

    def update(self, points: Points) -> None:
        """Train every arm on the labeled `points`."""
        if not self.is_online:
            self._enable_updates()
        for arm in self.arms.values():
            arm.update(points.drop_rival_columns())

    def forget_rows(self) -> None:
        """Keep only the current arm, which never changes without outcomes."""
        arm = self.draws[-1].arm
        self.arms = {arm: forget_rows(self.arms[arm])}
        del self.train

    @property
    def diagnostics(self) -> dict[str, float]:
        """Each arm's fraction of the points whose outcome was observed."""
        total = sum(self.point_counts)
        counts = zip(format_arm_names(self.players), self.point_counts, strict=True)
        return {f"played {name}": count / total for name, count in counts} if total else {}

    def _enable_updates(self) -> None:
        """Wrap each arm without an `update` method in a `learner`, which refits as rows arrive."""
        self.is_online = True
        for index, player in enumerate(self.players):
            if not hasattr(self.arms.get(index), "update"):
                self.arms[index] = learner(player, self.train, deepcopy(self.rng))


def _prepare_wrapped_rows(wrapped: Strategy, description: str, train: Points) -> Points:
    """Return `train` without the rivals' columns; raise InputError if `wrapped` can't fit on that.

    `description` names `wrapped` in the error.
    """
    visible = train.drop_rival_columns()
    if wrapped.published and len(visible.extra) < len(train.extra):
        raise InputError(
            f"{description} is a published column ({', '.join(train.extra)}), so the player would "
            "see a rival's test predictions. Wrap a trained model, such as `logistic`; or use "
            "`best-reply` with `game.sees: live`."
        )
    if missing := set(wrapped.needs) - set(train.present()):
        raise InputError(f"{description} needs {min(missing)}, which this data lacks.")
    return visible


def _fit_arms(
    players: Sequence[Strategy], train: Points, rng: np.random.Generator
) -> Iterator[tuple[int, Predictor]]:
    """Yield the index and predictor of each of `players`, by `fit_many` where a class has one."""
    indices_by_class: dict[type[Strategy], list[int]] = defaultdict(list)
    for index, player in enumerate(players):
        indices_by_class[type(player)].append(index)
    for strategy_class, indices in indices_by_class.items():
        if len(indices) > 1 and strategy_class.shares_work():
            sweep = strategy_class.fit_many([players[i] for i in indices], train, deepcopy(rng))
            yield from ((index, select_row(sweep, row)) for row, index in enumerate(indices))
        else:
            yield from ((index, players[index].fit(train, deepcopy(rng))) for index in indices)


def format_arm_names(players: Sequence[Strategy]) -> list[str]:
    """Name each of `players` by its class and the parameters that differ: `ridge(alpha=10)`."""
    arms = [(type(player), player.model_dump()) for player in players]
    names: list[str] = []
    for strategy_class, parameters in arms:
        differing = [
            f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in parameters.items()
            if any(other[key] != value for cls, other in arms if cls is strategy_class)
        ]
        name = strategy_class.__name__.lower() + (f"({', '.join(differing)})" if differing else "")
        names.append(f"{name}#{len(names) + 1}" if name in names else name)
    return names
