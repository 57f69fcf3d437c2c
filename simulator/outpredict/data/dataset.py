"""The loaded rows of one table."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from outpredict.core.points import Floats, Ints, Mask, Points
from outpredict.core.source import Deal
from outpredict.data.groups import GroupIndex, RowIndex


@dataclass(frozen=True)
class Dataset:
    """Labelled rows, ready to be split: what a `SplitSource` loads.

    Attributes:
        points: all the rows, with their labels and any weights.
        segments: masks of named subsets of the rows, whose results are also logged separately.
        mean: the labels without their noise, if the source knows them.
        notes: lines that tell the user how the data was read.
        encode: converts a DataFrame of new rows to points with the same columns and codes.
        rows: each point's row in the source, ascending, if some rows were dropped.
        streamable: the indices of the points that a random test set may contain; default: all.
        groups: each point's group, numbered from 0. No split separates a group.
        times: each point's period, as its rank from 0 among the distinct periods.
        reserve: each point's reserve price in an auction, which no strategy sees.
    """

    points: Points
    segments: Mapping[str, Mask] = field(default_factory=dict)
    mean: Floats | None = None
    notes: Sequence[str] = ()
    encode: Callable[[Any], Points] | None = None
    rows: Ints | None = None
    streamable: Ints | None = None
    groups: Ints | None = None
    times: Ints | None = None
    reserve: Floats | None = None

    @cached_property
    def grouped(self) -> RowIndex:
        """The groups of a shuffled split: `groups`, or else single rows."""
        return RowIndex(len(self.points)) if self.groups is None else GroupIndex(self.groups)

    @cached_property
    def stamped(self) -> RowIndex:
        """The groups of an ordered split: `times`, or else contiguous `groups`, or else rows."""
        if self.times is not None:
            return GroupIndex(self.times)
        if self.groups is not None:
            runs = np.r_[0, np.cumsum(np.diff(self.groups) != 0)]
            if runs[-1] == self.groups.max():
                return GroupIndex(runs)
        return RowIndex(len(self.points))

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective number of independent rows or groups, given the weights."""
        return self.grouped.compute_effective_size(self.points.weight)

    @property
    def unencoded_columns(self) -> list[str]:
        """The columns of `points.table` that `points.X` doesn't encode, such as free text."""
        return getattr(self.encode, "unencoded_columns", [])

    def drop_columns(self, names: Collection[str]) -> Self:
        """Return the data set without the unencoded columns and rivals' columns `names`."""
        extra = {name: values for name, values in self.points.extra.items() if name not in names}
        points, encoder = self.points.having(extra=extra), cast(Any, self.encode)
        if unencoded := set(names) & set(self.unencoded_columns):
            points = points.having(_table=points._table.drop_columns(unencoded))
            encoder = encoder.drop_columns(unencoded)
        return replace(self, points=points, encode=encoder)

    def places(self, source_rows: Ints) -> Ints:
        """Convert `source_rows`, which also count the dropped rows, to indices into `points`."""
        return source_rows if self.rows is None else np.searchsorted(self.rows, source_rows)

    def source_rows(self, points: Ints) -> Ints:
        """Convert the indices `points` to rows of the source."""
        return points if self.rows is None else self.rows[points]

    def take(self, points: Ints) -> Self:
        """Return the data set restricted to the ascending indices `points`."""
        return replace(
            self,
            points=self.points.take(points),
            segments={name: mask[points] for name, mask in self.segments.items()},
            mean=take_optional(self.mean, points),
            rows=self.source_rows(points),
            streamable=(
                None
                if self.streamable is None
                else np.flatnonzero(np.isin(points, self.streamable))
            ),
            groups=_take_codes(self.groups, points),
            times=_take_codes(self.times, points),
            reserve=take_optional(self.reserve, points),
        )

    def build_deal(
        self, test_rows: Ints, seats: Sequence[Points], labels: Any, spare: Points | None = None
    ) -> Deal:
        """Return a train/test split of this data set.

        Args:
            test_rows: the indices into `points` of the test set.
            seats: each competitor's training set.
            labels: the value that each of all the `points` is scored against.
            spare: labelled points in no training or test set, for `feedback: random-point`.
        """
        return Deal(
            seats=seats,
            stream=self.points.labelled(None).take(test_rows),
            truth=labels[test_rows],
            rows=self.source_rows(test_rows),
            spare=spare,
            segments={name: mask[test_rows] for name, mask in self.segments.items()},
            mean=take_optional(self.mean, test_rows),
            weight=take_optional(self.points.weight, test_rows),
            reserve=take_optional(self.reserve, test_rows),
        )


def take_optional(values: Any, rows: Any) -> Any:
    """Return `values[rows]`, or `None` if `values` is `None`."""
    return None if values is None else values[rows]


def _take_codes(codes: Ints | None, rows: Ints) -> Ints | None:
    """Return `codes[rows]`, numbered from 0 without gaps, or `None` if `codes` is `None`."""
    return None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
