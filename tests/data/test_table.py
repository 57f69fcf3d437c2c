"""Splitting a table: as items with a truth, as ratings, with weights, and its sampling error."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pydantic import ValidationError
from scipy import stats

from outpredict import InputError
from outpredict.core.source import Draw, Sampling
from outpredict.data.table import Table


def make_deal(frame, repetition=0, seats=2, **settings):
    source = Table(path=frame, target="y", **settings)
    return source.deal(
        source.load(), Draw(0, repetition, seats, fixed_stream=source.stream == "fixed")
    )


@pytest.fixture
def schools():
    rng = np.random.default_rng(0)
    true = rng.normal(size=50)
    return pd.DataFrame(
        {"size": rng.normal(size=50), "y": true + rng.normal(size=50), "v": 1.0, "true": true}
    )


def test_truth_tests_every_item_and_stays_hidden(schools):
    deal = make_deal(schools, truth="true", variance="v")
    assert deal.seats[0] is deal.seats[1]
    assert_array_equal(deal.seats[0].y, schools.y)
    assert_array_equal(deal.seats[0].variance, schools.v)
    assert deal.stream.present() == ["X", "item"] and deal.stream.columns == ("size",)
    assert_array_equal(np.sort(deal.rows), np.arange(50))
    assert_array_equal(deal.stream.item, deal.rows)
    assert_array_equal(deal.truth, schools.true[deal.rows])


def test_repeated_measurements_test_each_item_once():
    frame = pd.DataFrame({"item": list("aabbc"), "y": range(5), "true": [1, 1, None, 3, None]})
    deal = make_deal(frame, item="item", truth="true", order="file")
    assert len(deal.seats[0]) == 5
    assert_array_equal([deal.stream.item, deal.truth, deal.rows], [[0, 1], [1, 3], [0, 3]])
    with pytest.raises(InputError, match=r"row 1 .*An item has one truth"):
        make_deal(frame.assign(true=range(5)), item="item", truth="true")


def test_invalid_item_settings_raise(schools):
    with pytest.raises(ValidationError, match="remove `test`"):
        make_deal(schools, truth="true", test=0.5)
    schools.loc[4, "v"] = -1
    with pytest.raises(InputError, match=r"row 4 .*'-1' is not a valid `variance`"):
        make_deal(schools, truth="true", variance="v")


def test_unseen_users_and_items_are_segments():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 40, (100, 3)), columns=["user", "item", "y"])
    deal = make_deal(frame, user="user", item="item", test=30)
    for role in ("user", "item"):
        known = set.intersection(*(set(getattr(seat, role)) for seat in deal.seats))
        unseen = [code not in known for code in getattr(deal.stream, role)]
        assert any(unseen) and not all(unseen)
        assert_array_equal(deal.segments[f"unseen-{role}"], unseen)


def test_row_indices_count_dropped_rows(schools):
    schools.loc[::3, "y"] = np.nan
    deal = make_deal(schools, test=0.5)
    assert_array_equal(deal.truth, schools.y[deal.rows])


def test_sampling_correction(schools):
    assert make_deal(schools, test=10).sampling == Sampling(
        overlap=10 / 40, units=50, repetitions=40
    )
    for settings in ({}, {"truth": "true"}, {"stream": "fixed"}):
        deal = make_deal(schools, intervals="this-table", **settings)
        assert deal.sampling == Sampling() and not deal.subsets


@pytest.mark.parametrize(("group_count", "expected"), [(5, 1 / 4), (8, 1 / 7), (40, 1 / 9)])
def test_sampling_correction_counts_at_least_one_whole_group(group_count, expected):
    table = pd.DataFrame({"y": np.arange(400.0) % 7, "site": np.arange(400) % group_count})
    assert make_deal(table, group="site").sampling.overlap == pytest.approx(expected)


@pytest.mark.parametrize("test", [0.02, 0.05, 0.1, 0.3])
def test_default_repetitions_are_within_15_percent_of_limit(test):
    sampling = make_deal(pd.DataFrame({"y": np.arange(1000.0) % 7}), test=test).sampling

    def compute_inflation(count):
        student = stats.t.isf(0.025 / 45, count - 1) / stats.norm.isf(0.025 / 45)
        return student * np.sqrt((1 / count + sampling.overlap) / sampling.overlap)

    assert 20 <= sampling.repetitions <= 200
    assert sampling.repetitions == 200 or compute_inflation(sampling.repetitions) <= 1.155
    assert sampling.repetitions == 20 or compute_inflation(sampling.repetitions - 10) > 1.149


@pytest.mark.parametrize(
    "settings",
    [
        {"truth": "true"},
        {"stream": "fixed", "test": 25},
        {"order": "file", "test": 30, "train": 10},
    ],
)
def test_fixed_test_set_has_same_clusters(schools, settings):
    first, second = (
        [set(d.rows[indices]) for indices in d.samples.values()]
        for d in (make_deal(schools, repetition, **settings) for repetition in (0, 1))
    )
    assert first == second and len(first) == 20 and all(first)
    assert sum(map(len, first)) == len(set.union(*first)) == settings.get("test", 50)


@pytest.mark.parametrize("settings", [{}, {"order": "file"}, {"time": "size"}])
def test_rows_are_all_scored_without_training(schools, settings):
    deal = make_deal(schools, seats=0, **settings)
    assert sorted(deal.rows) == list(range(50)) and not deal.seats
    assert deal.sampling.repetitions == 1
    assert bool(deal.sampling.stretches) == bool(settings) != bool(deal.sampling.groups)
    assert len(make_deal(schools, seats=0, test=0.2, **settings).rows) == 10


@pytest.mark.parametrize("settings", [{"test": 1.0}, {"train": 1.0}, {"train": [5, 1.0]}])
def test_float_one_size_raises(schools, settings):
    with pytest.raises(ValidationError, match="one row and not all"):
        make_deal(schools, **settings)
    assert len(make_deal(schools, test=1).rows) == 1


@pytest.mark.parametrize(
    ("settings", "seats", "expected"),
    [
        ({}, [1, 2], ["5 test rows", "trains alone has 45 rows", "2 firms trains on 22 rows"]),
        ({"order": "file"}, [2], ["12 to 22 rows", "never tested on: the earliest 25 of 50"]),
        ({"stream": "fixed", "train": [9, 3]}, [2], ["9 and 3 rows", "the other 45 rows"]),
        ({}, [0], ["all 50 rows are scored"]),
    ],
)
def test_split_description(schools, settings, seats, expected):
    source = Table(path=schools, target="y", **settings)
    draws = [Draw(0, 0, count, fixed_stream=source.stream == "fixed") for count in seats]
    lines = "\n".join(source.describe_deals(source.load(), draws))
    assert all(phrase in lines for phrase in expected), lines


@pytest.fixture
def policies():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.exponential(size=(60, 4)), columns=["x", "exposure", "offer", "y"])


@pytest.mark.parametrize("weight", ["exposure", "y"])
def test_weight_reaches_training_rows_but_not_test_points(policies, weight):
    deal = make_deal(policies, weight=weight, reserve="offer", exclude="exposure")
    assert_array_equal(deal.weight, policies[weight][deal.rows])
    assert_array_equal(deal.reserve, policies.offer[deal.rows])
    assert deal.stream.weight is None and not deal.stream.extra
    for points in (deal.stream, *deal.seats):
        assert points.columns == ("x",) and list(points.table) == ["x"]
    for seat in deal.seats:
        assert_array_equal(seat.weight, policies.set_index("x")[weight][seat.X[:, 0]])
    kish = policies[weight].sum() ** 2 / (policies[weight] ** 2).sum()
    assert deal.sampling.units == pytest.approx(kish)


def test_weight_is_feature_only_if_listed(policies):
    assert make_deal(policies, weight="exposure").stream.columns == ("offer", "x")
    assert make_deal(policies, weight="exposure", features="exposure").stream.columns == (
        "exposure",
    )
    with pytest.raises(InputError, match="under both `reserve` and `features`"):
        make_deal(policies, reserve="offer", features="offer")


@pytest.mark.parametrize("setting", ["weight", "reserve"])
@pytest.mark.parametrize(
    ("value", "shown"), [(-2, "'-2'"), (None, "an empty cell"), (np.inf, "'inf'"), ("x", "'x'")]
)
def test_invalid_amount_error_names_setting_value_and_row(policies, setting, value, shown):
    policies["offer"] = [*policies.offer[:7], value, *policies.offer[8:]]
    with pytest.raises(InputError, match=f"row 7 .*'offer': {shown} .*`{setting}`"):
        make_deal(policies, **{setting: "offer"})


def test_all_zero_weights_raise(policies):
    with pytest.raises(InputError, match=r"every `weight` in column 'exposure' .* is 0"):
        make_deal(policies.assign(exposure=0), weight="exposure")
