"""Estimating the payoff that a player loses once its rivals have observed it and reply to it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from outpredict.analysis.estimates import Estimate, estimate_mean
from outpredict.core.cross_fitting import cross_fit_predict
from outpredict.core.points import Floats, Ints, Points
from outpredict.core.responses import fit_response
from outpredict.core.rules import Rules
from outpredict.core.source import Deal, Source
from outpredict.core.strategy import Predictor, Strategy
from outpredict.data.holdout import HoldoutSplit
from outpredict.execution.job import load_job
from outpredict.game.repetition import Repetition
from outpredict.scenario.resolve import Variant
from outpredict.tuning.evaluation import CandidateEvaluator

REPETITION_COUNT = 4
MAX_ROWS, MAX_MATCHES = 4000, 8
"""The limits on the test rows and the matches that are replied to in each repetition."""
FOLD_COUNT = 3


class _RecordedPredictions(Strategy):
    """Returns `predictions` that a rival has already made, by the row index in `points.item`."""

    predictions: Any

    abstains = True

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        return lambda points: self.predictions[points.item]


def estimate_counter_loss(
    evaluator: CandidateEvaluator, variant: Variant, player: str, rivals: list[str]
) -> Estimate:
    """Return the payoff that `player` loses if each of `rivals` in turn plays `best-reply`.

    Each rival's base is its own recorded predictions, so a published rival can reply too. Its
    reply is cross-fitted on the test set of `variant`, on which it observes all predictions and
    targets. The error covers both the test rows and the variation between repetitions.
    """
    variant = replace(
        variant, repetitions=REPETITION_COUNT, default_repetitions=False, log_points=True
    )
    with evaluator.run_matches(variant, [player], rivals) as directory:
        matches, log = (directory.read_table(name).to_pandas() for name in ("matches", "points"))
    variant = load_job(evaluator.build_scenario(variant, [player], rivals)).variants[0]
    best_reply = evaluator.resolved.registry.look_up("strategy", "best-reply", ())
    results = [
        _compute_row_losses(Repetition(variant, None, index), best_reply, matches, log)
        for index in range(REPETITION_COUNT)
    ]
    rows = Points.concat(results)
    assert rows.y is not None
    means = np.array([np.average(np.asarray(r.y), weights=r.weight) for r in results])
    between_repetitions = estimate_mean(means - means.mean())
    return estimate_mean(rows.y, rows.unit, rows.weight).add_independent(between_repetitions)


def build_held_out_source(split: HoldoutSplit) -> Source:
    """Return the confirmation's source of `split`, with all the held-out rows in each test set."""
    source = split.confirmation
    if not split.held_out or getattr(source.data, "streamable", None) is None:
        return source
    resized = split.search.source.model_copy(update={"test": split.held_out})
    return source.model_copy(update={"source": resized})


def _compute_row_losses(
    repetition: Repetition, best_reply: Any, matches: pd.DataFrame, log: pd.DataFrame
) -> Points:
    """Return the payoff that seat 0 loses on each test row when the other seats reply in turn.

    The result has that amount as `y`, with each row's cluster as `unit` and its `weight`.
    `best_reply` is the strategy class that the other seats use. `matches` and `log` are the run's
    tables `matches` and `points`.
    """
    deal, rules, rng = repetition.deal, repetition.rules, repetition.draw.rng("counter")
    rows = np.sort(rng.permutation(len(deal.truth))[:MAX_ROWS])
    test = Points(
        repetition.stream.X,
        deal.truth,
        item=np.arange(len(deal.truth)),
        classes=rules.form.classes,
        quantiles=rules.form.levels,
        unit=_get_cluster_codes(deal),
        weight=deal.weight,
    ).take(rows)
    losses, is_live = [], repetition.variant.game.sees == "live"
    for predictions, quotes in _iter_logged_predictions(repetition, matches, log):
        before, after = quotes[rows], quotes[rows]
        for seat in range(1, after.shape[1]):
            base = _RecordedPredictions(predictions=predictions[:, seat])
            others = np.delete(after, seat, axis=1)
            if rules.auction:  # else a monopoly on declined customers would outweigh competing
                others = np.where(np.isnan(others), before[:, [seat]], others)
            observed = test.having(rivals=others)
            after[:, seat] = _cross_fit_reply(best_reply(base=base), observed, rules, is_live, rng)
        if deal.reserve is not None:  # a column of reserve prices competes as one more rival
            before, after = (np.column_stack([q, deal.reserve[rows]]) for q in (before, after))
        payoff_before, payoff_after = (
            rules.payoff(q[:, 0], q[:, 1:], deal.truth[rows]) for q in (before, after)
        )
        losses.append(payoff_before - payoff_after)
    return Points(y=np.mean(losses, axis=0), unit=test.unit, weight=test.weight)


def _cross_fit_reply(
    strategy: Strategy, rows: Points, rules: Rules, is_live: bool, rng: np.random.Generator
) -> Floats:
    """Return the out-of-fold replies of `strategy` to `rows.rivals`, at their resolution."""
    assert rows.rivals is not None
    live, test = (is_live,) * rows.rivals.shape[1], rows if is_live else rows.having(rivals=None)
    published = (True,) * len(live)
    predictions, _ = cross_fit_predict(
        lambda indices: fit_response(strategy, rows.take(indices), rules, live, rng, published),
        lambda predictor, indices: rules.form.read(
            predictor(test.take(indices).labelled(None)), indices.shape
        ),
        rows.folds(FOLD_COUNT, rng),
    )
    return rules.round_predictions(predictions)


def _get_cluster_codes(deal: Deal) -> Ints | None:
    """Return each test row's cluster of groups or time block; None if the split `deal` has none."""
    names = deal.sampling.stretches or deal.sampling.groups
    codes = np.zeros(len(deal.truth), np.int64)
    for code, name in enumerate(names):
        codes[deal.samples.get(name, [])] = code
    return codes if names else None


def _iter_logged_predictions(
    repetition: Repetition, matches: pd.DataFrame, log: pd.DataFrame
) -> Iterator[list[Floats]]:
    """Yield the predictions and the quotes in each match of `repetition`.

    Both have the shape (rows, seats, *form.vector). They differ only in an auction.
    """
    vector, log = repetition.rules.form.vector, log[log["repetition"] == repetition.index]

    def read_column(entry: Any, column: str) -> Floats:
        """Return `column` of the log for `entry`, a row of `matches`. A null key matches all."""
        is_entry = (log["player"] == entry.player) & (log["seat"] == entry.seat)
        is_entry &= log["match"].fillna(entry.match) == entry.match
        is_entry &= log["deal"].isna() | (log["deal"] == entry.deal)
        cells = log[is_entry].sort_values("point")[column]
        return np.array([np.full(vector, np.nan) if c is None else c for c in cells], np.float64)

    prediction = "forecast" if vector else "prediction"
    matches = matches[(matches["repetition"] == repetition.index) & (matches["format"] != "solo")]
    for _, entries in list(matches.sort_values("seat").groupby("match"))[:MAX_MATCHES]:
        yield [
            np.stack([read_column(entry, column) for entry in entries.itertuples()], axis=1)
            for column in (prediction, "quote" if repetition.rules.auction else prediction)
        ]
