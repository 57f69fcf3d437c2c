import numpy as np
import pandas as pd
import pytest

from outpredict import Draw, InputError
from outpredict.data.datasets.movielens import MovieLens

FLAGS = "|".join("0" * 11 + "10001000")
LAYOUTS = {
    "100k": {
        "u.item": f"7|Amélie (2001)|||x|{FLAGS}\n3|unknown|||x|1{'|0' * 18}\n".encode("latin-1"),
        "u.data": b"9\t7\t4\t0\n2\t3\t1\t0\n",
    },
    "1m": {
        "movies.dat": "7::Amélie (2001)::Horror|Sci-Fi\n3::unknown::\n".encode("latin-1"),
        "ratings.dat": b"9::7::4::0\n2::3::1::0\n",
    },
    "20m": {
        "movies.csv": 'movieId,title,genres\n7,"é, (1984) (2001) ",Horror|Sci-Fi\n3,x,'.encode(),
        "ratings.csv": b"userId,movieId,rating,timestamp\r\n9,7,4.0,0\r\n2,3,1.0,0\r\n",
    },
}


@pytest.fixture
def write_release(tmp_path, monkeypatch):
    def write_release(release, files):
        (tmp_path / f"ml-{release}").mkdir()
        for name, content in files.items():
            (tmp_path / f"ml-{release}" / name).write_bytes(content)

    monkeypatch.setenv("OUTPREDICT_DATA", str(tmp_path))
    return write_release


@pytest.fixture
def ratings(write_release):
    """Everyone rates movies 0 to 3, of which 3 has no year. Movie 4 has too few ratings."""
    rng = np.random.default_rng(0)
    pairs = [(user, movie) for movie in range(5) for user in range(10 if movie == 4 else 40)]
    table = pd.DataFrame(pairs, columns=["userId", "movieId"])
    table["rating"] = np.where(table.movieId == 0, 2.0 ** (table.userId % 20), rng.normal(size=170))
    movies = "movieId,title,genres\n0,a (1990),War\n1,b (1991),Sci-Fi|Horror\n2,c (1992),Horror\n"
    files = {
        "movies.csv": movies + "3,d,War\n4,e (1994),War",
        "ratings.csv": table.to_csv(index=False),
    }
    write_release("20m", {name: text.encode() for name, text in files.items()})
    return table


@pytest.mark.parametrize("release", LAYOUTS)
def test_release_formats_give_same_points(write_release, release):
    write_release(release, LAYOUTS[release])
    points = MovieLens(release=release).load().points
    assert (list(points.user), list(points.item), list(points.y)) == ([1, 0], [0, 1], [4, 1])
    first, second = (row[row != 0] for _, row in points.frame().iterrows())
    assert first.to_dict() == {"year": 2001, "Horror": 1, "Sci-Fi": 1}
    assert second.isna().to_dict() == {"year": True}


@pytest.mark.parametrize("rows", [b"", b"9\t7\tfour\t0\n", b"9\t8\t4\t0\n", b"9\t7\t4\t0\n2\t3"])
def test_corrupt_file_error_names_file(write_release, rows):
    write_release("100k", {**LAYOUTS["100k"], "u.data": rows})
    with pytest.raises(InputError, match=r"u\.data can't be read"):
        MovieLens().load()


def test_movie_means_match_pandas(ratings):
    source, draw = MovieLens(release="20m", task="movie-means", users=0.2), Draw(0, 0, 2)
    deal = source.deal(source.load(), draw)
    users = draw.rng("stream").permutation(40)
    assert sorted(deal.rows) == [0, 1, 2]
    for seat, seat_users in zip(deal.seats, (users[:8], users[8:16]), strict=True):
        seen = (
            ratings[ratings.userId.isin(seat_users) & (ratings.movieId < 3)]
            .groupby("movieId")
            .rating
        )
        np.testing.assert_allclose(seat.y, seen.mean(), rtol=1e-5)
        np.testing.assert_allclose(seat.variance, seen.std().mean() ** 2 / seen.size(), rtol=1e-5)
    held_out = ratings[ratings.userId.isin(users[16:])].groupby("movieId").rating.mean()
    np.testing.assert_allclose(deal.truth, held_out[deal.rows], rtol=1e-5)
    assert list(deal.rows[deal.segments["sci-fi-horror"]]) == [1]


@pytest.mark.parametrize(("users", "message"), [(0.5, "Lower `users`"), (0.01, "no movie has")])
def test_impossible_user_fraction_raises(ratings, users, message):
    source = MovieLens(release="20m", task="movie-means", users=users)
    with pytest.raises(InputError, match=message):
        source.deal(source.load(), Draw(0, 0, 2))


def test_generated_ratings_are_flagged(ratings):
    source = MovieLens(release="20m")
    assert "not the published ones" in source.describe(source.load())[-1]


@pytest.mark.parametrize("settings", [{"users": 0.2}, {"task": "movie-means", "test": 0.2}])
def test_settings_of_other_task_raise(settings):
    with pytest.raises(ValueError, match="doesn't apply"):
        MovieLens(**settings)


@pytest.mark.parametrize(
    ("release", "sizes"), [("100k", (100_000, 943, 1682)), ("latest-small", (100_836, 610, 9724))]
)
def test_published_release_sizes(public_data, release, sizes):
    points = MovieLens(release=release).load().points
    assert (len(points), len(set(points.user)), len(set(points.item))) == sizes
    toy_story = dict(zip(points.columns, points.item_X[0], strict=True))
    assert (toy_story["year"], toy_story["Children"], toy_story["War"]) == (1995, 1, 0)


def test_movie_means_without_training_seats_match_one_seat(ratings):
    source = MovieLens(release="20m", task="movie-means", users=0.2)
    untrained, trained = (source.deal(source.load(), Draw(0, 0, seats)) for seats in (0, 1))
    assert not untrained.seats
    np.testing.assert_array_equal(untrained.truth, trained.truth)
