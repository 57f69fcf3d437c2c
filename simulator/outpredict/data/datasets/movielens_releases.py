"""Read the MovieLens releases, whose file formats differ, into the same arrays."""

import csv
import io
import re
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy import pyarrow.compute as compute
lazy import pyarrow.csv as arrow_csv

from outpredict.core.points import Floats
from outpredict.data.datasets.downloads import Download

TERMS = (
    "MovieLens, by GroupLens (Harper and Konstan 2015), is for research only: credit it when you "
    "publish, and ask GroupLens before any commercial use. The release's README has the terms."
)
GENRES = (
    *("Action", "Adventure", "Animation", "Children", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller"),
    *("War", "Western"),
)
COLUMNS = ("year", *GENRES)


class Ratings(NamedTuple):
    """A release, in the order of its files. Users and movies are codes from 0."""

    user: NDArray[np.int32]
    movie: NDArray[np.int32]
    stars: NDArray[np.float32]
    features: Floats
    """`COLUMNS` for each movie; the year is NaN where the title has none."""


class Release(NamedTuple):
    """The archive and the file format of one release.

    Attributes:
        name: the name of the archive, and of the directory in it.
        checksum: the archive's hash, if it is fixed.
        ratings_file: the file of user, movie and stars.
        movies_file: the file of movie, title and genres.
        separator: the delimiter in `ratings_file`.
        movie_separator: the delimiter in `movies_file`.
    """

    name: str
    checksum: str | None
    ratings_file: str = "ratings.csv"
    movies_file: str = "movies.csv"
    separator: str = ","
    movie_separator: str = ","

    @property
    def download(self) -> Download:
        url = f"https://files.grouplens.org/datasets/movielens/{self.name}.zip"
        return Download(url, self.checksum, TERMS)

    def read_ratings(self) -> Ratings:
        """Read the release, which is first downloaded if it is absent."""
        with self.download.open(f"{self.name}/{self.movies_file}") as file:
            movies = self._split_movie_rows(file.read())
            ids = np.array([row[0] for row in movies], np.int32)
            features = np.array([_encode_movie(row) for row in movies])
        with self.download.open(f"{self.name}/{self.ratings_file}") as file:
            return Ratings(*self._parse_ratings(file, ids), features)

    def _split_movie_rows(self, content: bytes) -> list[list[str]]:
        """Return the cells of each movie. Only the CSV format has a header, quotes and UTF-8."""
        if self.movie_separator == ",":
            return list(filter(None, csv.reader(io.StringIO(content.decode()))))[1:]
        return [line.decode("latin-1").split(self.movie_separator) for line in content.splitlines()]

    def _parse_ratings(
        self, file: IO[bytes], movies: NDArray[np.int32]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
        """Return the user codes, the indices into the IDs `movies`, and the stars in `file`."""
        # Arrow accepts only a single-character delimiter, so "::" yields empty columns.
        names = [f"f{column * len(self.separator)}" for column in range(3)]
        types = dict(zip(names, (pa.int32(), pa.int32(), pa.float32()), strict=True))
        header = self.ratings_file.endswith(".csv")
        user, movie, stars = arrow_csv.read_csv(
            file,
            arrow_csv.ReadOptions(autogenerate_column_names=True, skip_rows=int(header)),
            arrow_csv.ParseOptions(delimiter=self.separator[0]),
            arrow_csv.ConvertOptions(column_types=types, include_columns=names, null_values=[]),
        ).columns
        user = compute.index_in(user, compute.unique(user).sort())
        movie = compute.index_in(movie, pa.array(movies))
        if movie.null_count:
            raise ValueError(f"it rates movies that {self.name}/{self.movies_file} doesn't list")
        return user.to_numpy(), movie.to_numpy(), stars.to_numpy()


def _encode_movie(row: list[str]) -> list[float]:
    """Return `COLUMNS` for `row`: an ID, a title, and the genres' names or a flag for each."""
    years = re.findall(r"\((\d{4})\)", row[1])
    if len(row) > len(GENRES):
        flags = [flag.strip() == "1" for flag in row[-len(GENRES) :]]
    else:
        flags = [genre in row[2] for genre in GENRES]  # "Children" is in 1M's "Children's" too
    return [float(years[-1]) if years else np.nan, *flags]


RELEASES = {
    "100k": Release(
        "ml-100k",
        "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
        ratings_file="u.data",
        movies_file="u.item",
        separator="\t",
        movie_separator="|",
    ),
    "1m": Release(
        "ml-1m",
        "md5:c4d9eecfca2ab87c1945afe126590906",
        ratings_file="ratings.dat",
        movies_file="movies.dat",
        separator="::",
        movie_separator="::",
    ),
    "20m": Release("ml-20m", "md5:cd245b17a1ae2cc31bb14903e1204af3"),
    "latest-small": Release("ml-latest-small", checksum=None),
}
