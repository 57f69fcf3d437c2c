"""Choose how standard errors are estimated: from repetitions, clusters of groups or time blocks."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.source import Deal, Sampling, format_sample_name
from outpredict.data.groups import GroupIndex

CLUSTER_COUNT = 20
"""The default number of clusters of groups, and the number of time blocks, in a test set."""
MIN_REPETITIONS, MAX_REPETITIONS = 20, Sampling.repetitions

_MAX_INTERVAL_INFLATION = 1.15
"""The default repetitions give intervals at most this much wider than infinitely many would."""

type ClusterSamples = tuple[Sampling, dict[str, Ints]]
"""The values of `Deal.sampling` and `Deal.samples`."""


def build_resampled_sampling(test_size: int, row_count: int, effective_size: float) -> Sampling:
    """Return the sampling of random splits that test on `test_size` of `row_count` rows.

    It has the variance correction of Nadeau and Bengio (2003), and the fewest repetitions that
    keep intervals within `_MAX_INTERVAL_INFLATION` of their limit.
    """
    overlap = test_size / (row_count - test_size)
    # 1 + 3 / (R - 1) approximates t / z at the level at which the best of ten players is tested.
    sufficient = (
        count
        for count in range(MIN_REPETITIONS, MAX_REPETITIONS, 10)
        if (1 + 3 / (count - 1)) * math.sqrt(1 + 1 / (overlap * count)) <= _MAX_INTERVAL_INFLATION
    )
    return Sampling(overlap, units=effective_size, repetitions=next(sufficient, MAX_REPETITIONS))


def build_cluster_samples(
    row_count: int,
    groups: Ints | None,
    times: Ints | None,
    segments: Mapping[str, Mask],
    cluster_count: int = CLUSTER_COUNT,
    weights: Floats | None = None,
) -> ClusterSamples:
    """Divide a fixed test set into clusters of groups and into time blocks.

    Args:
        row_count: the size of the test set.
        groups: each row's group, by any codes. Without `groups` or `times`, rows are independent.
        times: each row's period, by any codes that increase with time.
        segments: masks of subsets, which are divided too.
        cluster_count: the number of clusters into which groups are pooled.
        weights: each row's weight, for the effective sample size.
    """
    index = _build_group_index(np.arange(row_count) if groups is None else groups)
    clusters = blocks = None
    if groups is not None or times is None:
        clusters = index.random_ranks[index.codes] % cluster_count
    if times is not None:
        periods = _build_group_index(times)
        blocks = periods.get_row_offset(periods.codes) * CLUSTER_COUNT // row_count
    effective_size = index.compute_effective_size(weights)
    return index_clusters(clusters, blocks, segments, effective_size, cluster_count)


def _build_group_index(codes: Ints) -> GroupIndex:
    """Return the index of `codes`, which need not be consecutive."""
    return GroupIndex(np.unique(codes, return_inverse=True)[1])


def index_clusters(
    clusters: Ints | None,
    blocks: Ints | None,
    segments: Mapping[str, Mask],
    effective_size: float,
    cluster_count: int = CLUSTER_COUNT,
) -> ClusterSamples:
    """Return the rows of each cluster and time block, overall and within each of `segments`.

    `clusters` has each row's cluster, below `cluster_count`; `blocks` has its time block, below
    `CLUSTER_COUNT`. Either may be `None`.
    """
    cluster_names = () if clusters is None else tuple(f"_{i}" for i in range(cluster_count))
    block_names = () if blocks is None else tuple(f"_t{i}" for i in range(CLUSTER_COUNT))
    samples: dict[str, Ints] = {}
    for names, codes in ((cluster_names, clusters), (block_names, blocks)):
        if codes is None:
            continue
        for segment, mask in [(None, None), *segments.items()]:
            rows = np.arange(len(codes)) if mask is None else np.flatnonzero(mask)
            # Within a segment, clusters are merged down to the default count.
            row_codes = codes if mask is None else codes[rows] % CLUSTER_COUNT
            rows = rows[np.argsort(row_codes.astype(np.int16), kind="stable")]
            parts = zip(names, np.split(rows, np.bincount(row_codes).cumsum()), strict=False)
            samples |= {format_sample_name(name, segment): p for name, p in parts if len(p)}
    return Sampling(groups=cluster_names, stretches=block_names, units=effective_size), samples


def attach_samples(deal: Deal, cluster_samples: ClusterSamples, **changes: object) -> Deal:
    """Return the split `deal` with `cluster_samples`, and with `changes` to its `Sampling`.

    Unless `changes` sets `repetitions`, it is 1 if nothing is trained, since all would be equal.
    """
    sampling, samples = cluster_samples
    changes.setdefault("repetitions", MIN_REPETITIONS if deal.seats else 1)
    return replace(deal, samples=samples, sampling=replace(sampling, **changes))  # type: ignore[arg-type]


def cluster_fixed_test_set(
    deal: Deal,
    groups: Ints | None = None,
    times: Ints | None = None,
    cluster_count: int = CLUSTER_COUNT,
    **changes: object,
) -> Deal:
    """Return the split `deal`, whose test set never changes, with that set divided into clusters.

    See `build_cluster_samples` and `attach_samples` for the arguments.
    """
    if groups is None and times is None:  # a row keeps its cluster in whatever order it is tested
        groups = deal.rows
    samples = build_cluster_samples(
        len(deal.rows), groups, times, deal.segments, cluster_count, deal.weight
    )
    return attach_samples(deal, samples, **changes)
