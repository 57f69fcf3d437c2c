"""The strategies `best-reply`, `linear-reply`, `reweighted-reply` and `lookup-reply`."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, SerializeAsAny, field_validator
lazy from sklearn.linear_model import LogisticRegression

from outpredict import Floats, InputError, Points, Predictor, Rules, Strategy
from outpredict_strategies.boosting import XGBoost
from outpredict_strategies.linear import Standardizer
from outpredict_strategies.logistic import Logistic
from outpredict_strategies.replies.arrays import BasePredictor
from outpredict_strategies.ridge import Ridge
from outpredict_strategies.utils import (
    encode_seen_classes,
    expand_to_all_classes,
    require_classes,
    resolve_weights,
)
lazy from outpredict_strategies.replies.fitting import fit_best_response
lazy from outpredict_strategies.replies.quoting import fit_quoting_response, select_default_base
lazy from outpredict_strategies.replies.smoothed_payoff import maximize_smoothed_payoff


class BestReply(Strategy):
    """The prediction with the highest expected payoff against the rivals, given a base model.

    It cross-fits the base, estimates the joint distribution of the target and the rivals'
    predictions from the out-of-fold errors, and scores candidate predictions by the game's rules.
    It plays the base unchanged unless the reply earns more on held-out training rows. In an auction
    it chooses a quote for each customer, or else the base's best flat margin.
    """

    base: SerializeAsAny[Strategy] = Field(
        default=XGBoost(),
        description="The model that it builds on. In an auction the default is a Tweedie model.",
    )
    rival: SerializeAsAny[Strategy] | None = Field(
        default=None,
        description="A surrogate for each rival that it can't observe; by default the base.",
    )

    abstains: ClassVar[bool] = True  # on the rows on which the base abstains
    exact_update: ClassVar[bool] = False

    @field_validator("base", "rival")
    @classmethod
    def _reject_published(cls, strategy: Strategy | None) -> Strategy | None:
        if strategy is not None and strategy.published:
            raise ValueError(
                "a published column can't be refitted. Enter it as a separate player, and the "
                "reply will observe it"
            )
        return strategy

    def prepare(self) -> None:
        import_module("outpredict_strategies.replies.quoting")
        for strategy in filter(None, [self.base, self.rival]):
            strategy.prepare()

    def describe(self, train: Points) -> Sequence[str]:
        return [f"has a base that {line}" for line in self.base.describe(train)]

    def fit(self, train: Points, rng: np.random.Generator) -> BasePredictor:
        for strategy in filter(None, [self.base, self.rival]):
            if missing := set(strategy.needs) - set(train.present()):
                required = "features" if "X" in missing else f"the column `{min(missing)}`"
                name = type(strategy).__name__
                raise InputError(f"{name} needs {required}, and this data has none.")
        return BasePredictor(self.base, train, rng)

    def reply(self, train: Points, rules: Rules, rng: np.random.Generator) -> Predictor:
        uses_auction_default = rules.auction and "base" not in self.model_fields_set
        update = {"base": select_default_base(train)} if uses_auction_default else {}
        base = self.model_copy(update=update).fit(train, rng)
        fit_response = fit_quoting_response if rules.auction else fit_best_response
        return fit_response(base, self.rival, train, rules, rng)

    def for_deployment(self, train: Points) -> Self:
        base = self.base.for_deployment(train)
        return self if base is self.base else self.model_copy(update={"base": base})


class LinearReply(Strategy):
    """A linear model trained on the game's payoff.

    Its initial model is ridge regression, or on two classes logistic regression. Its reply adjusts
    the coefficients to maximize the smoothed mean payoff of the training rows, with early stopping
    on held-out rows. A rival that it can't observe is assumed to play the same initial model.
    """

    alpha: float = Field(default=1.0, ge=0, description="The L2 penalty, as for ridge.")
    ignore_rivals: bool = Field(default=False, description="Train on the prize, as in a solo game.")

    exact_update: ClassVar[bool] = False
    supports_auction: ClassVar[bool] = False

    def prepare(self) -> None:
        import_module("outpredict_strategies.replies.smoothed_payoff")
        Ridge().prepare()

    def describe(self, train: Points) -> Sequence[str]:
        return self._select_base(train).describe(train)

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        return self._select_base(train).fit(train, rng)

    def reply(self, train: Points, rules: Rules, rng: np.random.Generator) -> Predictor:
        base = self._select_base(train)
        return maximize_smoothed_payoff(base, train, rules, rng, self.alpha, self.ignore_rivals)

    def _select_base(self, train: Points) -> Strategy:
        """Return the linear model that suits the target of `train`."""
        if train.classes is None:
            return Ridge(alpha=self.alpha)
        if len(train.classes) > 2:
            raise InputError(
                "linear-reply predicts numbers or two classes, but the target has "
                f"{len(train.classes):,} classes. Use best-reply with `base: logistic`."
            )
        return Logistic(alpha=self.alpha)


class ReweightedReply(Logistic):
    """Logistic regression with each row weighted by the payoff of classifying it correctly.

    If correct firms split a point, a row's weight is 1 / (1 + the number of correct rivals).
    """

    alpha: float = Field(default=1.0, ge=1e-6, description="The L2 penalty, as for logistic.")

    supports_auction: ClassVar[bool] = False

    def prepare(self) -> None:
        import_module("sklearn.linear_model")
        super().prepare()

    def reply(self, train: Points, rules: Rules, rng: np.random.Generator) -> Predictor:
        assert train.X is not None and train.y is not None
        if train.rivals is None or train.classes is None or len(np.unique(train.y)) < 2:
            return self.fit(train, rng)
        class_count, (seen_classes, labels) = len(train.classes), encode_seen_classes(train)
        correct = np.eye(class_count)[train.y.astype(np.int64)]
        if_correct = rules.payoff(correct, train.rivals, train.y)
        if_wrong = rules.payoff(np.roll(correct, 1, axis=1), train.rivals, train.y)
        weights = resolve_weights(train) * np.maximum(if_correct - if_wrong, 0)
        if not weights.any():
            return self.fit(train, rng)
        standardizer = Standardizer(train.X, mark_missing=True)
        # Dividing the sample weights by `alpha` is equivalent to multiplying the penalty by it.
        model = LogisticRegression(max_iter=1000)
        model.fit(standardizer.transform(train.X), labels, weights / weights.mean() / self.alpha)

        def predict(points: Points) -> Floats:
            assert points.X is not None
            probabilities = model.predict_proba(standardizer.transform(points.X))
            return expand_to_all_classes(probabilities, seen_classes, class_count)

        return predict


class LookupReply(Strategy):
    """The class that earned most on the training rows with identical features.

    It is an exact best response where the features take few values. Before it replies, it predicts
    the most frequent class of those rows. Unseen features get the best class over all rows.
    """

    needs: ClassVar[tuple[str, ...]] = ("X",)
    supports_auction: ClassVar[bool] = False

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        assert train.y is not None
        class_indices = np.arange(len(require_classes(train, "lookup-reply")))
        return _build_lookup_predictor(train, np.equal.outer(class_indices, train.y).astype(float))

    def reply(self, train: Points, rules: Rules, rng: np.random.Generator) -> Predictor:
        assert train.y is not None
        one_hot = np.eye(len(require_classes(train, "lookup-reply")))
        return _build_lookup_predictor(train, rules.payoff(one_hot[:, None], train.rivals, train.y))


def _build_lookup_predictor(train: Points, payoffs: Floats) -> Predictor:
    """Return a predictor of the best class for each distinct feature vector.

    `payoffs` has shape (classes, rows): the payoff of predicting each class on each row of `train`.
    """
    keys, key_indices = np.unique(_compute_row_keys(train), return_inverse=True)
    weighted = payoffs * resolve_weights(train)
    totals = np.column_stack([np.bincount(key_indices, payoff, len(keys)) for payoff in weighted])
    best_class = dict(zip(keys.tolist(), totals.argmax(axis=1).tolist(), strict=True))
    default = int(totals.sum(axis=0).argmax())
    return lambda points: np.array(
        [best_class.get(key, default) for key in _compute_row_keys(points).tolist()]
    )


def _compute_row_keys(points: Points) -> Any:
    """Return the bytes of each row of `points.X` as one scalar. Adding 0.0 normalizes -0.0."""
    assert points.X is not None
    return (points.X + 0.0).view(f"V{8 * len(points.columns)}")[:, 0]
