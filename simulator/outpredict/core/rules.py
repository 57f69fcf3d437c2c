"""The rules of the game: from predictions and labels to each seat's payoff, share and loss."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import isclose, isfinite
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from outpredict.core.auctions import Auction, AuctionKind
from outpredict.core.errors import InputError
from outpredict.core.forms import Form
from outpredict.core.outliers import find_inlier_range
from outpredict.core.points import Floats, Ints, Mask, Points
from outpredict.core.rule_types import LINEAR, LOWEST, Choice, Loss, LossFunction, Prize
from outpredict.core.totals import PAYOFF, Totals
lazy import outpredict.core.scoring as scoring


@dataclass(frozen=True)
class Rules:
    """The settings under a scenario's `game:` that turn predictions into payoffs.

    A strategy's `reply` receives the rules of its match, and evaluates candidates with `payoff`.

    Attributes:
        loss, prize: the functions that the scenario names.
        scale: the loss that is scaled to 1. A reply always receives a number.
        choice: the `Choice` rule.
        ties: whether tied winners split a point, or each takes all of it.
        form: the type of a prediction: a number, probabilities or quantiles.
        firms: for a reply, the number of firms in its match, itself included.
        live: for a reply, whether it will observe each rival's predictions on the test points.
        near: the range of the labels that count towards `scale: auto`, if there are outliers.
        table_scale: the value of `scale: auto` for a test set whose labels are all equal.
        baseline: after `scaled_to`, the `constant_loss` on those labels.
        resolution: the multiple to which predictions or quotes are rounded, if any.
        auction: "lowest-price" or "highest-bid" if the best quote wins, and otherwise None.
        reserve: in an auction, the customer's outside option, if it is one number for all points.
    """

    loss: LossFunction
    scale: float | Literal["auto"]
    prize: Prize
    choice: Choice
    ties: Literal["split", "all"]
    form: Form
    firms: int | None = None
    live: tuple[bool, ...] = ()
    near: tuple[float, float] | None = None
    table_scale: float | None = None
    baseline: float | None = None
    resolution: float | None = None
    auction: AuctionKind | None = None
    reserve: float | None = None

    def __post_init__(self) -> None:
        if self._auction:
            self._auction.check_rules(self.form)
        step_count = 1 / (self.resolution or 1)
        if self.form.classes and not isclose(step_count, round(step_count)):
            raise InputError(
                f"`game.resolution` must divide 1, so that rounded class probabilities sum to 1; "
                f"got {self.resolution:g}. Use a value such as 0.01.",
                ("game", "resolution"),
            )

    @cached_property
    def _auction(self) -> Auction | None:
        return Auction(self.auction, self.choice) if self.auction else None

    def for_table(self, labels: Floats, weight: Floats | None = None) -> Self:
        """Return the rules for any test set sampled from `labels`, which may have a `weight`."""
        counted = labels if weight is None else labels[weight > 0]
        near = None if self.form.classes else find_inlier_range(counted)
        rules = replace(self, near=near, table_scale=None)
        return replace(rules, table_scale=float(rules.scaled_to(labels, weight).scale))

    def for_reply(self, train: Points, firms: int, live: tuple[bool, ...] = ()) -> Self:
        """Return the rules with `firms` and `live` set, and `scale: auto` computed from `train`."""
        assert train.y is not None
        scale = 1.0 if self.scale == "auto" else self.scale
        with suppress(InputError):  # the labels are all equal, or there are none
            scale = self.for_table(train.y, train.weight).table_scale or scale
        return replace(self, scale=scale, firms=firms, live=live, near=None, table_scale=None)

    def scaled_to(self, truth: Floats, weight: Floats | None = None) -> Self:
        """Return the rules for a test set with the labels `truth` and any `weight`.

        `baseline` becomes the loss of the best constant prediction. `scale: auto` becomes that
        loss on the labels within the range `near`, which excludes outliers; if those labels are
        all equal, it becomes `table_scale`, the same loss on the whole table.
        """
        baseline = self.constant_loss(truth, weight)
        if self.scale != "auto":
            return replace(self, baseline=baseline)
        scale, is_counted = baseline, np.ones(len(truth), bool) if weight is None else weight > 0
        if self.near:
            is_counted &= (self.near[0] <= truth) & (truth <= self.near[1])
            inlier_weight = None if weight is None else weight[is_counted]
            scale = (
                self.constant_loss(truth[is_counted], inlier_weight) if is_counted.any() else 0.0
            )
        if scale > 0 and np.ptp(truth[is_counted]):
            return replace(self, scale=scale, baseline=baseline)
        if self.table_scale:
            return replace(self, scale=self.table_scale, baseline=baseline)
        raise InputError(
            "`scale: auto` divides by the loss of the best constant prediction, which is 0 on "
            f"these {is_counted.sum():,} point(s) with labels from {truth.min():g} to "
            f"{truth.max():g}. Set `game.scale` to a number: the loss at which the prize is 0.",
            ("game", "scale"),
        )

    @np.errstate(all="ignore")
    def constant_loss(self, truth: Floats, weight: Floats | None = None) -> float:
        """Return the mean unscaled loss of the best constant on `truth`, weighted by `weight`."""
        if not len(truth) or not isfinite(truth.sum()):
            raise InputError(
                f"the test set needs points, each with a finite label; got {len(truth):,} points, "
                f"{np.isfinite(truth).sum():,} of them finite.",
                ("data",),
            )
        if weight is not None and not weight.sum() > 0:
            raise InputError(
                f"`data.weight` is 0 on all {len(truth):,} test points. Raise `data.test`, or "
                "remove the rows of weight 0.",
                ("data", "weight"),
            )
        self.form.check_loss(loss := Loss.of(self.loss))
        constant = np.full((len(truth), *self.form.vector), self.form.best_constant(truth, weight))
        losses = _as_floats(self.form.compute_losses(loss, constant, truth), truth.shape, "loss")
        mean = float(
            losses.sum() / len(truth) if weight is None else losses @ weight / weight.sum()
        )
        if not isfinite(mean):
            raise InputError(
                "`game.loss` is not finite where the truth is "
                f"{truth[np.isfinite(losses).argmin()]:g}. Choose another loss, or remove "
                "such rows.",
                ("game", "loss"),
            )
        if self.scale == "auto" and losses.min() < -1e-9 * abs(losses.max()):
            raise InputError(
                f"`scale: auto` needs a loss that is never negative, but `game.loss` is "
                f"{losses.min():g} where the truth is {truth[losses.argmin()]:g}. To play for "
                "profit, set `game.auction` to lowest-price or highest-bid; otherwise set "
                "`game.scale` to a number.",
                ("game", "loss"),
            )
        return mean

    def round_predictions(self, predictions: Floats) -> Floats:
        """Return `predictions`, or quotes, rounded to `resolution` if there is one."""
        if self.resolution is None:
            return predictions
        return self.form.round_predictions(predictions, self.resolution)

    def compute_quotes(self, predictions: Floats, margin: ArrayLike = 0.0) -> Floats:
        """Return what customers and rivals see: `predictions` after any `margin`, and rounded."""
        if self._auction:
            predictions = self._auction.apply_margin(predictions, margin)
        return self.round_predictions(predictions)

    def losses(self, predictions: Floats, truth: Floats) -> Floats:
        """Return the scaled loss L of each of `predictions` against `truth`."""
        loss = self.form.compute_losses(Loss.of(self.loss), predictions, truth)
        return loss if self.scale == 1 else loss / float(self.scale)

    def costs(self, predictions: Floats, truth: Floats, reserve: Floats | None = None) -> Floats:
        """Return the choice rule's cost of `predictions` given `truth`; not finite for a NaN.

        In an auction `predictions` are quotes, and `reserve` has each point's reserve price.
        """
        if self._auction:
            return self._auction.compute_costs(predictions, self._get_reserve(reserve))
        return self._compute_costs(self.losses(predictions, truth), predictions)

    def compute_outside_costs(self, reserve: Floats | None = None) -> Floats | None:
        """Return the cost of each point's `reserve` if it takes a share, as under logit demand."""
        auction = self._auction
        return auction.compute_outside_costs(self._get_reserve(reserve)) if auction else None

    @np.errstate(all="ignore")
    def payoff(self, prediction: ArrayLike, rivals: ArrayLike | None, truth: ArrayLike) -> Floats:
        """Return the expected payoff of `prediction` at each point. Nothing is rounded.

        The arguments broadcast, so candidates or samples of the truth can lie on further axes.

        Args:
            prediction: a number for each point, or the form's vector on a last axis. In an
                auction it is a quote, and NaN declines the customer.
            rivals: the rivals' predictions or quotes, with an axis of rivals before any vector's
                axis. NaN is an abstention, and None means that there is no rival.
            truth: each point's label; for classes, the index of the true class.
        """
        truth, prediction = np.asarray(truth, np.float64), np.asarray(prediction, np.float64)
        if prediction.shape[-1:] != self.form.vector or prediction.shape == truth.shape:
            prediction = self.form.from_numbers(prediction)
        vector = self.form.vector
        rivals = np.empty((0, *vector)) if rivals is None else np.asarray(rivals, np.float64)
        # The rivals' axis goes first, because NumPy is slow over a short last axis.
        point_ndim = max(prediction.ndim, rivals.ndim - 1, truth.ndim + len(vector)) - len(vector)
        rivals = np.array(rivals, ndmin=1 + point_ndim + len(vector), copy=None)
        rivals = np.ascontiguousarray(np.moveaxis(rivals, point_ndim, 0))
        batched = np.array(prediction, ndmin=rivals.ndim, copy=None)  # no loss receives a scalar
        if self._auction:
            cost, prize = self.costs(batched, truth), self._auction.compute_profits(batched, truth)
        else:
            loss = np.asarray(self.losses(batched, truth))
            cost, prize = self._compute_costs(loss, batched), self.prize(loss)
        rival_cost = (
            self.costs(rivals, truth) if rivals.size else np.empty(rivals.shape[: 1 + point_ndim])
        )
        if (outside := self.compute_outside_costs()) is not None:
            rival_cost = np.insert(rival_cost, 0, outside, axis=0)
        shares = scoring.compute_shares(
            self._make_offers(cost, batched, truth),
            self._make_offers(rival_cost, rivals, truth),
            self.choice.odds,
            splits_ties=self.ties == "split",
        )
        payoffs: Floats = shares * prize + 0.0  # adding 0 turns −0 into 0
        if not scoring.is_finite(payoffs):  # an offer without a share earns 0, even if it is NaN
            payoffs = np.where(shares > 0, payoffs, 0.0)
        return payoffs[0, ...]  # without the leading axis of `batched`

    @np.errstate(all="ignore")
    def score(
        self,
        predictions: Floats,
        truth: Floats,
        seated: Ints | None = None,
        starts: Ints | None = None,
        may_abstain: Mask | bool = True,
        winners: Ints | None = None,
        shared: bool = False,
        weight: Floats | None = None,
        reserve: Floats | None = None,
        quotes: Floats | None = None,
    ) -> Totals:
        """Score some matches, and return each seat's totals.

        Args:
            predictions: forecasters × points, and then the form's axis if it has one.
            truth: each point's label.
            seated, starts: the rows `seated[starts[m]:starts[m + 1]]` of `predictions` meet in
                match m. By default all rows meet in one match.
            may_abstain: the rows in which NaN is an abstention, and not an error.
            winners: the row that was sampled to win each point, or −1. Without it, payoffs are
                expectations over any random choice.
            shared: whether each match has two seats, and counts only the points that both predict.
            weight: each point's weight.
            reserve: in an auction, each point's reserve price, in place of `self.reserve`.
            quotes: the result of `compute_quotes`; by default with a margin of 0.

        Raises:
            NonFiniteLossError: a prediction that is no abstention has no finite loss.
        """
        seated = np.arange(len(predictions)) if seated is None else seated
        starts = np.array([0, len(seated)]) if starts is None else starts
        weight = np.ones(len(truth)) if weight is None else np.array(weight, np.float64)
        quotes = self.compute_quotes(predictions) if quotes is None else quotes
        # An infinite quote is reported as an infinite prediction is.
        predictions = np.where(np.isinf(quotes), quotes, predictions) if self.auction else quotes
        totals = self.create_totals(len(seated), shared)
        scorer = scoring.MatchScorer(seated, starts, self.ties == "split", totals)
        are_finite = scoring.is_finite(predictions)  # a plugin's loss may hide a NaN prediction
        for chunk in scoring.split_points(len(predictions), len(truth)):
            self._score_chunk(
                scorer,
                predictions[:, chunk],
                quotes[:, chunk],
                are_finite,
                may_abstain,
                truth[chunk],
                weight[chunk],
                None if reserve is None else reserve[chunk],
                None if winners is None else winners[chunk],
            )
        if not scoring.is_finite(totals.sums[PAYOFF]):
            raise InputError(
                "`game.prize` must be finite for every finite loss.", ("game", "prize")
            )
        return totals

    def create_totals(self, seat_count: int, is_pairwise_complete: bool = False) -> Totals:
        """Return zero totals for `seat_count` seats. See `Totals.is_pairwise_complete`."""
        sums = np.zeros((PAYOFF + (3 if self.auction else 1), seat_count))
        return Totals(sums, float(self.scale), is_pairwise_complete)

    def _score_chunk(
        self,
        scorer: scoring.MatchScorer,
        predictions: Floats,
        quotes: Floats,
        are_finite: bool,
        may_abstain: Mask | bool,
        truth: Floats,
        weight: Floats,
        reserve: Floats | None,
        winners: Ints | None,
    ) -> None:
        """Add some points to `scorer.totals`. The arrays are slices of those of `score`.

        `are_finite` says whether all `predictions` are known to be finite.
        """
        shape, odds, abstained = predictions.shape[:2], self.choice.odds, None
        loss = _as_floats(self.losses(predictions, truth), shape, "loss")
        if self._auction:
            cost = self.costs(quotes, truth, reserve)
            values = np.where(
                cost < np.inf, self._auction.compute_values(predictions, quotes, truth), 0.0
            )
        else:
            cost = _as_floats(self.choice.cost(loss), shape, "choice")
            values = _as_floats(self.prize(loss), shape, "prize")[None]
        if odds == LINEAR:
            scorer.totals.clipped_count += np.count_nonzero((loss < 0) | (loss > 1)) / len(loss)
        if winners is not None and odds != LOWEST:  # only the sampled winner makes an offer
            odds, cost = LOWEST, np.where(np.arange(len(loss))[:, None] == winners, 0.0, np.inf)
        if not (are_finite and scoring.is_finite(loss)):
            abstained = scoring.find_abstentions(
                self.form.as_numbers(predictions), loss, may_abstain
            )
            loss, values = np.where(abstained, 0.0, loss), np.where(abstained, 0.0, values)
            cost = np.where(abstained, np.inf, cost)
        if odds != LOWEST and (outside := self.compute_outside_costs(reserve)) is not None:
            cost = np.vstack([cost, np.broadcast_to(outside, truth.shape)])
        offers = self._make_offers(cost, predictions, truth)
        scorer.add_losses(loss, weight, abstained)
        scorer.add_winnings(offers, odds, values, loss, weight, abstained)

    def _compute_costs(self, loss: Floats, predictions: Floats) -> Floats:
        """Return the cost of each `loss`; NaN where a vector of `predictions` is missing."""
        cost = self.choice.cost(loss)
        return (
            np.where(self.form.find_missing(predictions), np.nan, cost)
            if self.form.vector
            else cost
        )

    def _make_offers(self, cost: Floats, predictions: Floats, truth: Floats) -> scoring.Offers:
        """Return `cost` with the errors of `predictions` against `truth` that set its tolerance."""
        if self.auction or not self.choice.sharp or not cost.size:  # no error affects a tie
            return scoring.Offers(cost, np.zeros(cost.shape), np.zeros(cost.shape[-1]))
        return scoring.Offers(cost, *self.form.compute_errors(predictions, truth))

    def _get_reserve(self, reserve: Floats | None) -> Floats | float | None:
        return self.reserve if reserve is None else reserve


def _as_floats(values: Floats, shape: tuple[int, ...], rule: str) -> Floats:
    """Check the `shape` of the `values` that a `rule` returned, and make them contiguous."""
    if np.shape(values) != shape:
        raise InputError(
            f"`game.{rule}` must return one number for each point: expected shape {shape}; "
            f"got {np.shape(values)}.",
            ("game", rule),
        )
    return np.ascontiguousarray(values, np.float64)
