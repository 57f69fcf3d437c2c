"""Gradient-boosted trees, by XGBoost."""

import importlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
lazy import xgboost

from outpredict import Floats, Form, InputError, Points, Predictor, Strategy, threads
from outpredict_strategies.utils import (
    compute_softmax,
    count_targets,
    encode_seen_classes,
    expand_to_all_classes,
    get_features,
    get_labels,
    normalize_weights,
    select_row,
)

Fraction = Annotated[float, Field(gt=0, le=1)]

MIN_THREADED_CELLS = 100_000
"""On a smaller table, threads cost more than they save."""


class XGBoost(Strategy):
    """Gradient-boosted trees, with XGBoost's own defaults.

    They minimize squared error or the Tweedie deviance; on classes the log loss, and for quantiles
    the pinball loss.
    """

    rounds: PositiveInt = Field(100, description="Trees; a sweep over them shares one fit.")
    max_depth: PositiveInt = Field(6, description="The depth of each tree.")
    learning_rate: Fraction = Field(0.3, description="The weight of each tree, η.")
    min_child_weight: NonNegativeFloat = Field(
        1.0, description="The least Hessian sum in a leaf: under squared error, its row count."
    )
    reg_lambda: NonNegativeFloat = Field(1.0, description="The L2 penalty on leaf values.")
    subsample: Fraction = Field(1.0, description="The fraction of rows that each tree sees.")
    colsample_bytree: Fraction = Field(1.0, description="The fraction of features, likewise.")
    max_bin: int = Field(256, ge=2, description="Histogram bins per feature.")
    objective: Literal["squared-error", "tweedie"] = Field(
        "squared-error",
        description="For a number. `tweedie` predicts a positive mean of amounts that are often 0.",
    )
    tweedie_power: float = Field(
        1.2,
        gt=1,
        lt=2,
        description="Under `tweedie`, the variance grows as this power of the mean.",
    )

    needs: ClassVar[tuple[str, ...]] = ("X",)

    def prepare(self) -> None:
        importlib.import_module("xgboost")

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        return select_row(BoosterSweep([self], train, rng), 0)

    @classmethod
    def fit_many(
        cls, players: Sequence[Self], train: Points, rng: np.random.Generator
    ) -> Predictor:
        return BoosterSweep(players, train, rng)


class BoosterSweep:
    """Predicts a row for each player. Players that differ only in `rounds` share one booster.

    Attributes:
        shape: the number of players, and then the shape of one prediction.
        boosters: (booster, objective, stages) for each fit. A stage is a number of rounds, and the
            indices of the players that stop there.
    """

    def __init__(self, players: Sequence[XGBoost], train: Points, rng: np.random.Generator) -> None:
        if not len(train):
            raise ValueError("xgboost needs at least one training row")
        self.encoder = FeatureEncoder(train)
        self.shape = len(players), *Form.of(train).vector
        X, weight = self.encoder.encode_features(train), normalize_weights(train)
        nthread = threads() if X.size >= MIN_THREADED_CELLS else 1
        common = {"seed": int(rng.integers(2**31)), "nthread": nthread}
        sweeps: dict[XGBoost, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, player in enumerate(players):
            sweeps[player.model_copy(update={"rounds": 1})][player.rounds].append(index)
        matrices: dict[int, Any] = {}
        self.boosters: list[tuple[Any, Objective, list[tuple[int, list[int]]]]] = []
        for player, indices_by_rounds in sweeps.items():
            objective = _select_objective(player, train)
            if player.max_bin not in matrices:
                matrices[player.max_bin] = xgboost.QuantileDMatrix(
                    X,
                    weight=weight,
                    feature_types=self.encoder.feature_types,
                    max_bin=player.max_bin,
                    nthread=nthread,
                )
            matrices[player.max_bin].set_label(objective.encode_labels(train))
            parameters = player.model_dump(exclude={"rounds", "objective", "tweedie_power"})
            parameters |= common | objective.parameters
            booster = xgboost.train(parameters, matrices[player.max_bin], max(indices_by_rounds))
            self.boosters.append((booster, objective, sorted(indices_by_rounds.items())))

    def __call__(self, points: Points) -> Floats:
        X = self.encoder.encode_features(points)
        predictions = np.empty((self.shape[0], len(points), *self.shape[1:]))
        if not len(points):
            return predictions
        for booster, objective, stages in self.boosters:
            first_round, margins = 0, None
            for rounds, player_indices in stages:  # each adds its trees to the previous margins
                margins = booster.inplace_predict(
                    X,
                    iteration_range=(first_round, rounds),
                    predict_type="margin",
                    base_margin=margins,
                    validate_features=False,
                )
                predictions[player_indices] = objective.decode_margins(
                    margins.reshape(len(X), -1).astype(float)
                )
                first_round = rounds
        return predictions


class FeatureEncoder:
    """Turns `Points.X` into XGBoost's features.

    The one-hot columns of a category become one column of codes, which trains faster. A column
    that lies far from 0 is shifted, because XGBoost's float32 could not resolve it.

    Attributes:
        origin: the value subtracted from each column of `X`.
        multipliers: each one-hot column's code, from 1; and 1 for a numeric column.
        starts: the first column of `X` in each of XGBoost's features.
        feature_types: XGBoost's "c" for a category, and "q" for a quantity.
    """

    def __init__(self, train: Points) -> None:
        X = get_features(train, len(train.columns))
        self.origin, self.multipliers = _find_distant_origin(X), np.ones(X.shape[1])
        stop = 0
        # One-hot columns are adjacent, and named COLUMN=VALUE.
        for _, names in groupby(train.columns, lambda name: name.partition("=")[:2]):
            start, stop = stop, stop + len(list(names))
            if stop - start == 1:
                continue
            block = np.nan_to_num(X[:, start:stop])
            if np.array_equal(block, block > 0) and block.sum(axis=1).max() <= 1:  # is one-hot
                self.origin[start:stop] = 0
                self.multipliers[start:stop] = np.arange(1, stop - start + 1)
        self.starts = np.flatnonzero(self.multipliers == 1)
        widths = np.diff(self.starts, append=stop)
        self.feature_types = np.where(widths > 1, "c", "q").tolist()

    def encode_features(self, points: Points) -> Floats:
        """Return the features of `points`. A category without a one-hot column has code 0."""
        X = get_features(points, len(self.origin))
        X = X - self.origin if self.origin.any() else X
        if len(self.starts) == X.shape[1]:
            return X
        return np.add.reduceat(X * self.multipliers, self.starts, axis=1)


class RegressionObjective:
    """Squared error, or the pinball loss, on labels rescaled if their magnitude is extreme.

    XGBoost works in float32 and ignores gains below 1e-6. `parameters` are the settings that the
    objective adds to XGBoost's: none for squared error, which is its default.
    """

    def __init__(self, train: Points) -> None:
        y = get_labels(train)
        self.origin, sd = _find_distant_origin(y), float(y.std())
        self.scale = 1.0 if 0.1 < sd < 1e9 else sd or 1.0
        self.parameters: dict[str, Any] = {}
        if train.quantiles:
            self.parameters = {
                "objective": "reg:quantileerror",
                "quantile_alpha": [*train.quantiles],
            }

    def encode_labels(self, train: Points) -> Floats:
        """Return the labels of `train` as XGBoost gets them."""
        return (get_labels(train) - self.origin) / self.scale

    def decode_margins(self, margins: Floats) -> Floats:
        """Return predictions from XGBoost's raw `margins`, which are points × outputs."""
        # Each quantile level has its own trees, so the quantiles can cross.
        return (np.sort(margins) if self.parameters else margins[:, 0]) * self.scale + self.origin


class TweedieObjective:
    """The Tweedie deviance with a log link, on labels scaled to mean 1 so that no unit matters."""

    def __init__(self, train: Points, power: float) -> None:
        if (y := get_labels(train)).min() < 0:
            raise InputError(
                f"xgboost's `objective: tweedie` needs a target of at least 0, but a training row "
                f"has {y.min():g}. Use `objective: squared-error`."
            )
        self.mean = float(np.average(y, weights=normalize_weights(train)))
        self.parameters: dict[str, Any] = {
            "objective": "reg:tweedie",
            "tweedie_variance_power": power,
            "base_score": 1.0,
        }

    def encode_labels(self, train: Points) -> Floats:
        return get_labels(train) / (self.mean or 1.0)

    def decode_margins(self, margins: Floats) -> Floats:
        return np.asarray(np.exp(margins[:, 0]) * self.mean)


class ClassObjective:
    """The log loss over the classes that occur in training. The others get probability 0."""

    def __init__(self, train: Points) -> None:
        self.seen_classes, self.class_count = encode_seen_classes(train)[0], count_targets(train)
        self.parameters: dict[str, Any] = {}
        if len(self.seen_classes) == 2:
            self.parameters = {"objective": "binary:logistic"}
        elif len(self.seen_classes) > 2:
            self.parameters = {"objective": "multi:softprob", "num_class": len(self.seen_classes)}

    def encode_labels(self, train: Points) -> Floats:
        return encode_seen_classes(train)[1].astype(np.float64)

    def decode_margins(self, margins: Floats) -> Floats:
        if len(self.seen_classes) == 2:  # the margin is the second class's log odds
            margins = np.hstack([np.zeros_like(margins), margins])
        return expand_to_all_classes(compute_softmax(margins), self.seen_classes, self.class_count)


type Objective = RegressionObjective | TweedieObjective | ClassObjective


def _select_objective(player: XGBoost, train: Points) -> Objective:
    """Return the objective that `player` minimizes for the target of `train`."""
    if player.objective == "squared-error":
        return RegressionObjective(train) if train.classes is None else ClassObjective(train)
    if (kind := Form.of(train).kind) != "number":
        raise InputError(
            f"xgboost's `objective: tweedie` predicts a number, but this game needs {kind}. Remove "
            "`objective`."
        )
    return TweedieObjective(train, player.tweedie_power)


def _find_distant_origin(values: Floats) -> Floats:
    """Return each column's minimum where it exceeds 1,000 times the column's range; otherwise 0."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return np.where(np.abs(low) > 1000 * (high - low), low, 0.0)
