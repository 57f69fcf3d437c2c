"""Split a source into data for a parameter search and held-out data to confirm its result.

A `Deal` is one train/test split, and a `Draw` holds the random seed and seat count for making one.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Ints
from outpredict.core.source import Deal, Draw, Sampling, Source
from outpredict.data.dataset import Dataset, take_optional
from outpredict.data.sampling import (
    CLUSTER_COUNT,
    attach_samples,
    cluster_fixed_test_set,
    index_clusters,
)
from outpredict.data.split import SplitSource, Splitter

_MIN_ROWS = 20


class LoadedSource(Source):
    """Splits the already loaded `data` as `source` does, but without segments or clusters."""

    source: Source = Field(exclude=True)
    data: Any = Field(exclude=True)

    @property
    def divides_rows(self) -> bool:
        return self.source.divides_rows

    @property
    def train(self) -> Any:
        return getattr(self.source, "train", None)

    def labels(self, data: None) -> Floats | None:
        return self.source.labels(self.data)

    def deal(self, data: None, draw: Draw) -> Deal:
        deal = self.source.deal(self.data, draw)
        sampling = Sampling(repetitions=deal.sampling.repetitions)
        return replace(deal, segments={}, samples={}, sampling=sampling)


class _LatestRowsSource(LoadedSource):
    """Tests on the held-out last rows of an ordered table."""

    def deal(self, data: None, draw: Draw) -> Deal:
        deal = super().deal(data, draw)
        assert isinstance(self.source, SplitSource)
        splitter, repetitions = Splitter(self.source, self.data), deal.sampling.repetitions
        groups, times = splitter.get_dependence_codes(self.data.places(deal.rows))
        return cluster_fixed_test_set(deal, groups, times, refits=True, repetitions=repetitions)


class _RowSubsetSource(LoadedSource):
    """Tests only on the source rows that have a cluster in `cluster_by_row`; the others have −1."""

    cluster_by_row: Any = Field(exclude=True)

    def deal(self, data: None, draw: Draw) -> Deal:
        deal = super().deal(data, draw)
        clusters = self.cluster_by_row.take(deal.rows, mode="clip")  # the last entry is −1
        kept = np.flatnonzero(clusters >= 0)
        names = ("truth", "rows", "mean", "weight", "reserve")
        arrays = {name: take_optional(getattr(deal, name), kept) for name in names}
        deal = replace(deal, stream=deal.stream.take(kept), **arrays)
        samples = index_clusters(clusters[kept], None, {}, int((self.cluster_by_row >= 0).sum()))
        return attach_samples(deal, samples, refits=True, repetitions=deal.sampling.repetitions)


class HoldoutSplit(NamedTuple):
    """The two sources, and the `held_out` row count; `None` if a generator draws new rows."""

    search: LoadedSource
    confirmation: LoadedSource
    held_out: int | None


def split_holdout(source: Source, data: Any, draw: Draw, holdout_fraction: float) -> HoldoutSplit:
    """Hold out `holdout_fraction` of the loaded `data`: whole groups, or the latest periods."""
    if data is None:
        search = LoadedSource(source=source, data=None, stream=source.stream)
        return HoldoutSplit(search, LoadedSource(source=source, data=None), None)
    has_truth = getattr(source, "truth", None) is not None  # such a table tests on all its items
    if isinstance(source, SplitSource) and isinstance(data, Dataset) and not has_truth:
        return _split_rows(source, data, draw, holdout_fraction)
    return _split_items(source, data, draw, holdout_fraction)


def _split_rows(source: SplitSource, data: Dataset, draw: Draw, fraction: float) -> HoldoutSplit:
    """Hold out `fraction` of the rows, on which the search neither trains nor tests."""
    splitter = Splitter(source, data)
    row_count, index = splitter.row_count, splitter.groups
    rng = draw.rng("holdout")
    order = np.arange(index.count) if splitter.is_ordered else rng.permutation(index.count)
    cut = index.count_groups_for_rows(order, row_count - round(fraction * row_count), exact=False)
    kept, held_out = index.get_rows(order[:cut]), index.get_rows(order[cut:])
    _check_sizes(kept, held_out, fraction)
    shrunk = splitter.shrink_source(len(kept), draw.seats)
    search = LoadedSource(source=shrunk, data=data.take(np.sort(kept)), stream=source.stream)
    if splitter.is_ordered:
        latest = shrunk.model_copy(update={"test": len(held_out)})
        confirmation: LoadedSource = _LatestRowsSource(source=latest, data=data, stream="fixed")
    else:
        if data.streamable is not None:
            held_out = np.intersect1d(held_out, data.streamable)
            _check_sizes(np.intersect1d(kept, data.streamable), held_out, fraction)
        clusters = np.argsort(order)[index.get_codes(held_out)] % CLUSTER_COUNT
        lookup = _build_cluster_lookup(data.source_rows(held_out), clusters)
        restricted = replace(data, streamable=held_out)
        confirmation = _RowSubsetSource(source=source, data=restricted, cluster_by_row=lookup)
    return HoldoutSplit(search, confirmation, len(held_out))


def _split_items(source: Source, data: Any, draw: Draw, fraction: float) -> HoldoutSplit:
    """Hold out `fraction` of the items of a source whose every item is both measured and tested.

    The search trains on the noisy measurements of all items, but never scores the held-out ones.
    """
    items = draw.rng("holdout").permutation(np.unique(source.deal(data, draw).rows))
    kept, held_out = np.split(items, [len(items) - round(fraction * len(items))])
    _check_sizes(kept, held_out, fraction)
    lookup = _build_cluster_lookup(kept, clusters=0)
    search = _RowSubsetSource(source=source, data=data, cluster_by_row=lookup, stream=source.stream)
    lookup = _build_cluster_lookup(held_out, np.arange(len(held_out)) % CLUSTER_COUNT)
    confirmation = _RowSubsetSource(source=source, data=data, cluster_by_row=lookup)
    return HoldoutSplit(search, confirmation, len(held_out))


def _check_sizes(kept: Ints, held_out: Ints, fraction: float) -> None:
    """Raise if holding out `fraction` leaves fewer than `_MIN_ROWS` rows `kept` or `held_out`."""
    if min(len(kept), len(held_out)) < _MIN_ROWS:
        raise InputError(
            f"holding out {fraction:.0%} of {len(kept) + len(held_out):,} rows leaves "
            f"{len(kept):,} to search on and {len(held_out):,} to confirm on, and each needs "
            f"{_MIN_ROWS}. Change `holdout`, or add rows."
        )


def _build_cluster_lookup(rows: Ints, clusters: Ints | int) -> Ints:
    """Return an array with `clusters` at the indices `rows`, and −1 at all others.

    It extends one index past the last of `rows`, so that `take(..., mode="clip")` also gives −1
    for any later row of the source, whose length is not known here.
    """
    lookup = np.full(rows.max() + 2, -1)
    lookup[rows] = clusters
    return lookup
