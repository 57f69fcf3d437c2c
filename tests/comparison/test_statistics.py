"""Which leaders a comparison names, and with which intervals."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import outpredict


@pytest.fixture
def compare_errors(compare):
    """Compare forecasters from their `errors` by name, in a table with other `columns`."""

    def run_compare(errors, **columns):
        return compare(pd.DataFrame(errors).assign(y=0.0, **columns), "y", list(errors))

    return run_compare


def get_text(run):
    content = json.loads(json.dumps(run.presenter.build_overview(), allow_nan=False))["comparison"]
    return " ".join([content["advice"], *content["findings"], *content["caveats"]])


def test_accuracy_and_market_can_have_different_leaders(compare_errors):
    rng = np.random.default_rng(0)
    common, scales = rng.normal(size=4000), {"a": 0.9, "b": 1, "c": 1, "d": 1}
    similar = {name: common * scale + rng.normal(0, 0.1, 4000) for name, scale in scales.items()}
    run = compare_errors(similar | {"odd": rng.normal(0, 1.1, 4000)})
    advice = run.advice()
    assert advice.deploy is None and str(advice) == str(run.advice("duel"))
    assert "In accuracy, 'a' leads" in str(advice) and "In the market, 'odd' leads" in str(advice)
    assert "'odd' leads the market though it is 5th in accuracy" in get_text(run)
    assert run.skill().behind.tolist() == [False] + [True] * 4


def test_wins_over_chance_are_reported_only_if_chances_differ(compare_errors):
    a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    b[:30] = np.nan
    assert "expected by chance" not in get_text(compare_errors({"a": a, "b": b}))
    assert "expected by chance" in get_text(compare_errors({"a": a, "b": b, "c": c}))


def test_covering_only_easy_units_gives_no_advantage(compare_errors):
    rng, is_hard = np.random.default_rng(0), np.arange(1000) % 2 == 0
    good, selective = rng.normal(size=(2, 1000)) * np.where(is_hard, 20, 1)
    other = rng.normal(size=1000) * np.where(is_hard, 30, 1.5)
    selective = np.where(is_hard, np.nan, 3 * selective)
    run = compare_errors({"good": good, "other": other, "selective": selective})
    assert run.skill().player.tolist() == ["good", "other", "selective"]
    for variant in run.variants:
        standings = run.standings(variant).set_index("player")
        assert standings.loss.idxmax() == standings.index[-1] == "selective"


def test_market_ranks_count_only_ranked_forecasters(compare_errors):
    errors, sparse = np.linspace(1, 2, 500), np.where(np.arange(500) < 4, 1e-3, np.nan)
    run = compare_errors({"a": errors, "sparse": sparse, "never": 3 * errors})
    assert run.standings("market").set_index("player")["rank"].dropna().to_dict() == {
        "a": 1,
        "never": 2,
    }


def test_forecaster_with_few_units_is_unranked(compare_errors):
    rng, sparse = np.random.default_rng(0), np.where(np.arange(500) < 4, 1e-3, np.nan)
    run = compare_errors({"sparse": sparse, "a": rng.normal(size=500), "b": rng.normal(0, 3, 500)})
    skill, row = run.skill().set_index("player"), run.comparison().set_index("player").loc["sparse"]
    assert skill.relative_skill.idxmin() == skill.index[-1] == "sparse"
    assert np.isnan(skill.low["sparse"]) and skill.behind["sparse"] is pd.NA
    assert row.market_rank is pd.NA and row.market_level is pd.NA
    assert row.share_high == run.standings("market").high[2] == pytest.approx(4 / 500)
    assert run.standings("duel").player[0] == "a"
    for ranking in ("accuracy", "the market"):
        assert f"Not ranked in {ranking}: 1 forecaster" in get_text(run)


def test_forecaster_that_never_wins_is_behind(compare_errors):
    rng = np.random.default_rng(1)
    errors = {
        "fading": rng.normal(0, np.linspace(0.02, 2, 300) ** 2),
        "steady": rng.normal(0, 1, 300),
    }
    errors |= {f"far{index}": rng.normal(80, 1, 300) for index in range(3)}
    run = compare_errors(errors, date=pd.date_range("2024-01-01", periods=300))
    assert sorted(run.comparison().query("market_level").player) == ["fading", "steady"]


def test_weak_rivals_do_not_make_significant_leader(compare_errors):
    rng, is_early = np.random.default_rng(0), np.arange(2000) < 1000
    errors = rng.normal(size=(4, 2000)) * [[1], [2], [1], [50]]
    errors[:2, is_early] = errors[2:, ~is_early] = np.nan
    run = compare_errors(dict(zip(["a", "b", "untested", "weak"], errors, strict=True)))
    assert run.skill().set_index("player").behind.to_dict()["a"] is False
    assert "skips 4 with no unit in common" in get_text(run)


def test_four_units_are_inconclusive(compare_errors):
    run = compare_errors({"a": [1.0] * 4, "b": [2.0] * 4})
    assert not run.standings().behind.any() and not run.skill().behind.any()
    assert "the result is inconclusive" in get_text(run)


def test_single_forecaster(compare_errors):
    run = compare_errors({"only": np.r_[1.0, np.nan, 3.0]})
    assert run.skill().relative_skill.tolist() == [1] and "mean squared loss is 5" in get_text(run)
    assert run.standings().loss.tolist() == [5, 5]


def test_identical_and_perfect_forecasters(compare_errors):
    errors = np.random.default_rng(0).normal(size=100)
    assert "'a' and 'b' tie" in str(compare_errors({"a": errors, "b": errors}).advice())
    run = compare_errors({"a": errors, "b": errors[::-1] * 3, "oracle": 0 * errors})
    assert "2 in which one has no loss" in get_text(run)
    assert "'oracle' made no error; of the others, 'a' leads" in str(run.advice())


def test_skill_interval_matches_delta_method(compare_errors):
    a, b = np.random.default_rng(0).normal(size=(2, 4000)) * [[1], [1.5]]
    leader = compare_errors({"a": a, "b": b}).skill().iloc[0]
    standard_error = (a**2 / (a**2).mean() - b**2 / (b**2).mean()).std() / np.sqrt(4000) / 2
    # A standard error that is estimated from 40 clusters has a relative error of 11%.
    assert np.log(leader.high / leader.relative_skill) == pytest.approx(2 * standard_error, rel=0.3)


def test_repeated_units_do_not_narrow_intervals(compare_errors):
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    series = np.repeat([f"s{index}" for index in range(200)], 9)
    expected = compare_errors({"a": a, "b": b}).skill()
    actual = compare_errors({"a": a.repeat(9), "b": b.repeat(9)}, series=series).skill()
    np.testing.assert_allclose(actual[["low", "high"]], expected[["low", "high"]])


def test_copies_of_few_rows_name_no_leader(compare_errors):
    errors = {"a": [1.1, 0.2, 2.3, 0.4, 1.5, 0.6, 0.3], "b": [0.5, 2.2, 3.1, 1.7, 0.9, 2.6, 0.1]}
    result = compare_errors({name: values * 25 for name, values in errors.items()}).comparison()
    assert result.accuracy_level.all() and result.market_level.all()


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("week", [1, 2]),
        ("ds", range(8)),
        ("quarter", [f"2014Q{number}" for number in range(1, 5)]),
        ("cutoff", ["2024-01-01", "2024-02-01", "2024-03-01"]),
        ("store", [f"s{index}" for index in range(5)]),
    ],
)
def test_error_shared_within_few_clusters_names_no_leader(compare_errors, column, labels):
    """`a` is better in all clusters but one, by far more than independent rows would explain."""
    clusters = np.arange(600 * len(labels)) // 600
    a, b = np.random.default_rng(0).normal(size=(2, len(clusters)))
    errors = {"a": a + 1.0 * (clusters % 4 == 0), "b": b + 1.5 * (clusters % 4 > 0)}
    assert compare_errors(errors).skill().behind.any()
    result = compare_errors(errors, **{column: np.array(labels)[clusters]}).comparison()
    assert result.accuracy_level.all() and result.market_level.all()


def test_single_period_limits_verdict(compare, wide):
    assert "holds for that period alone" in str(compare(wide.assign(week=5)).advice())


def test_comparison_is_run_subclass(compare_errors, play):
    run = outpredict.load(compare_errors({"a": [1.0, 2.0], "b": [2.0, 1.0]}).path)
    assert isinstance(run, outpredict.Comparison) and isinstance(run, outpredict.Run)
    assert run.manifest.kind == "comparison" and run.manifest.variants[0].seed is None
    assert not isinstance(play(["mean"]), outpredict.Comparison)
    with pytest.raises(outpredict.InputError, match="compar"):
        outpredict.rescore(run, set={"game.loss": "absolute"})
    with pytest.raises(outpredict.InputError, match="published"):
        run.fit("a", "duel")


def test_compare_does_not_import_mesa(wide, tmp_path):
    wide.to_csv(tmp_path / "table.csv", index=False)
    code = (
        "import outpredict, sys; outpredict.compare('table.csv', 'y').report(); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "numba" in output.split() and "mesa" not in output.split()


@pytest.mark.parametrize("column", ["week", "store"])
def test_sweep_of_few_clusters_needs_stable_loss_ratio(compare_errors, column):
    """`a` wins almost every unit of 3 clusters, as one of two equals does a quarter of the time."""
    clusters = np.arange(900) // 300
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 900))

    def compare_biases(a, b):
        errors = {"a": noise[0] + np.take(a, clusters), "b": noise[1] + np.take(b, clusters)}
        return compare_errors(errors, **{column: clusters})

    erratic, stable = compare_biases([1, 4, 0.1], [2, 5, 9]), compare_biases([1, 2, 3], [3, 6, 9])
    assert erratic.comparison().share[0] > 0.99 and erratic.comparison().market_level.all()
    assert not erratic.standings().behind.any() and erratic.comparison().share_low[0] < 0.5
    assert erratic.head_to_head("duel").verdict.tolist() == ["level"]
    assert stable.comparison().market_level.tolist() == [True, False]


@pytest.mark.parametrize(("step", "expected"), [(7, 0), (1, 47 / 8)])
def test_overlapping_windows_inflate_variance(compare_errors, step, expected):
    """Three windows of 7 dates, a day apart, have the correlations 6/7 and 5/7."""
    series, windows, horizons = np.indices((10, 3, 7)).reshape(3, -1)
    cutoff = step * windows
    a, b = np.random.default_rng(0).normal(size=(2, len(series)))
    run = compare_errors(
        {"a": a, "b": b}, unique_id=series, cutoff=cutoff, ds=cutoff + horizons + 1
    )
    assert run.manifest.variants[0].sampling.overlap == pytest.approx(expected)
    assert ("windows overlap" in get_text(run)) == bool(expected)


def test_secondary_metric_is_summed_on_request(compare_errors):
    a, b = np.random.default_rng(0).normal(size=(2, 400))
    run = compare_errors({"a": a, "b": b})
    run.comparison()
    actual = run.payoffs("duel", "winner_loss").loc["a", "b"]
    assert actual == pytest.approx(np.minimum(a**2, b**2).mean())
    with pytest.raises(outpredict.InputError, match="unknown metric 'shares'"):
        run.payoffs("duel", "shares")
