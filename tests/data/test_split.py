from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from outpredict import InputError, Points
from outpredict.core.source import Draw
from outpredict.data.holdout import split_holdout
from outpredict.data.shuffle import shuffle_prefix
from outpredict.data.split import Dataset, SplitSource


class Numbered(SplitSource):
    """Rows whose feature and label are their own number."""

    rows: int = 100

    def load(self):
        return Dataset(Points(np.arange(self.rows)[:, None], np.arange(self.rows)))


def make_deal(seats=2, repetition=0, spare=False, **settings):
    source = Numbered(**settings)
    return source.deal(source.load(), Draw(0, repetition, seats, spare, source.stream == "fixed"))


@given(
    st.integers(20, 200),
    st.integers(1, 4),
    st.integers(0, 99),
    st.sampled_from(["separate", "shared", "bootstrap"]),
    st.sampled_from(["shuffled", "file"]),
    st.sampled_from([None, 0, 3, 0.2]),
)
def test_split_rows_are_disjoint(rows, seats, repetition, training, order, train):
    deal = make_deal(
        seats, repetition, True, rows=rows, training=training, order=order, train=train
    )
    assert deal.stream.y is None and len(deal.seats) == seats
    assert_array_equal(deal.stream.X[:, 0], deal.truth)
    assert_array_equal(deal.rows, deal.truth)
    trained = np.concatenate([seat.y for seat in deal.seats])
    assert_array_equal(np.concatenate([seat.X[:, 0] for seat in deal.seats]), trained)
    used = [*deal.truth, *deal.spare.y, *(trained if training == "separate" else set(trained))]
    assert len(used) == len(set(used))
    if order == "shuffled":
        assert len(used) == rows
    else:
        assert max([-1, *trained, *deal.spare.y]) < deal.truth[0]
        assert (np.diff(deal.truth) == 1).all()


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({}, [10, 45, 45]),
        ({"test": 0.29, "train": 7}, [29, 7, 7]),
        ({"train": [0.5, 0]}, [10, 50, 0]),
        ({"training": "shared"}, [10, 90, 90]),
        ({"training": "bootstrap", "train": 500}, [10, 500, 500]),
    ],
)
def test_split_sizes(settings, sizes):
    deal = make_deal(**settings)
    assert [len(deal.stream), *map(len, deal.seats)] == sizes
    assert (deal.seats[0] is deal.seats[1]) == (settings.get("training") == "shared")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test": 100}, "lower `test`"),
        ({"test": 2.5}, "neither a fraction"),
        ({"train": 0.5}, "need 100 rows, but only 90"),
        ({"train": [1, 2, 3]}, "lists 3 sizes"),
        ({"train": [1, 2], "training": "shared"}, "one `train` size"),
    ],
)
def test_impossible_sizes_raise(settings, message):
    with pytest.raises(InputError, match=message):
        make_deal(**settings)


def test_repetitions_differ_and_are_reproducible():
    assert len({tuple(make_deal(repetition=r % 5).rows) for r in range(10)}) == 5


def test_fixed_stream_keeps_test_rows():
    first, second = (make_deal(repetition=r, stream="fixed") for r in (0, 1))
    assert_array_equal(first.rows, second.rows)
    assert set(first.seats[0].y) != set(second.seats[0].y)


def test_training_rows_ignore_other_seats():
    assert_array_equal(
        make_deal(1, train=20).seats[0].y, make_deal(4, spare=True, train=20).seats[0].y
    )


def test_rolling_windows_start_at_end_and_spread_evenly():
    deals = [make_deal(repetition=r, order="file", train=5) for r in range(5)]
    assert [deal.rows[0] for deal in deals] == [90, 10, 50, 70, 30]
    assert sorted([*deals[2].seats[0].y, *deals[2].seats[1].y]) == list(range(40, 50))


def test_training_set_references_no_other_rows():
    deal = make_deal()
    for array in (deal.seats[0].X, deal.seats[0].y, deal.stream.X):
        assert len(array.base) == len(array) and array.base.base is None


def test_shuffle_prefix_is_uniform():
    orders = Counter()
    for repetition in range(4800):
        rows = np.arange(4, dtype=np.int32)
        shuffle_prefix(rows, 4, Draw(0, repetition, 1).entropy("stream"))
        orders[tuple(rows)] += 1
    assert len(orders) == 24 and chisquare(list(orders.values())).pvalue > 1e-3


@pytest.mark.parametrize("training", ["separate", "shared", "bootstrap"])
def test_training_fraction_below_one_row_gives_one_row(training):
    assert [len(seat) for seat in make_deal(train=0.001, training=training).seats] == [1, 1]


def test_holdout_tests_only_on_streamable_rows():
    source, draw = Numbered(rows=400), Draw(0, 0, 2)
    split = split_holdout(source, replace(source.load(), streamable=np.arange(200, 400)), draw, 0.3)
    search, confirmation = (half.deal(None, draw).rows for half in split[:2])
    assert min(search) >= 200 and min(confirmation) >= 200
    assert not set(search) & set(confirmation)


def test_holdout_with_too_few_streamable_rows_raises():
    source = Numbered(rows=400)
    with pytest.raises(InputError, match="each needs 20"):
        split_holdout(source, replace(source.load(), streamable=np.arange(10)), Draw(0, 0, 2), 0.3)
