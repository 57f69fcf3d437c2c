"""The names and units in which the metrics of a game are shown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from outpredict.analysis.estimates import Estimate
from outpredict.reporting.formatting import format_interval

_LOSS_LABELS = {
    "squared": "RMSE",
    "absolute": "MAE",
    "relative": "mean relative error",
    "zero-one": "error rate",
    "brier": "Brier score",
    "log": "log loss",
    "pinball": "pinball loss",
}


@dataclass(frozen=True)
class MetricStyle:
    """Labels and converts the metrics of a `Summary`, so that a heading has one meaning.

    Attributes:
        loss_label: the usual name of the mean loss. Under "RMSE", its square root is shown.
        payoff_label: "profit" in an auction, and otherwise "payoff".
        row_noun: what the players compete for.
        is_payoff_share: whether every win earns 1, which makes a payoff a share of the rows.
        has_solo_payoff: whether the payoff without rivals says anything about a player.
    """

    loss_label: str = "mean loss"
    payoff_label: str = "payoff"
    row_noun: str = "row"
    is_payoff_share: bool = False
    has_solo_payoff: bool = True

    @classmethod
    def from_game(cls, game: Mapping[str, Any]) -> Self:
        """Return the style for `game`, the rules in a `VariantRecord`."""
        loss_label = _LOSS_LABELS.get(game["loss"], cls.loss_label)
        if game.get("auction"):
            return cls(
                loss_label, "profit", "customer", has_solo_payoff=game["reserve"] is not None
            )
        is_constant = game["prize"] == "constant"
        return cls(loss_label, is_payoff_share=is_constant, has_solo_payoff=not is_constant)

    @classmethod
    def from_games(cls, games: Iterable[Mapping[str, Any]]) -> Self:
        """Return a style that is right for all `games`, with a default where they disagree."""
        first, *others = (vars(cls.from_game(game)) for game in games)
        return cls(**{k: v for k, v in first.items() if all(other[k] == v for other in others)})

    def get_label(self, metric: str) -> str:
        """Return the name of `metric` as it is written within a sentence."""
        labels = {
            "payoff": self.payoff_label,
            "loss": self.loss_label,
            "rmse": "mean RMSE",
            "winner_loss": f"{self.loss_label} of the winning prediction",
            "concentration": "HHI",
        }
        return labels.get(metric, metric.replace("_", " "))

    def format_heading(self, metric: str, context: str = "") -> str:
        """Return the capitalized name of `metric`, followed by `context`."""
        label = self.get_label(metric)
        return f"{label[0].upper()}{label[1:]} {context}".strip()

    def convert(self, metric: str, values: Any) -> Any:
        """Return the roots of `values` if `metric` is displayed as RMSE, and else `values`."""
        values = np.array(values, float)
        return np.sqrt(values.clip(0)) if self._is_root(metric) else values

    def convert_estimate(self, metric: str, estimate: Estimate) -> Estimate:
        """Convert an `estimate` of `metric` likewise, with its error by the delta method."""
        if not self._is_root(metric):
            return estimate
        root = np.sqrt(estimate.mean)
        slope = 0.5 / np.where(root > 0, root, np.inf)[..., None]
        samples = tuple(sample.replace_means(sample.means * slope) for sample in estimate.samples)
        return Estimate(root, samples)

    def format_difference(self, value: float, low: float, high: float, gain: bool = False) -> str:
        """Format a difference in payoff with its unit, as in `0.036 per row (95% CI ...)`.

        With `gain`, the unit also names the metric: `0.036 higher payoff per row (95% CI ...)`.
        """
        if self.is_payoff_share:
            unit = " percentage points higher share" if gain else " percentage points"
            return format_interval(100 * value, 100 * low, 100 * high, unit)
        label = f" higher {self.payoff_label}" if gain else ""
        return format_interval(value, low, high, f"{label} per {self.row_noun}")

    def describe_gain(self, value: float, low: float, high: float) -> str:
        """Format the positive difference `value`, with its interval, to precede `than ...`."""
        return self.format_difference(value, low, high, gain=True)

    def _is_root(self, metric: str) -> bool:
        return self.loss_label == "RMSE" and metric in ("loss", "winner_loss")
