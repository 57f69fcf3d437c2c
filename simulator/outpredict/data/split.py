"""Split a data set into a test set, a training set for each seat, and unused rows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator

from outpredict.core.errors import InputError
from outpredict.core.limits import afford
from outpredict.core.points import Floats, Ints, Mask, Points
from outpredict.core.source import Deal, Draw, Source
from outpredict.data.dataset import Dataset as Dataset
from outpredict.data.dataset import take_optional
from outpredict.data.groups import GroupIndex, Indices, RowIndex

MIN_PERIODS_TO_PARTITION = 10
"""With fewer periods, whole ones would give the seats unequal data, so they divide the rows."""


class SplitSource(Source):
    """A source whose rows are split into test and training sets. Subclasses implement `load`."""

    test: float = Field(
        default=0.1, gt=0, description="The test size: a fraction if below 1, else a row count."
    )
    train: NonNegativeFloat | list[NonNegativeFloat] | None = Field(
        default=None,
        description="A seat's training size, likewise, or a list by seat; default: all other rows.",
    )
    training: Literal["separate", "shared", "bootstrap"] = Field(
        default="separate",
        description="Whether seats get disjoint rows, the same rows, or bootstrap samples.",
    )
    order: Literal["shuffled", "file"] = Field(
        default="shuffled",
        description="With `file`, seats train on earlier rows and are tested on later ones.",
    )

    dealing: ClassVar[frozenset[str]] = Source.dealing | {"test", "train", "training", "order"}

    @field_validator("test", "train", mode="before")
    @classmethod
    def _reject_float_one(cls, value: Any) -> Any:
        sizes = value if isinstance(value, list) else [value]
        if any(isinstance(size, float) and size == 1 for size in sizes):
            raise ValueError(
                "1.0 is a count, so it means one row and not all of them. For one row write 1; "
                "otherwise give a fraction below 1, or omit the setting. If no player trains, "
                "every row is scored by default"
            )
        return value

    @abstractmethod
    def load(self) -> Dataset:
        """Read all the rows. It is called once per run."""

    def describe(self, data: Dataset) -> Sequence[str]:
        """Return the `notes` of the loaded `data`."""
        return data.notes

    @property
    def divides_rows(self) -> bool:
        """Whether the seats partition all non-test rows, so that fewer seats get more each."""
        return self.train is None and self.training == "separate"

    def labels(self, data: Any) -> Floats | None:
        """Return the target of every row of the loaded `data`."""
        return data.points.y if isinstance(data, Dataset) else None

    def deal(self, data: Dataset, draw: Draw) -> Deal:
        """Split the loaded `data` for one `draw`, by `test`, `train`, `training` and `order`."""
        splitter = Splitter(self, data)
        test_rows, training_rows, unused_rows = splitter.split_rows(draw)
        seats = [splitter.build_training_set(rows) for rows in training_rows]
        deal = data.build_deal(
            test_rows,
            seats * draw.seats if self.training == "shared" else seats,
            data.points.y,
            data.points.take(unused_rows) if draw.spare else None,
        )
        unseen = _find_unseen_segments(deal.stream, seats)
        return replace(deal, segments={**unseen, **deal.segments}) if unseen else deal

    def seat_rows(self, data: Dataset, rows: Ints) -> Points:
        """Return `rows` of `data` as a seat's training set, with their group codes in `unit`."""
        return Splitter(self, data).build_training_set(rows)


class SplitIndices(NamedTuple):
    """The row indices of one split. `training_rows` has one entry if the seats share their rows."""

    test_rows: Ints
    training_rows: list[Indices]
    unused_rows: Indices


class Splitter:
    """Splits `data` by the settings of `source`, keeping each group or period on one side.

    Attributes:
        is_ordered: whether seats train on earlier rows and are tested on later ones.
        groups: the periods if `is_ordered`, and else the groups.
    """

    def __init__(self, source: SplitSource, data: Dataset) -> None:
        self.source, self.data, self.row_count = source, data, len(data.points)
        self.is_ordered = data.times is not None or source.order == "file"
        self.groups = data.stamped if self.is_ordered else data.grouped

    def get_dependence_codes(self, rows: Indices) -> tuple[Ints | None, Ints | None]:
        """Return the groups and the periods of `rows`; `None` for either that the data lacks."""
        times = self.groups.get_codes(rows) if self.is_ordered else None
        return take_optional(self.data.groups, rows), times

    def split_rows(self, draw: Draw) -> SplitIndices:
        """Return the split for `draw`. By default its test rows don't depend on the seat count."""
        select_test = self._select_test_window if self.is_ordered else self._sample_test_groups
        (test, pool), index = select_test(draw), self.groups
        test_rows, rows_by_position = index.get_rows(test).astype(np.int64), None
        # With too few periods to divide among the seats, divide the training periods' rows instead.
        if self.data.times is not None and (
            index.count < MIN_PERIODS_TO_PARTITION or len(pool) < draw.seats
        ):
            rows_by_position = index.get_rows(pool)
            index = RowIndex(len(rows_by_position))
            pool = np.arange(index.count, dtype=np.int32)
        selections: list[Indices] = []
        if draw.seats:
            sizes = self._compute_training_sizes(index.count_rows(pool), draw.seats)
            is_bootstrap = self.source.training == "bootstrap"
            assign = self._bootstrap_groups if is_bootstrap else self._partition_groups
            selections, pool = assign(index, pool, sizes, draw)
        selections = [np.sort(groups) if self.is_ordered else groups for groups in selections]
        get_rows = index.get_rows if rows_by_position is None else rows_by_position.take
        unused_rows = get_rows(pool if draw.spare else pool[:0])
        return SplitIndices(test_rows, list(map(get_rows, selections)), unused_rows)

    def compute_test_size(self, seat_count: int = 1) -> int:
        """Return the planned number of test rows. If no seat trains, the default is all rows."""
        if not seat_count and "test" not in self.source.model_fields_set:
            return self.row_count
        test_size = max(1, _resolve_row_count(self.source.test, self.row_count, "test"))
        if test_size > self.row_count - bool(seat_count):
            raise InputError(
                f"a test set of {test_size:,} of the {self.row_count:,} rows leaves none to train "
                "on; lower `test`.",
                ("data", "test"),
            )
        return test_size

    def find_first_test_group(self, seat_count: int) -> int:
        """Return the earliest period that an ordered split for `seat_count` seats tests on.

        It is the first with all the seats' `train` rows before it or, without `train`, the one in
        the middle of the table. With no seats it is 0.
        """
        available = self.row_count - self.compute_test_size(seat_count)
        if not seat_count:
            return 0
        if self.source.train is None:
            first = max(self.groups.find_nearest_group(min(available, self.row_count // 2)), 1)
        else:
            required = self._count_training_rows(
                self._compute_training_sizes(available, seat_count)
            )
            first = self.groups.find_nearest_group(required)
            first += int(self.groups.get_row_offset(first) < required)
        return min(first, self.groups.count - 1)

    def shrink_source(self, row_count: int, seat_count: int) -> SplitSource:
        """Return the source with `test` and `train` as row counts for `seat_count` seats.

        They are scaled down in proportion if together they exceed `row_count` rows.
        """
        test_size, train = self.compute_test_size(), self.source.train
        sizes = self._compute_training_sizes(self.row_count - test_size, seat_count)
        required = min(self.row_count, test_size + self._count_training_rows(sizes))
        factor = min(1.0, row_count / required)
        test_size, *sizes = (max(int(size * factor), min(size, 1)) for size in (test_size, *sizes))
        update = {
            "test": test_size,
            "train": sizes if isinstance(train, list) else train and sizes[0],
        }
        return self.source.model_copy(update=update)

    def build_training_set(self, rows: Indices) -> Points:
        """Return the points at the indices `rows`, as a training set.

        If rows are dependent, `Points.unit` is their period or group, which no fold then divides.
        """
        points, grouped = self.data.points.take(rows), self.data.grouped
        times = self.groups.get_codes(rows)
        # Of few periods a seat may have only one, which can't be divided into folds.
        is_foldable = self.groups.count >= MIN_PERIODS_TO_PARTITION or (times != times[:1]).any()
        if self.is_ordered and is_foldable:
            return points.having(unit=times)
        if self.data.groups is not None or self.source.training == "bootstrap":
            return points.having(unit=grouped.random_ranks[grouped.get_codes(rows)])
        return points

    def _sample_test_groups(self, draw: Draw) -> tuple[Indices, Indices]:
        """Return random test groups, and all the other groups."""
        index, test_size = self.groups, self.compute_test_size(draw.seats)
        order = np.arange(index.count, dtype=np.int32)
        if self.data.streamable is not None:
            allowed = np.unique(index.get_codes(self.data.streamable))
            allowed = draw.rng("stream").permutation(allowed)
            test = allowed[: index.count_groups_for_rows(allowed, test_size, exact=False)]
            return test, np.delete(order, test)
        index.shuffle_groups(order, test_size, draw.entropy("stream"))
        count = index.count_groups_for_rows(order, test_size, exact=self.source.test >= 1)
        count = min(count, index.count - bool(draw.seats))
        return order[:count], order[count:]

    def _select_test_window(self, draw: Draw) -> tuple[Indices, Indices]:
        """Return consecutive test periods, and all the periods before them.

        Repetition 0 of `draw` tests on the last periods, and later ones shift the window back.
        """
        index, test_size = self.groups, self.compute_test_size(draw.seats)
        first = self.find_first_test_group(draw.seats)
        max_shift = max(self.row_count - test_size - index.get_row_offset(first), 0)
        fraction = 0.0 if draw.fixed_stream else _compute_van_der_corput(draw.repetition)
        stop = max(
            index.find_nearest_group(self.row_count - round(max_shift * fraction)), first + 1
        )
        start = index.find_nearest_group(max(index.get_row_offset(stop) - test_size, 0))
        start = min(max(start, first), stop - 1)
        return np.arange(start, stop), np.arange(start, dtype=np.int32)

    def _partition_groups(
        self, index: RowIndex, pool: Indices, sizes: list[int], draw: Draw
    ) -> tuple[list[Indices], Indices]:
        """Return disjoint groups of `pool` with about `sizes` rows, and the groups left over."""
        required, older = self._count_training_rows(sizes), pool[:0]
        shuffled_count = len(pool) if draw.spare else required
        if self.is_ordered:  # the seats divide the most recent rows at random
            older, pool = np.split(pool, [_find_recent_start(index, len(pool), required)])
            shuffled_count = required - sizes[-1]
        index.shuffle_groups(pool, shuffled_count, draw.entropy("seats"))
        selections, sizes = [], sizes[:1] if self.source.training == "shared" else sizes
        for seat, size in enumerate(sizes):
            later_seat_count = sum(map(bool, sizes[seat + 1 :]))  # each needs a group too
            if size and len(pool) <= later_seat_count:
                raise InputError(
                    f"there are too few groups or periods to give each of {len(sizes)} seats its "
                    "own. Set `training: shared`, or lower `test`.",
                    ("data", "training"),
                )
            if self.source.train is None and isinstance(index, GroupIndex):
                # Whole groups can leave this seat more or fewer rows than planned.
                size = max(index.count_rows(pool) // (later_seat_count + 1), 1)
            count = index.count_groups_for_rows(pool, size, self._is_exact_size(seat))
            count = min(count, len(pool) - later_seat_count)
            selections.append(pool[:count])
            pool = pool[count:]
        return selections, np.concatenate([older, pool]) if len(older) else pool

    def _bootstrap_groups(
        self, index: RowIndex, pool: Indices, sizes: list[int], draw: Draw
    ) -> tuple[list[Indices], Indices]:
        """Return bootstrap samples of `pool` with about `sizes` rows, and the undrawn groups."""
        width = len(self.data.points.columns) + 1
        afford(sum(sizes) * width, "The training sets", ("data", "train"))
        start = _find_recent_start(index, len(pool), max(sizes)) if self.is_ordered else 0
        selections = []
        for seat, size in enumerate(sizes):
            sample = draw.rng("seats", seat).choice(pool[start:], size)
            count = index.count_groups_for_rows(sample, size, self._is_exact_size(seat))
            selections.append(sample[:count])
        if not draw.spare:
            return selections, pool[:0]
        undrawn = np.setdiff1d(pool, np.concatenate(selections))
        return selections, draw.rng("spare").permutation(undrawn)

    def _is_exact_size(self, seat: int) -> bool:
        """Return whether the training size of `seat` is a count, which is to be met exactly."""
        train = self.source.train
        return (train[seat] if isinstance(train, list) else train or 0) >= 1

    def _compute_training_sizes(self, available: int, seat_count: int) -> list[int]:
        """Return each seat's planned row count, given `available` rows outside the test set."""
        source, row_count = self.source, self.row_count
        if source.train is None:
            divisor = seat_count if source.training == "separate" else 1
            sizes = [max(1, available // divisor)] * seat_count
        else:
            sizes = resolve_training_sizes(source.train, seat_count, source.training, row_count)
        planned = max(available, row_count - self.compute_test_size())
        may_repeat = source.training == "bootstrap" and not self.is_ordered
        if (required := self._count_training_rows(sizes)) > planned and not may_repeat:
            raise InputError(
                f"{seat_count} seat(s) need {required:,} rows, but only {planned:,} of "
                f"{row_count:,} are outside the test set. Lower `train` or `test`, or set "
                "`training: shared`.",
                ("data", "train"),
            )
        return sizes

    def _count_training_rows(self, sizes: list[int]) -> int:
        """Return how many distinct rows the seats need for training sets of `sizes`."""
        return sum(sizes) if self.source.training == "separate" else max(sizes)


def resolve_training_sizes(
    train: float | Sequence[float], seat_count: int, training: str, row_count: int = 0
) -> list[int]:
    """Return each seat's row count from the settings `train` and `training`.

    `train` is one size or one per seat. A size below 1 is a fraction of `row_count`.
    """
    values = train if isinstance(train, Sequence) else [train] * seat_count
    sizes = [_resolve_row_count(value, row_count, "train") for value in values]
    if len(sizes) != seat_count:
        message = f"`train` lists {len(sizes)} sizes, but this game has {seat_count} seat(s)."
        raise InputError(message, ("data", "train"))
    if training == "shared" and len(set(sizes)) > 1:
        message = f"`training: shared` requires one `train` size; got {sizes}."
        raise InputError(message, ("data", "train"))
    return sizes


def _resolve_row_count(size: float, row_count: int, key: str) -> int:
    """Return `size`, the setting `key`, as a count.

    Below 1 it is a fraction of `row_count`, rounded down, but to 0 only if it is 0.
    """
    if size < 1:
        return max(int(size * row_count + 1e-6), 1 if size else 0)  # 0.29 × 100 is 28.999...
    if size % 1:
        message = f"`{key}` is {size}, which is neither a fraction below 1 nor a whole number."
        raise InputError(message, ("data", key))
    return int(size)


def _find_recent_start(index: RowIndex, stop: int, row_count: int) -> int:
    """Return the largest `start` whose groups up to `stop` have `row_count` rows, or else 0."""
    max_offset = max(index.get_row_offset(stop) - row_count, 0)
    start = index.find_nearest_group(max_offset)
    return start - int(index.get_row_offset(start) > max_offset)


def _compute_van_der_corput(index: int) -> float:
    """Return term `index` of 0, 1, ½, ¼, ¾, ..., of which every prefix is evenly spread."""
    if index < 2:
        return float(index)
    bits = f"{index - 1:b}"
    return int(bits[::-1], 2) / (1 << len(bits))


def _find_unseen_segments(test_points: Points, seats: Sequence[Points]) -> dict[str, Mask]:
    """Return masks of the `test_points` whose user, or item, is absent from one of `seats`."""
    segments = {}
    for role in ("user", "item"):
        if seats and (codes := getattr(test_points, role)) is not None:
            counts = (np.bincount(getattr(seat, role), minlength=codes.max() + 1) for seat in seats)
            segments[f"unseen-{role}"] = ~np.all([count[codes] > 0 for count in counts], axis=0)
    return segments
