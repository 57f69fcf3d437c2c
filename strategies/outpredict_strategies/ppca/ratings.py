"""Training ratings, grouped by user and by item."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outpredict import Floats, InputError, Ints, Points, afford, compiled
from outpredict_strategies.utils import drop_zero_weights, normalize_weights, reject_multiclass

Array = NDArray[Any]


class RowIndex:
    """Maps user or item codes to consecutive rows of the parameter arrays.

    Each of `codes`, and each code below `min_count`, has its own row. All others share the last.
    """

    def __init__(self, codes: Ints, min_count: int = 0) -> None:
        afford(2.0 * codes.max(), f"An index of codes up to {codes.max():,}")
        counts = np.bincount(codes, minlength=min_count)
        counts[:min_count] = 1
        self.codes = np.flatnonzero(counts)
        self._rows = np.full(self.codes[-1] + 2, len(self.codes), np.uint32)
        self._rows[self.codes] = np.arange(len(self.codes))

    def __len__(self) -> int:
        return len(self.codes) + 1

    def get_rows(self, codes: Ints) -> Array:
        """Return the row of each of `codes`."""
        return self._rows.take(codes, mode="clip")


class GroupedRatings(NamedTuple):
    """Ratings in CSR layout: row r has the entries `starts[r]` to `starts[r + 1]`."""

    starts: Array
    other_rows: Array
    """The item of a user's rating, or the user of an item's."""
    ratings: Array
    root_weights: Array
    """The square root of each rating's weight; empty if the ratings are unweighted."""

    @property
    def counts(self) -> Array:
        return np.diff(self.starts)


class Ratings:
    """The ratings of `train` with mean 0 and variance 1, so that no fit depends on their unit.

    A rating's weight multiplies its noise precision. With `keep_features`, `points` keeps `X`, and
    every item that `item_X` describes gets a row.
    """

    def __init__(self, train: Points, keep_features: bool = False) -> None:
        reject_multiclass(train, "a recommender")
        train = drop_zero_weights(train)
        (user, item, y), weight = validate_ratings(train), normalize_weights(train)
        self.points = train if keep_features else Points(y=y, user=user, item=item)
        self.low, self.high = float(y.min()), float(y.max())
        self.mean = float(np.average(y, weights=weight))
        self.scale = float(y.std()) if self.low < self.high else 1.0
        described_count = 0 if self.points.item_X is None else len(self.points.item_X)
        self.users, self.items = RowIndex(user), RowIndex(item, described_count)
        user, item = self.users.get_rows(user), self.items.get_rows(item)
        y = ((y - self.mean) / self.scale).astype(np.float32)
        roots = y[:0] if weight is None else np.sqrt(weight).astype(np.float32)
        self.by_user = GroupedRatings(*_sort_by_row(user, item, y, roots, len(self.users)))
        self.by_item = GroupedRatings(*_sort_by_row(item, user, y, roots, len(self.items)))

    def __len__(self) -> int:
        return len(self.points)


def validate_codes(points: Points) -> tuple[Ints, Ints]:
    """Return the user and item codes of `points`, after checking that they are valid indices."""
    user, item = points.user, points.item
    if user is None or item is None:
        raise InputError("PPCA needs points that have a `user` and an `item`.")
    if (user | item).min(initial=0) < 0:  # the bitwise OR is negative if either code is
        raise InputError(
            f"the codes of users and items start at 0; got {min(user.min(), item.min())}. "
            "`fit_arrays` takes any ids."
        )
    return user, item


def validate_ratings(points: Points) -> tuple[Ints, Ints, Floats]:
    """Return the users, items and ratings of `points`, after checking that they can be learned."""
    if points.y is None or not len(points):
        raise InputError("PPCA needs at least one rating.")
    if not (is_finite := np.isfinite(points.y)).all():
        raise InputError(
            f"PPCA needs finite ratings, but row {is_finite.argmin()} (from 0) has "
            f"{points.y[is_finite.argmin()]}. Leave out the rows that have none."
        )
    return *validate_codes(points), points.y


@compiled
def _sort_by_row(
    row: Array, other_row: Array, y: Array, root_weight: Array, row_count: int
) -> tuple[Array, Array, Array, Array]:
    """Return the fields of `GroupedRatings` for the ratings `y`, by a counting sort on `row`.

    `row` and `other_row` are each rating's user and item, in either order. Unlike a SciPy sparse
    matrix, this doesn't sum the ratings of a repeated pair.
    """
    # ends[r + 1] starts as row r's first free index, and ends as the start of row r + 1.
    ends = np.zeros(row_count + 2, np.int64)
    for k in range(len(y)):
        ends[row[k] + 2] += 1
    for r in range(row_count + 1):
        ends[r + 1] += ends[r]
    others, ratings, roots = np.empty_like(other_row), np.empty_like(y), np.empty_like(root_weight)
    for k in range(len(y)):
        index = ends[row[k] + 1]
        others[index], ratings[index] = other_row[k], y[k]
        if len(roots):
            roots[index] = root_weight[k]
        ends[row[k] + 1] += 1
    return ends[:-1], others, ratings, roots
