"""Helpers that the strategies share: target checks, class indices, weights and flat states."""

from collections.abc import Sequence
lazy from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from outpredict import Floats, InputError, Ints, Points, Predictor


def require_classes(train: Points, strategy_name: str) -> tuple[object, ...]:
    """Return the class labels of `train`; raise InputError if its target is numeric."""
    if train.classes is None:
        raise InputError(
            f"{strategy_name} predicts classes, but the target is a number. If its values are "
            "labels, set `classes: true` under `data`; otherwise use a regressor.",
            ("data", "classes"),
        )
    return train.classes


def reject_multiclass(train: Points, strategy_name: str) -> None:
    """Raise InputError if `train` has more than two classes, which one number can't represent."""
    if train.classes is not None and len(train.classes) > 2:
        raise InputError(
            f"{strategy_name} predicts a number, but the target has {len(train.classes):,} "
            "classes. Use a classifier, or if the target is a quantity, set `classes: false` "
            "under `data`."
        )


def count_targets(train: Points) -> int:
    """Return the number of target columns of `train`: one for each class, or 1 for a number."""
    return len(train.classes) if train.classes else 1


def encode_seen_classes(train: Points) -> tuple[Ints, Ints]:
    """Return the indices of the classes that occur in `train`, and each row's index among them."""
    class_indices = get_labels(train).astype(np.int64)
    is_seen = np.bincount(class_indices) > 0
    return np.flatnonzero(is_seen), (is_seen.cumsum() - 1)[class_indices]


def expand_to_all_classes(probabilities: Floats, class_indices: Ints, class_count: int) -> Floats:
    """Widen the last axis of `probabilities` to `class_count`, with 0 outside `class_indices`."""
    expanded = np.zeros((*probabilities.shape[:-1], class_count))
    expanded[..., class_indices] = probabilities
    return expanded


def compute_softmax(logits: Floats) -> Floats:
    """Return the probabilities that are proportional to exp(`logits`) along the last axis."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def compute_normal_quantiles(mean: Floats, sd: Floats, levels: Sequence[float]) -> Floats:
    """Return the quantiles of N(`mean`, `sd`²) at `levels`, along a new last axis."""
    z_scores: Floats = np.array([NormalDist().inv_cdf(level) for level in levels])
    return mean[..., None] + sd[..., None] * z_scores


def compute_quantiles(values: Floats, levels: Sequence[float], weight: Floats | None) -> Floats:
    """Return the weighted quantiles of `values` along axis 0, one row for each of `levels`.

    `weight` has an entry for each row of `values`, or is None. Without any rows they are 0.
    """
    if not len(values):
        return np.zeros((len(levels), *values.shape[1:]))
    if weight is None:
        return np.quantile(values, levels, axis=0)
    return np.quantile(values, levels, axis=0, weights=weight, method="inverted_cdf")


def normalize_weights(train: Points) -> Floats | None:
    """Return `train.weight` scaled to mean 1, or None if no row has a positive weight.

    With mean 1, a penalty is equally strong whatever the unit of the weights.
    """
    if train.weight is None or not train.weight.any():
        return None
    return np.asarray(train.weight / train.weight.mean())


def resolve_weights(train: Points) -> Floats:
    """Return the normalized weights of `train`, or ones if it has none."""
    weight = normalize_weights(train)
    return np.ones(len(train)) if weight is None else weight


def drop_zero_weights(train: Points) -> Points:
    """Return the rows of `train` whose weight is not 0."""
    weight = normalize_weights(train)
    return train if weight is None or weight.all() else train.take(np.flatnonzero(weight))


def get_labels(points: Points) -> Floats:
    """Return `points.y`, which training rows always have."""
    assert points.y is not None
    return points.y


def get_features(points: Points, feature_count: int) -> Floats:
    """Return `points.X`, after checking its width: compiled kernels don't check their indices."""
    X = points.X
    if X is None or X.shape[1] != feature_count:
        raise ValueError(f"expected {feature_count} features, got {len(points.columns)}")
    return X


def pack_arrays(*arrays: ArrayLike) -> tuple[Floats, list[Floats]]:
    """Copy `arrays` into one flat state for `Steps`; return it and a view of each array in it."""
    state = np.concatenate([np.ravel(array) for array in arrays], dtype=np.float64)
    views = np.split(state, np.cumsum([np.size(array) for array in arrays[:-1]]))
    return state, [view.reshape(np.shape(array)) for view, array in zip(views, arrays, strict=True)]


def select_row(sweep: Predictor, row: int) -> Predictor:
    """Return one player's predictor: row `row` of the output of `sweep`, from `fit_many`."""
    return lambda points: np.asarray(sweep(points))[row]


def to_float_array(values: ArrayLike, argument_name: str) -> Floats:
    """Return a float64 copy of `values`, or raise an InputError that names `argument_name`."""
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument_name} must hold numbers only ({error}).") from None
