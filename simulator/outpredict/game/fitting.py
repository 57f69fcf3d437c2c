"""Making a plan's fits, and giving each reply the rivals' predictions that it may observe."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from outpredict.core.cross_fitting import cross_fit_predict
from outpredict.core.errors import InputError
from outpredict.core.fit_cache import active_fit_cache
from outpredict.core.learning import learner
from outpredict.core.points import Floats, Ints, Points
from outpredict.core.responses import fit_response
from outpredict.game.call_monitor import ContractViolation, require_callable
from outpredict.game.fit_plan import FitKey, FitPlan
from outpredict.game.repetition import Repetition
from outpredict.plugins.submissions import check_required_fields

CROSS_FIT_FOLD_COUNT = 5
"""The number of refits with which a rival predicts rows that are in its training set."""


class FittedPredictor:
    """The predictor of one player, or of several that were fitted jointly.

    Every call of a strategy's code in a game goes through its `monitor`.
    """

    def __init__(self, key: FitKey, train: Points, repetition: Repetition, learns: bool = False):
        """Make the fit `key` on `train`. With `learns`, the predictor has an `update` method."""
        self.key, self.form = key, repetition.rules.form
        self.players = [repetition.players[index] for index in key.players]
        self.strategy, self.is_joint = self.players[0].strategy, len(key.players) > 1
        self.replies, self.published = self.strategy.replies, self.strategy.published
        self.monitor = repetition.create_monitor(key.players[0], self.is_joint)
        repetition.seed_globals("fit", key.seat)
        train = train.having(extra={}) if self.replies else train.copy()
        with active_fit_cache.set(repetition.fit_cache if self.replies else None):
            self.predictor: Any = self.monitor.call(self._fit_predictor, train, repetition, learns)
        self.fit_seconds = self.monitor.seconds
        self.cached_block: tuple[int, Floats] = (-1, np.empty(0))
        """The start of the last predicted block, and the result, for worlds that share this fit."""

    def predict(self, points: Points) -> Floats:
        """Return the predictions for `points`, with a first axis of players if it is joint."""
        return self.monitor.call(self._call_predictor, self.predictor, points)

    def predict_target(self, points: Points, quotes: Floats) -> Floats:
        """Return the predictions behind a reply's `quotes` for `points`; if unknown, the quotes."""
        if not hasattr(self.predictor, "predict_target"):
            return quotes
        predictions = self.monitor.call(self._call_predictor, self.predictor.predict_target, points)
        return np.where(np.isnan(predictions), quotes, predictions)

    def update(self, points: Points) -> bool:
        """Learn from labelled `points`, and return whether the predictions may have changed."""
        return not self.published and self.monitor.call(self.predictor.update, points) is not False

    def get_diagnostics(self) -> list[dict[str, float]]:
        """Return the predictor's diagnostics for each of its players, or an empty list."""
        return self.monitor.call(self._read_diagnostics)

    def validate_predictions(self, returned: Any, point_count: int) -> Floats:
        """Read what the predictor `returned` for `point_count` points, as `Form.read` does."""
        shape = (len(self.players), point_count) if self.is_joint else (point_count,)
        try:
            return self.form.read(returned, shape)
        except InputError as error:  # the player is the cause, and not the scenario
            raise ContractViolation(str(error)) from None

    def _call_predictor(self, function: Callable[[Points], Any], points: Points) -> Floats:
        """Return `function(points)`, validated. A reply observes rivals only by `game.sees`."""
        returned = function(points.having(extra={}) if self.replies else points)
        return self.validate_predictions(returned, len(points))

    def _fit_predictor(self, train: Points, repetition: Repetition, learns: bool) -> Any:
        """Call the strategy's `reply`, `fit_many` or `fit` on `train`, and return the predictor."""
        strategy, observed = self.strategy, self.key.observed
        rng = repetition.draw.rng("fit", self.key.seat)
        check_required_fields(strategy, train)
        if observed:
            live = tuple(row is not None for row in observed.live)
            rules = repetition.variant.rules
            predictor = fit_response(strategy, train, rules, live, rng, observed.published)
        elif self.is_joint:
            predictor = strategy.fit_many([player.strategy for player in self.players], train, rng)
        elif (learns or not len(train)) and not self.published:
            predictor = learner(strategy, train, rng)
        else:
            predictor = strategy.fit(train, rng)
        return require_callable("reply" if observed else "fit", predictor)

    def _read_diagnostics(self) -> list[dict[str, float]]:
        if not (diagnostics := getattr(self.predictor, "diagnostics", None)):
            return []
        by_player = (
            diagnostics if isinstance(diagnostics, list) else [diagnostics] * len(self.players)
        )
        return [
            {str(name): float(value) for name, value in values.items()}
            for values, _ in zip(by_player, self.players, strict=True)
        ]


class Fitter:
    """Makes each fit of a `plan` when it is first needed."""

    def __init__(self, plan: FitPlan, repetition: Repetition) -> None:
        self.plan, self.repetition = plan, repetition
        self._fitted: dict[FitKey, FittedPredictor] = {}
        self._rival_predictions: dict[tuple[FitKey, int, int], Floats] = {}

    def get_fitted(self, key: FitKey) -> FittedPredictor:
        """Return the fit `key`. Variants share all fits but replies, which depend on the rules."""
        shared = self.repetition.shared_fits
        cache = self._fitted if shared is None or key.observed else shared
        if key not in cache:
            cache[key] = FittedPredictor(key, self.get_training_set(key), self.repetition)
        return cache[key]

    def get_training_set(self, key: FitKey) -> Points:
        """Return the training set of the fit `key`, with the rivals' quotes that it observes."""
        train = self.repetition.get_training_set(key.training_set_count, key.seat)
        rows = key.observed.past if key.observed else ()
        return attach_rivals(train, rows, lambda row: self._get_rival_quotes(row, key))

    def _get_rival_quotes(self, row: int, observer: FitKey) -> Floats:
        """Return the quotes of the plan's `row` for the training set of `observer`."""
        rival, position = self.plan.origins[row]
        key = (rival, observer.training_set_count, observer.seat)
        if key not in self._rival_predictions:
            self._rival_predictions[key] = self._predict_out_of_sample(rival, observer)
        margin = self.repetition.players[self.plan.players[row]].margin
        return self.repetition.rules.compute_quotes(
            self._rival_predictions[key][:, position], margin
        )

    def _predict_out_of_sample(self, rival: FitKey, observer: FitKey) -> Floats:
        """Predict the training set of `observer` with the fit `rival`, as rows × its players.

        If the two training sets overlap, the rival is cross-fitted, so that no row is predicted
        by a fit that saw its label or its group.
        """
        repetition = self.repetition
        train = repetition.get_training_set(observer.training_set_count, observer.seat)
        rival_train = self.get_training_set(rival)
        points = attach_rivals(
            train.labelled(None).having(unit=None),
            rival.observed.live if rival.observed else (),
            lambda row: self._get_rival_quotes(row, observer),
        )

        def predict_by_row(fitted: FittedPredictor, points: Points) -> Floats:
            predictions = fitted.predict(points)
            return predictions.swapaxes(0, 1) if fitted.is_joint else predictions[:, None]

        units, rival_units = train.unit, rival_train.unit
        if (rival.training_set_count, rival.seat) == (observer.training_set_count, observer.seat):
            units = rival_units = np.arange(len(train))
        if units is None or rival_units is None or not np.isin(rival_units, units).any():
            fitted = self.get_fitted(rival)
            repetition.seed_globals("past", observer.seat)
            return predict_by_row(fitted, points)

        def fit_rival(train_indices: Ints) -> FittedPredictor:
            is_held_out = np.isin(rival_units, np.delete(units, train_indices))
            return FittedPredictor(
                rival, rival_train.take(np.flatnonzero(~is_held_out)), repetition
            )

        folds = train.folds(CROSS_FIT_FOLD_COUNT, repetition.draw.rng("folds", observer.seat))
        return cross_fit_predict(
            fit_rival, lambda fitted, indices: predict_by_row(fitted, points.take(indices)), folds
        )[0]


def attach_rivals(
    points: Points, rows: Sequence[int | None], get_quotes: Callable[[int], Floats]
) -> Points:
    """Return `points` with `get_quotes(row)` as `rivals`, for each of `rows`; NaN for a None."""
    quotes = {row: get_quotes(row) for row in rows if row is not None}
    if not quotes:
        return points
    unobserved = np.full_like(next(iter(quotes.values())), np.nan)
    columns = [unobserved if row is None else quotes[row] for row in rows]
    return points.having(rivals=np.stack(columns, axis=1))
