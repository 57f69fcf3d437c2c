"""The source `table`: a user's own file or DataFrame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from outpredict.core.errors import InputError
from outpredict.core.source import Deal, Draw, Sampling
from outpredict.core.text import format_count, format_count_range
from outpredict.data import sampling
from outpredict.data.dataset import Dataset
from outpredict.data.split import SplitIndices, SplitSource, Splitter
from outpredict.tables.settings import TableSettings
lazy from outpredict.data.table_loader import TableLoader

_SINGLE_REPETITION_CLUSTER_COUNT = 100
"""More clusters give narrower intervals, and cost little if one repetition is played."""
_ROLLING_WINDOW_OVERLAP = 0.25
"""All windows train on the same early rows, whose sampling error no time block shows. This
variance inflation was calibrated by simulating short, strongly autocorrelated series."""


class Table(TableSettings, SplitSource):
    """Your own table: a CSV, TSV, Parquet or xlsx file, or a DataFrame."""

    order: Literal["shuffled", "file"] | None = Field(  # type: ignore[assignment]
        default=None,
        description="`file` trains on earlier rows; default: the order of `time`, else shuffled.",
    )
    intervals: Literal["new-data", "this-table"] = Field(
        default="new-data",
        description="Whether confidence intervals refer to new rows like these, or to these alone.",
    )

    dealing: ClassVar[frozenset[str]] = SplitSource.dealing - {"order"} | {"intervals"}

    @model_validator(mode="after")
    def _validate_truth_settings(self) -> Self:
        for key in ("test", "train") if self.truth is not None else ():
            if getattr(self, key) != SplitSource.model_fields[key].default:
                raise ValueError(f"with `truth` every item is a test point, so remove `{key}`")
        if self.truth is not None and self.training == "bootstrap":
            raise ValueError("with `truth` all seats share the rows, so remove `training`")
        return self

    def load(self) -> Dataset:
        return TableLoader(self, is_shuffled=self.order == "shuffled").load_dataset()

    def deal(self, data: Dataset, draw: Draw) -> Deal:
        """Return one train/test split of `data`, with the method for its standard errors.

        A fixed test set is divided into clusters. Random test sets use the variance between
        repetitions, corrected for their overlap. Rolling windows use blocks of time.
        """
        deal = super().deal(data, draw) if self.truth is None else self._build_item_deal(data, draw)
        row_count = len(data.points)
        is_fixed = self.truth is not None or draw.fixed_stream or len(deal.rows) == row_count
        if self.intervals == "this-table":
            is_deterministic = is_fixed and not draw.seats
            return replace(deal, sampling=Sampling(repetitions=1)) if is_deterministic else deal
        splitter = Splitter(self, data)
        groups, times = splitter.get_dependence_codes(data.places(deal.rows))
        if is_fixed:
            times = None if self.truth is not None and data.times is None else times
            count = sampling.CLUSTER_COUNT if draw.seats else _SINGLE_REPETITION_CLUSTER_COUNT
            return sampling.cluster_fixed_test_set(deal, groups, times, count)
        if times is None:
            # A test set has at least one whole group, however small `test` is.
            test_size = max(splitter.compute_test_size(draw.seats), row_count // data.grouped.count)
            resampled = sampling.build_resampled_sampling(test_size, row_count, data.effective_size)
            return replace(deal, sampling=resampled)
        # The test window rolls over time blocks that are the same in every repetition.
        skipped = data.stamped.get_row_offset(splitter.find_first_test_group(draw.seats))
        offsets, span = data.stamped.get_row_offset(times) - skipped, row_count - skipped
        samples = sampling.index_clusters(
            None if groups is None else data.grouped.random_ranks[groups] % sampling.CLUSTER_COUNT,
            offsets * sampling.CLUSTER_COUNT // span,
            deal.segments,
            min(data.effective_size, span),
        )
        overlap = _ROLLING_WINDOW_OVERLAP if draw.seats else 0.0
        repetitions = sampling.MIN_REPETITIONS
        return sampling.attach_samples(deal, samples, overlap=overlap, repetitions=repetitions)

    def describe_deals(self, data: Dataset, draws: Sequence[Draw]) -> Sequence[str]:
        """Return lines on the sizes of the test and training sets, for each of `draws`."""
        if self.truth is not None:
            return ()
        splitter, row_count = Splitter(self, data), len(data.points)
        # In time order, the first two repetitions have the largest and smallest training sets.
        repetitions = range(2 if splitter.is_ordered else 1)
        splits = [
            [splitter.split_rows(replace(d, repetition=r)) for r in repetitions] for d in draws
        ]
        test_size = len(splits[0][0].test_rows)
        if test_size == row_count:
            return [f"split: no player trains, so all {row_count:,} rows are scored"]
        sampled = "drawn at random" if data.groups is None else "whole groups, drawn at random"
        method = "later than the training rows" if splitter.is_ordered else sampled
        training = "; ".join(map(self._describe_training_sets, draws, splits, strict=True))
        lines = [f"split: {format_count(test_size, 'test row')} ({method}); {training}"]
        if draws[0].fixed_stream:
            others = f"the other {row_count - test_size:,} rows"
            lines.append(f"never tested on: {others}, because of `stream: fixed`")
        elif splitter.is_ordered and (first := splitter.find_first_test_group(draws[0].seats)):
            earliest = f"the earliest {splitter.groups.get_row_offset(first):,} of {row_count:,}"
            lines.append(f"never tested on: {earliest} rows, which are only trained on")
        return lines

    def _describe_training_sets(self, draw: Draw, splits: Sequence[SplitIndices]) -> str:
        """Return the clause on the training sizes in `splits`, the repetitions of `draw`."""
        if not draw.seats:
            return "no player trains"
        sizes = [list(map(len, split.training_rows)) for split in splits]
        if isinstance(self.train, list) and len(set(self.train)) > 1:
            return f"the seats train on {' and '.join(f'{size:,}' for size in sizes[0])} rows"
        rows = format_count_range(np.ravel(sizes).tolist(), "row")
        if draw.seats == 1:
            return f"a firm that trains alone has {rows}"
        if self.training == "shared":
            return f"{draw.seats:,} firms train on the same {rows}"
        return f"each of {draw.seats:,} firms trains on {rows}"

    def _build_item_deal(self, data: Dataset, draw: Draw) -> Deal:
        """Give every seat all the measurements, and test once on each item with a known truth."""
        if draw.spare:
            raise InputError(
                "with `truth` every row is a training row, so none is left for `feedback: "
                "random-point`. Choose another `feedback`.",
                ("game", "feedback"),
            )
        assert data.mean is not None
        rows = np.flatnonzero(~np.isnan(data.mean))
        rows = rows if self.order == "file" else draw.rng("stream").permutation(rows)
        return data.build_deal(rows, [data.points] * draw.seats, data.mean)
