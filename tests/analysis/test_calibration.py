"""A small part of benchmarks/calibration.py. Bounds are 99.9% quantiles at the nominal rates."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import outpredict

DEPENDENT = ["repeated entities", "copied rows", "autocorrelated series"]


@pytest.fixture
def calibration(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("calibration")


@pytest.mark.parametrize(("second_sd", "expected"), [(2.0, True), (None, False)])
def test_winner_pattern_matches_the_wording(calibration, second_sd, expected):
    scenario = calibration.build_published_scenario("independent rows", 0, [0.5, second_sd or 0.5])
    if second_sd is None:
        scenario["data"]["path"]["f1"] = scenario["data"]["path"]["f0"]
    with calibration.run_temporarily(scenario) as run:
        sentences = [str(run.advice()), *run.findings()]
    assert {bool(calibration.WINNER_PATTERN.search(text)) for text in sentences} == {expected}


@pytest.mark.parametrize("kind", ["independent rows", *DEPENDENT])
def test_false_winner_rate_of_equal_forecasts(calibration, kind):
    counts = calibration.count_false_winners(kind, range(30), 2, are_learners=False)
    assert max(counts) <= stats.binom.ppf(0.999, 30, 0.05)


@pytest.mark.parametrize("kind", DEPENDENT)
def test_false_winner_rate_is_high_if_dependence_is_ignored(calibration, kind):
    winner_count = 0
    for seed in range(30):
        scenario = calibration.build_published_scenario(kind, seed, [0.5, 0.5])
        with calibration.run_temporarily(
            scenario, **{"data.group": False, "data.time": False}
        ) as run:
            winner_count += run.standings().behind.any()
    assert winner_count > stats.binom.ppf(0.99, 30, 0.05)


@pytest.mark.parametrize("kind", DEPENDENT)
def test_gain_interval_coverage(calibration, kind):
    gain = calibration.compute_true_gain(kind, draw_count=300)
    significant, right, covered = calibration.count_advice_outcomes(kind, range(6), gain)
    assert right == significant and 6 - covered <= stats.binom.ppf(0.999, 6, 0.05)


def test_regret_interval_coverage_with_many_equal_deviations(calibration):
    games = importlib.import_module("calibration_games")
    covered = games.count_covered_regrets(range(10), [0.55] + [0.5] * 7)
    assert 10 - covered <= stats.binom.ppf(0.999, 10, 0.05)


@pytest.mark.parametrize(
    ("format", "are_learners"),
    [("duel", False), ("market", False), ("duel", True), ("market", True), ("normal-form", True)],
)
@pytest.mark.parametrize(("biases", "expected"), [([2, 9, 60], False), ([30, 30, 30], True)])
def test_winning_three_clusters_is_significant_only_at_a_stable_loss_ratio(
    calibration, format, are_learners, biases, expected
):
    class Feature(outpredict.Strategy):
        index: int

        def fit(self, train, rng):
            return lambda points: points.X[:, self.index]

    scenario = calibration.build_clustered_scenario(0, "group", 3, are_learners)
    table = scenario["data"]["path"]
    errors = np.random.default_rng(0).uniform(-1, 1, (2, len(table)))
    table["first"] = table.y + errors[0]
    table["second"] = table.y + errors[1] + np.take(biases, table.cluster)
    if are_learners:
        scenario["players"] = [{"strategy": Feature, "sweep": {"index": [0, 1]}}]
    scenario["game"] = {"format": format, "prize": "constant"}
    with calibration.run_temporarily(scenario) as run:
        assert run.standings().behind.any() == expected
