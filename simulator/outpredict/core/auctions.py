"""Auctions, in which a customer who doesn't know the truth takes the best quote."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from outpredict.core.errors import InputError
from outpredict.core.forms import Form
from outpredict.core.points import Floats
from outpredict.core.rule_types import SUM_TOLERANCE, Choice

AuctionKind = Literal["lowest-price", "highest-bid"]

MIN_LOGIT_QUOTE = 1e-300
"""A lower quote counts as this under logit demand, so that its logarithm is finite."""


@dataclass(frozen=True)
class Auction:
    """The arithmetic of one `kind` of auction under a `choice` rule."""

    kind: AuctionKind
    choice: Choice

    @property
    def sign(self) -> int:
        """1 if the winner receives its quote, and −1 if it pays its quote."""
        return 1 if self.kind == "lowest-price" else -1

    def check_rules(self, form: Form) -> None:
        """Raise `InputError` unless the prediction `form` and the choice rule suit an auction."""
        if form.vector:
            fix = (
                "Set `data.classes: false`"
                if form.classes
                else "Remove `game.quantiles` and any loss of quantiles"
            )
            raise InputError(
                f"`game.auction: {self.kind}` needs one number for each point, but the "
                f"predictions are {form.width} {form.kind}. {fix}, or remove `game.auction`.",
                ("game", "auction"),
            )
        # Only a cost that is proportional to the loss, without clipping, can rank prices.
        if (self.choice.ramp or ())[1:] != (-np.inf, np.inf):
            raise InputError(
                f"under `game.auction: {self.kind}`, `game.choice` must be `lowest` or "
                f"`{{logit: β}}`; got {type(self.choice).__name__.lower()}.",
                ("game", "choice"),
            )

    def apply_margin(self, predictions: Floats, margin: ArrayLike) -> Floats:
        """Return `predictions` marked up (a price) or down (a bid) by `margin`, and at least 0."""
        factor: Floats = 1 + self.sign * np.asarray(margin)
        return np.maximum(predictions * factor, 0)

    def compute_costs(self, quotes: Floats, reserve: Floats | float | None = None) -> Floats:
        """Return the cost of each of `quotes` to the customer; infinity where it is NaN.

        If the best quote wins, a quote that is worse than `reserve` also costs infinity.
        """
        prices = quotes if self.choice.sharp else np.log(np.maximum(quotes, MIN_LOGIT_QUOTE))
        cost = self.choice.cost(self.sign * prices)
        is_excluded = np.isnan(cost)
        if reserve is not None and self.choice.sharp:
            is_excluded = is_excluded | (
                self.sign * (quotes - reserve) > SUM_TOLERANCE * np.abs(quotes)
            )
        return np.where(is_excluded, np.inf, cost)

    def compute_outside_costs(self, reserve: Floats | float | None) -> Floats | None:
        """Return the cost of `reserve` if it takes a share, as it does under logit demand."""
        if reserve is None or self.choice.sharp:
            return None
        return self.compute_costs(np.asarray(reserve, np.float64))

    def compute_profits(self, quotes: Floats, truth: Floats) -> Floats:
        """Return what each of `quotes` earns if it wins a point with this `truth`."""
        return self.sign * (quotes - truth)

    def compute_values(self, predictions: Floats, quotes: Floats, truth: Floats) -> Floats:
        """Stack each quote's profit, revenue, and expected profit given its prediction."""
        revenue = np.broadcast_to(quotes if self.sign > 0 else truth, quotes.shape)
        profit, expected = (self.compute_profits(quotes, value) for value in (truth, predictions))
        return np.stack([profit, revenue, expected])
