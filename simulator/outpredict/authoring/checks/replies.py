"""The checks of a strategy's `reply`, against generated rivals under each value of `game.sees`."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from outpredict.authoring.checks import contract
from outpredict.authoring.checks.fixture import CheckFixture, assert_true
from outpredict.core.forms import Form
from outpredict.core.points import Floats, Points
from outpredict.core.responses import fit_response
from outpredict.core.strategy import Predictor, Strategy
from outpredict.plugins.registry import Registry
from outpredict.scenario.model import GameSettings
from outpredict.scenario.rules import resolve_rules

type CheckFunction = Callable[[CheckFixture], None]


class _ReplyAdapter(Strategy):
    """A strategy whose `fit` is the `reply` of `responder` to `rival_count` generated rivals.

    `sees` is the value of `game.sees`: on which rows the rivals' predictions are observed.
    """

    responder: Any
    sees: str
    rival_count: int

    @property
    def abstains(self) -> bool:  # type: ignore[override]
        return bool(self.responder.abstains)

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        assert train.y is not None
        settings = {"loss": "pinball", "quantiles": train.quantiles} if train.quantiles else {}
        rules = resolve_rules(GameSettings.model_validate(settings), Registry([]), train.classes)
        live = tuple(self.sees == "live" and index < 2 for index in range(self.rival_count))
        attach_rivals = partial(self._attach_rivals, np.sort(train.y))
        train = attach_rivals(train, is_observed=self.sees != "none")
        predictor = fit_response(self.responder, train, rules, live, rng)
        assert_true(
            callable(predictor), f"`reply` must return a function of points, not {predictor!r}"
        )
        return lambda points: predictor(attach_rivals(points, is_observed=self.sees == "live"))

    def _attach_rivals(self, sorted_labels: Floats, points: Points, is_observed: bool) -> Points:
        """Return `points` with rivals' predictions if they are observed, and without `extra`.

        Each rival predicts one of `sorted_labels`, increasing in the point's first feature. The
        second rival abstains on some points, and the third is never observed.
        """
        feature = np.zeros(len(points)) if points.X is None else np.nan_to_num(points.X[:, 0])
        levels = (1 + np.tanh(feature[:, None] / 2 + np.arange(self.rival_count) / 4)) / 2
        predictions = sorted_labels[(levels * (len(sorted_labels) - 1)).astype(np.int64)]
        predictions[feature % 1 > 0.7, 1:] = predictions[:, 2:] = np.nan
        rivals = Form.of(points).from_numbers(predictions) if is_observed else None
        return points.having(rivals=rivals, extra={})


def _adapt_checks(*checks: CheckFunction, sees: str = "live", rivals: int = 1) -> CheckFunction:
    """Return a check that runs `checks` on the strategy's reply to this many `rivals`."""

    def check_reply(fixture: CheckFixture) -> None:
        fixture = copy(fixture)
        fixture.strategy = _ReplyAdapter(responder=fixture.strategy, sees=sees, rival_count=rivals)
        for check in checks:
            check(fixture)

    return check_reply


def _build_match_check(context: str, sees: str, rivals: int = 1) -> CheckFunction:
    """Return a check of a reply's predictions in one match, which `context` describes in errors."""

    def check_predictions(fixture: CheckFixture) -> None:
        try:
            predictor = fixture.fit()
            for points in (fixture.test, fixture.test.take(np.arange(1))):
                fixture.require_finite(fixture.predict(predictor, points), context)
        except Exception as error:
            error.add_note(context)
            raise
        if fixture.form.classes:
            contract.check_probabilities_sum_to_one(fixture)
        if fixture.form.levels:
            contract.check_quantiles_rise(fixture)

    return _adapt_checks(check_predictions, sees=sees, rivals=rivals)


REPLY_CHECKS = {
    "reply_alone": _build_match_check("alone, where `train.rivals` is None", "none", rivals=0),
    "reply_to_unseen": _build_match_check(
        "under `sees: none`, where `train.rivals` is None", "none"
    ),
    "reply_to_past": _build_match_check(
        "under `sees: past`, where `points.rivals` is None", "past"
    ),
    "reply_to_live": _build_match_check("under `sees: live`", "live"),
    "reply_to_gaps": _build_match_check(
        "where some of three rivals' predictions are NaN", "live", rivals=3
    ),
    "reply_is_repeatable": _adapt_checks(contract.check_repeatable),
    "reply_leaves_input_alone": _adapt_checks(contract.check_leaves_input_alone),
    "reply_keeps_no_memory": _adapt_checks(
        contract.check_predicting_does_not_teach, contract.check_no_memory_between_fits
    ),
    "reply_independent_of_neighbours": _adapt_checks(contract.check_independent_of_neighbours),
}
"""Each check of `reply`, by the name that users see."""
