"""An online weighted mean.

`totals` holds the weighted sum of the labels, or each class's weight; and then the total weight.
"""

import numpy as np

from outpredict import Floats, Points, Steps, compiled
from outpredict_strategies.utils import count_targets, get_labels, resolve_weights


class RunningMean:
    """Predicts the weighted mean of the labels seen. A label from `update` has the mean weight."""

    def __init__(self, train: Points) -> None:
        self.is_classifier = train.classes is not None
        self.totals = np.zeros(count_targets(train) + 1)
        add_labels(self.totals, get_labels(train), resolve_weights(train))

    def __call__(self, points: Points) -> Floats:
        no_features, mean = self.totals[:0], np.empty(len(self.totals) - 1)
        predict_step(self.totals, no_features, mean)
        return np.tile(mean, (len(points), 1) if self.is_classifier else len(points))

    def update(self, points: Points) -> None:
        add_labels(self.totals, get_labels(points), np.ones(len(points)))

    @property
    def steps(self) -> Steps:
        return Steps(predict_step, update_step, self.totals)


@compiled
def add_label(totals: Floats, label: float, weight: float) -> None:
    """Add `label` with `weight` to its class's entry in `totals`, or to the sum of the labels."""
    if len(totals) > 2:  # one entry for each class, and then the total weight
        totals[int(label)] += weight
    else:
        totals[0] += weight * label
    totals[-1] += weight


@compiled
def add_labels(totals: Floats, labels: Floats, weight: Floats) -> None:
    """Add each of `labels`, with its `weight`, to `totals`."""
    for i in range(len(labels)):
        add_label(totals, labels[i], weight[i])


@compiled
def update_step(totals: Floats, x: Floats, y: float) -> bool:
    """Add the label `y` to `totals`, with weight 1. The features `x` are ignored."""
    add_label(totals, y, 1.0)
    return True


@compiled
def predict_step(totals: Floats, x: Floats, out: Floats) -> bool:
    """Write the mean or the class frequencies to `out`; without labels, 0 or equal frequencies."""
    for c in range(len(out)):
        out[c] = totals[c] / totals[-1] if totals[-1] else (len(out) > 1) / len(out)
    return True
