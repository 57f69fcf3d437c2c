"""The synthetic shrinkage problem of Ignatiadis and Wager (2019), on Friedman's (1991) function."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from outpredict.core.limits import afford
from outpredict.core.points import Floats, Points
from outpredict.core.source import Deal, Draw
from outpredict.data.datasets.items import ItemSource, build_item_deal

COVARIATE_COUNT = 15

DistributionName = Literal["gaussian", "laplace", "student", "skewed"]

# Each has mean 0 and variance 1.
SAMPLERS: dict[DistributionName, Callable[[np.random.Generator, int], Floats]] = {
    "gaussian": lambda rng, n: rng.standard_normal(n),
    "laplace": lambda rng, n: rng.laplace(scale=0.5**0.5, size=n),
    "student": lambda rng, n: rng.standard_t(5, n) * 0.6**0.5,
    "skewed": lambda rng, n: rng.standard_exponential(n) - 1,
}


def compute_friedman_mean(X: Floats) -> Floats:
    """Return Friedman's function m(x) for each row of `X`. It uses the first five columns."""
    a, b, c, d, e = X.T[:5]
    mean: Floats = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return mean


class Friedman(ItemSource):
    """Generated items to shrink: true means around Friedman's function, measured with noise."""

    n: PositiveInt = Field(default=1000, description="The number of items.")
    prior_variance: NonNegativeFloat = Field(
        default=4.0, description="A: the variance of the true means around the function."
    )
    noise_variance: NonNegativeFloat = Field(
        default=4.0, description="v: the variance of a measurement, on average over the items."
    )
    variance_ratio: float = Field(
        default=1.0, ge=1, description="The largest v over the smallest; log-uniform between them."
    )
    noise: DistributionName = Field(
        default="gaussian",
        description="The noise distribution: `student` is t(5), and `skewed` is exponential.",
    )
    prior: DistributionName = Field(
        default="gaussian", description="The distribution of the true means around the function."
    )
    covariates: Literal["useful", "useless", "none"] = Field(
        default="useful",
        description="What players see: the function's arguments, unrelated numbers, or nothing.",
    )

    def deal(self, data: None, draw: Draw) -> Deal:
        afford(6 * self.n * COVARIATE_COUNT, f"{self.n:,} items", ("data", "n"))
        rng = draw.rng("stream")
        items = self._generate_items(rng, first_item=0)
        relative_variance = self.variance_ratio ** -rng.random(self.n)
        variance = self.noise_variance * relative_variance / relative_variance.mean()

        def measure_items(seat: int) -> tuple[Floats, Floats]:
            noise = SAMPLERS[self.noise](draw.rng("seats", seat), self.n)
            return np.asarray(items.y) + np.sqrt(variance) * noise, variance

        spare = self._generate_items(draw.rng("spare"), first_item=self.n) if draw.spare else None
        deal = build_item_deal(
            items, measure_items, draw, shared=self.training == "shared", spare=spare
        )
        return replace(deal, mean=deal.truth)

    def _generate_items(self, rng: np.random.Generator, first_item: int) -> Points:
        """Return `n` items, numbered from `first_item`, with their true means as exact labels."""
        X, unrelated = (rng.random((self.n, COVARIATE_COUNT)) for _ in range(2))
        deviations = SAMPLERS[self.prior](rng, self.n)
        truth = compute_friedman_mean(X) + self.prior_variance**0.5 * deviations
        features = {"useful": X, "useless": unrelated, "none": None}[self.covariates]
        return Points(
            features, truth, item=first_item + np.arange(self.n), variance=np.zeros(self.n)
        )
