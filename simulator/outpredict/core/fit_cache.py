"""Sharing a reply's inner fits between its matches, in which only the rivals differ."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

import numpy as np

from outpredict.core.learning import forget_rows
from outpredict.core.points import Points
from outpredict.core.settings import get_comparable_values
from outpredict.core.strategy import Predictor, Strategy

type FitCache = dict[bytes, list[tuple[Any, Predictor]]]
"""Maps a digest of training rows and a generator to the (settings, predictor) of each fit."""

active_fit_cache: ContextVar[FitCache | None] = ContextVar("active_fit_cache", default=None)
"""While a reply is being fitted for a match, the cache of its repetition."""


def fit_shared(strategy: Strategy, train: Points, rng: np.random.Generator) -> Predictor:
    """Fit `strategy` for use inside a reply, or return an equal fit from the same repetition.

    A reply is fitted once for each rival. With this, a model that doesn't depend on the rival is
    fitted only once. The predictor may be shared, so don't call its `update` or `forget_rows`.

    Args:
        strategy: the model to fit. An estimator or an array in it must not change between calls.
        train: its rows. It receives neither `rivals` nor `extra`.
        rng: the generator of which it receives a copy.
    """
    cache, train = active_fit_cache.get(), train.having(rivals=None, extra={})
    fits = [] if cache is None else cache.setdefault(_hash_arguments(train, rng), [])
    settings = [type(strategy), *get_comparable_values(strategy)]
    for fitted_settings, predictor in fits:
        if fitted_settings == settings:
            return predictor
    with preserve_random_state():  # so that later draws don't depend on whether it was cached
        fits.append((settings, forget_rows(strategy.fit(train, deepcopy(rng)))))
    return fits[-1][1]


@contextmanager
def preserve_random_state() -> Iterator[None]:
    """Restore the global generators of NumPy and `random` when the block exits."""
    with ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        stack.callback(random.setstate, random.getstate())
        yield


def _hash_arguments(train: Points, rng: np.random.Generator) -> bytes:
    """Return a digest of the contents of `train`, and of the state of `rng`."""
    features = train.X if train.item_X is None else train.item_X
    arrays = (features, train.y, train.weight, train.unit, train.user, train.item, train.variance)
    metadata = (train.columns, train.classes, train.quantiles, [array is None for array in arrays])
    generator = rng.bit_generator
    digest = hashlib.sha256(repr((metadata, generator.state, generator.seed_seq)).encode())
    for array in arrays:
        digest.update(b"" if array is None else np.ascontiguousarray(array))
    return digest.digest()
