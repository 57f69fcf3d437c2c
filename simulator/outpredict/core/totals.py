"""Running sums of payoff, share and loss for the seats of some matches."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from outpredict.core.points import Floats

SHARE, WINNER_LOSS, SERVED, LOSS, ANSWERED, COMMON_LOSS, PAYOFF = range(7)
"""The rows of `Totals.sums`; an auction adds two more after PAYOFF. SERVED is the weight of the
points that any seat of the match won, and ANSWERED that of the points that this seat predicted."""

VALUE_COLUMNS = ("payoff", "revenue", "expected_profit")
"""The log's names for the rows from PAYOFF on."""

PAIR_POINT_COUNT = COMMON_LOSS
"""A pairwise-complete match has no separate common loss, so that row holds its point count."""


@dataclass
class Totals:
    """Weighted sums over some points, with a column for each seat of each match."""

    sums: Floats
    scale: float
    is_pairwise_complete: bool = False
    """Whether each match counts only the points that both of its seats predicted."""
    point_count: int = 0
    weight: float = 0.0
    """The sum of the points' weights."""
    common_point_count: int = 0
    """The number of points that every forecaster predicted."""
    common_weight: float = 0.0
    clipped_count: float = 0.0
    """The number of scores that a lottery clipped, averaged over the forecasters."""

    @property
    def point_counts(self) -> Any:
        """The number of points in the means: a new array by seat if pairwise, else one integer."""
        if self.is_pairwise_complete:
            return self.sums[PAIR_POINT_COUNT].astype(np.int32)
        return self.point_count

    def add(self, other: Self) -> None:
        """Add `other`, the totals of the same seats on other points, in place."""
        self.sums += other.sums
        self.point_count += other.point_count
        self.weight += other.weight
        self.common_point_count += other.common_point_count
        self.common_weight += other.common_weight
        self.clipped_count += other.clipped_count

    @np.errstate(invalid="ignore")
    def compute_means(self) -> dict[str, Floats]:
        """Return each seat's weighted means, and their total `weight`, by the log's column names.

        Losses are unscaled, and exclude abstentions. A mean over no weight is NaN. Only an
        auction has `revenue` and `expected_profit`.
        """
        sums, is_pairwise = self.sums, self.is_pairwise_complete
        weight = sums[ANSWERED].copy() if is_pairwise else np.full(sums.shape[1], self.weight)
        loss = sums[LOSS] / sums[ANSWERED] * self.scale
        return {
            "loss": loss,
            **dict(zip(VALUE_COLUMNS, sums[PAYOFF:] / weight, strict=False)),
            "share": sums[SHARE] / weight,
            "winner_loss": sums[WINNER_LOSS] / sums[SERVED] * self.scale,
            "common_loss": loss
            if is_pairwise
            else sums[COMMON_LOSS] / self.common_weight * self.scale,
            "weight": weight,
        }
