"""MovieLens: single ratings to predict, or movies' mean ratings to shrink.

The second task follows Ignatiadis and Wager (2019). Each seat has the ratings of a few users, and
the truth is a movie's mean rating among the users in no seat.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from outpredict.core.errors import InputError
from outpredict.core.points import Floats, Ints, Points
from outpredict.core.source import Deal, Draw
from outpredict.data.datasets.items import build_item_deal
from outpredict.data.datasets.movielens_releases import COLUMNS, RELEASES, TERMS, Ratings
from outpredict.data.split import Dataset, SplitSource

MIN_TRAINING_RATINGS, MIN_HELD_OUT_RATINGS = 3, 11


class RatingsByUser(NamedTuple):
    """Ratings grouped by user, with each movie's totals: a split reads only the seats' users."""

    user_offsets: Ints
    movie: NDArray[np.int32]
    stars: NDArray[np.float32]
    rating_counts: Ints
    rating_sums: Floats
    features: Floats

    @classmethod
    def from_ratings(cls, ratings: Ratings) -> RatingsByUser:
        user, movie, stars, features = ratings
        if (user[1:] < user[:-1]).any():
            order = np.argsort(user, kind="stable")
            movie, stars = movie[order], stars[order]
        offsets = np.concatenate([[0], np.bincount(user).cumsum()])
        counts = np.bincount(movie, minlength=len(features))
        sums = np.bincount(movie, weights=stars, minlength=len(features))
        return cls(offsets, movie, stars, counts, sums.astype(np.float64), features)

    def compute_moments(self, users: Ints) -> Floats:
        """Return each movie's rating count, sum and sum of squares among `users`, as three rows."""
        sizes = self.user_offsets[users + 1] - self.user_offsets[users]
        rows = np.repeat(self.user_offsets[users] - (sizes.cumsum() - sizes), sizes)
        rows += np.arange(len(rows))
        movie, stars = self.movie.take(rows).astype(np.intp), self.stars.take(rows).astype(float)
        return np.array(
            [np.bincount(movie, w, len(self.rating_counts)) for w in (None, stars, stars**2)]
        )


def build_movie_means_deal(
    data: RatingsByUser, draw: Draw, user_fraction: float, shared: bool
) -> Deal:
    """Give each seat, or all if `shared`, the ratings of `user_fraction` of the users in `data`."""
    # The users that are sampled decide the test set, so one sample is drawn even if none trains.
    user_count, sample_count = len(data.user_offsets) - 1, 1 if shared else max(draw.seats, 1)
    size = round(user_fraction * user_count)
    if sample_count * size >= user_count:
        raise InputError(
            f"{sample_count} seat(s) with {size:,} users each leave none of the {user_count:,} "
            "to give the truth. Lower `users`, or set `training: shared`.",
            ("data", "users"),
        )
    users = (
        draw.rng("stream")
        .permutation(user_count)[: sample_count * size]
        .reshape(sample_count, size)
    )
    count, total, squares = np.stack(
        [data.compute_moments(np.sort(group)) for group in users], axis=1
    )
    held_out = data.rating_counts - count.sum(axis=0)
    has_year = ~np.isnan(data.features[:, 0])
    kept = np.flatnonzero(
        has_year & (count >= MIN_TRAINING_RATINGS).all(axis=0) & (held_out >= MIN_HELD_OUT_RATINGS)
    )
    if not len(kept):
        raise InputError(
            f"no movie has {MIN_TRAINING_RATINGS} ratings in every seat and {MIN_HELD_OUT_RATINGS} "
            "outside them. Change `users`, or choose a larger `release`.",
            ("data", "users"),
        )

    def measure_items(seat: int) -> tuple[Floats, Floats]:
        n = count[seat, kept]
        mean = total[seat, kept] / n
        sd = np.sqrt((squares[seat, kept] - n * mean**2).clip(0) / (n - 1))
        return mean, sd.mean() ** 2 / n

    truth = (data.rating_sums - total.sum(axis=0))[kept] / held_out[kept]
    X = data.features[kept]
    is_sci_fi_horror = (X[:, COLUMNS.index("Sci-Fi")] == 1) & (X[:, COLUMNS.index("Horror")] == 1)
    items = Points(X, truth, item=kept, columns=COLUMNS)
    return build_item_deal(
        items, measure_items, draw, shared=shared, segments={"sci-fi-horror": is_sci_fi_horror}
    )


class MovieLens(SplitSource):
    """Movie ratings from GroupLens, with each movie's year and genres."""

    release: Literal["100k", "1m", "20m", "latest-small"] = "100k"
    task: Literal["ratings", "movie-means"] = Field(
        default="ratings",
        description="Predict single ratings, or each movie's mean among the users in no seat.",
    )
    users: float = Field(
        default=0.1, gt=0, lt=1, description="For `movie-means`: a seat's fraction of the users."
    )

    dealing: ClassVar[frozenset[str]] = SplitSource.dealing | {"users"}

    @model_validator(mode="after")
    def _validate_task_settings(self) -> Self:
        is_means_task = self.task == "movie-means"
        for name in ("test", "train", "order", "stream") if is_means_task else ("users",):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` doesn't apply to `task: {self.task}`; remove it")
        if is_means_task and self.training == "bootstrap":
            raise ValueError("`task: movie-means` needs `training: separate` or `shared`")
        return self

    def load(self) -> Any:
        ratings = RELEASES[self.release].read_ratings()
        if self.task == "movie-means":
            return RatingsByUser.from_ratings(ratings)
        user, movie, stars, features = ratings
        return Dataset(Points(y=stars, user=user, item=movie, item_X=features, columns=COLUMNS))

    def describe(self, data: Dataset | RatingsByUser) -> Sequence[str]:
        stars = data.points.y if isinstance(data, Dataset) else data.stars
        assert stars is not None
        lines = [f"{len(stars):,} ratings from ml-{self.release}.", TERMS]
        if (stars[:1000] % 0.5).any():
            lines.append("These ratings are not in half stars, so they are not the published ones.")
        return lines

    def deal(self, data: Dataset | RatingsByUser, draw: Draw) -> Deal:
        if isinstance(data, Dataset):
            return super().deal(data, draw)
        return build_movie_means_deal(data, draw, self.users, shared=self.training == "shared")
