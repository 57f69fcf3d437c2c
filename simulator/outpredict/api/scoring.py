"""A scikit-learn scorer whose score is the payoff against rivals."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outpredict.core.errors import InputError, NonFiniteLossError, PlayerError, suggest
from outpredict.core.points import Floats
from outpredict.plugins.registry import Registry
from outpredict.scenario.document import Document
from outpredict.scenario.model import RULES, GameSettings
from outpredict.scenario.rules import resolve_rules
from outpredict.scenario.validation import build_settings


def payoff_scorer(
    *rivals: Any, weight: pd.Series | None = None, margin: float = 0.0, **rules: Any
) -> PayoffScorer:
    """Return a `scoring` for scikit-learn: the estimator's mean payoff in a market with `rivals`.

    Args:
        rivals: each a fitted model, a function of X, or a Series of published estimates with the
            index of y. NaN is an abstention. In an auction these are quotes. A model must not have
            been fitted on the rows that are scored.
        weight: each row's weight, as a Series with the index of y. Without it, the scorer uses
            any `sample_weight` that it is called with.
        margin: in an auction, the margin that turns the estimator's predictions into quotes.
        rules: `loss`, `scale`, `prize`, `choice`, `ties`, `quantiles`, `resolution`, `auction` and
            `reserve`, as under a scenario's `game:`. `reserve` is a number, or a Series with the
            index of y. For a classifier the default loss is `zero-one`.
    """
    if not rivals:
        raise InputError("`payoff_scorer` needs at least one rival, such as a fitted model.")
    for rival in rivals:
        if not (hasattr(rival, "predict") or callable(rival) or isinstance(rival, pd.Series)):
            raise InputError(
                "a rival must be a fitted model, a function of X, or a Series with the index of y; "
                f"got {type(rival).__name__}."
            )
    if unknown := [name for name in rules if name not in (*RULES, "quantiles")]:
        raise InputError(f"unknown rule {unknown[0]!r}. {suggest(unknown[0], RULES)}")
    # A number stays among the rules. A Series is kept apart, to be aligned with each call's `y`.
    reserve = None if isinstance(rules.get("reserve"), Real) else rules.pop("reserve", None)
    for name, values in {"weight": weight, "reserve": reserve}.items():
        if not isinstance(values, pd.Series | None):
            raise InputError(
                f"`{name}` must be a Series with the index of y; got {type(values).__name__}."
            )
    if not (isinstance(margin, Real) and np.isfinite(margin)):
        raise InputError(f"`margin` must be a finite number; got {margin!r}.")
    if (margin or reserve is not None) and not rules.get("auction"):
        setting = f"margin={margin:g}" if margin else "reserve"
        raise InputError(
            f"`{setting}` needs an auction: pass auction='lowest-price' or 'highest-bid'."
        )
    with Document({}).locate_errors():
        game = build_settings(GameSettings, rules, ("game",))
        resolve_rules(game, Registry())  # so that an unknown name fails before the search starts
    return PayoffScorer(rivals, game, weight, margin, reserve)


@dataclass(frozen=True, eq=False)
class PayoffScorer:
    """The scorer that `payoff_scorer` returns; its fields are that function's arguments."""

    rivals: tuple[Any, ...]
    game: GameSettings
    weight: pd.Series | None
    margin: float
    reserve: pd.Series | None

    def __repr__(self) -> str:
        return f"payoff_scorer({len(self.rivals)} rival(s))"

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the mean payoff of `estimator` on the rows `X` with the labels `y`."""
        firms, truth, classes = (estimator, *self.rivals), np.ravel(y), None
        if hasattr(estimator, "classes_"):
            known = [firm.classes_ for firm in firms if hasattr(firm, "classes_")]
            classes = np.unique(np.concatenate([truth, *known])).tolist()
            truth = np.searchsorted(classes, truth)
        truth = truth.astype(np.float64)
        weight = _validate_weight(
            sample_weight if self.weight is None else _align_series(self.weight, y), y
        )
        reserve = (
            None if self.reserve is None else _align_series(self.reserve, y).astype(np.float64)
        )
        rules = (
            resolve_rules(self.game, Registry(), classes)
            .for_table(truth, weight)
            .scaled_to(truth, weight)
        )
        returned = [_collect_predictions(firm, X, y, classes) for firm in firms]
        predictions = np.stack([rules.form.read(values, truth.shape) for values in returned])
        is_rival = np.arange(len(firms)) > 0
        quotes = rules.compute_quotes(predictions, np.where(is_rival, 0.0, self.margin)[:, None])
        try:
            totals = rules.score(
                predictions,
                truth,
                may_abstain=is_rival,
                weight=weight,
                reserve=reserve,
                quotes=quotes,
            )
        except NonFiniteLossError as error:
            name = f"rival#{error.row}" if error.row else "the estimator"
            raise PlayerError(name, 0, str(error)) from None
        return float(totals.compute_means()["payoff"][0])


def _collect_predictions(firm: Any, X: Any, y: Any, classes: list[Any] | None) -> Floats:
    """Return the predictions of `firm`, a model, a function or a Series, for the rows `X`, `y`.

    With `classes`, they are a probability for each class, or else the predicted class's index.
    """
    if classes and hasattr(firm, "predict_proba"):
        known = firm.predict_proba(X)
        probabilities = np.zeros((len(known), len(classes)))  # 0 for a class that it never saw
        probabilities[:, np.searchsorted(classes, firm.classes_)] = known
        return probabilities
    if isinstance(firm, pd.Series):
        values = _align_series(firm, y)
    else:
        values = np.asarray(getattr(firm, "predict", firm)(X))
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if classes and values.ndim == 1 and pd.Series(values).dropna().isin(classes).all():
        values = pd.Series(values).map({label: index for index, label in enumerate(classes)})
    return np.asarray(values, np.float64)


def _align_series(series: pd.Series, y: Any) -> np.ndarray:
    """Return the values of `series` at the index of `y`; NaN where it has none."""
    if not hasattr(y, "loc") or not series.index.is_unique:
        raise InputError(
            "a Series of estimates, weights or reserves needs a unique index, and needs y to be a "
            f"Series; y is a {type(y).__name__}."
        )
    return np.asarray(series.reindex(y.index).to_numpy(object, na_value=np.nan))


def _validate_weight(weight: ArrayLike | None, y: Any) -> Floats | None:
    """Return `weight` as floats, after checking that each label of `y` has a valid one."""
    if weight is None:
        return None
    weight = np.asarray(weight, np.float64)
    if weight.shape != (len(y),):
        raise InputError(f"`weight` must have the shape ({len(y)},); got {weight.shape}.")
    if (invalid := np.flatnonzero(~(np.isfinite(weight) & (weight >= 0)))).size:
        row = y.index[invalid[0]] if hasattr(y, "loc") else invalid[0]
        raise InputError(
            f"`weight` must be finite and at least 0; got {weight[invalid[0]]:g} in row {row}."
        )
    return weight
