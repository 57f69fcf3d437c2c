import tempfile

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import outpredict
from outpredict import InputError, Strategy
from outpredict.core.source import Draw
from outpredict.data.holdout import split_holdout
from outpredict.data.table import Table

GRID = {"strategy": "ridge", "sweep": {"alpha": [0, 100, 1000]}}
SMALL = {"repetitions": 3, "data": {"test": 100, "train": 200}, "players": [GRID]}
CALLS = []


class Spy(Strategy):
    """Records the first feature of all the rows that it receives."""

    tag: int = 0

    def fit(self, train, rng):
        CALLS.append((self.tag, "train", train.X[:, 0]))

        def predict(points):
            CALLS.append((self.tag, "stream", points.X[:, 0]))
            return np.full(len(points), float(self.tag))

        return predict


class Feature(Strategy):
    column: int

    def fit(self, train, rng):
        return lambda points: points.X[:, self.column]


class Die(Strategy):
    """Errors from three dice, each of which is below the one before it 5 times in 9."""

    kind: int

    def fit(self, train, rng):
        faces = [(2, 4, 9), (1, 6, 8), (3, 5, 7)][self.kind]
        return lambda points: rng.choice(faces, len(points))


def tune(scenario, *arguments, **options):
    CALLS.clear()
    return outpredict.tune(scenario, *arguments, workers=1, replies=False, **options)


def make_numbered_table(size, **settings):
    rows = pd.DataFrame({"x": np.arange(size), "y": np.random.default_rng(0).normal(size=size)})
    return {"path": rows, "target": "y", "features": ["x"], **settings}


def make_spy_sweep(count):
    return [{"strategy": Spy, "sweep": {"tag": list(range(count))}}]


def test_small_penalty_beats_rival_on_housing():
    result = tune("two-player", "ridge(alpha=100)", set={"repetitions": 60})
    assert result.params["alpha"] < 30
    assert result.baseline == "ridge(alpha=100)"
    assert result.confirmed and result.interval[0] < 0.0132 < result.interval[1] < 0.03
    assert result.held_out == 6192


@pytest.mark.parametrize("split", [{}, {"order": "file"}, {"train": 130, "test": 40}])
def test_search_and_confirmation_rows_are_disjoint(split):
    result = tune(
        {"repetitions": 8, "data": make_numbered_table(300, **split), "players": make_spy_sweep(3)},
        "mean",
    )
    assert result.choice == "Spy(tag=0)"
    # Only the choice is confirmed, and within a repetition the last to predict is the last listed.
    end = max(index for index, (tag, _, _) in enumerate(CALLS) if tag == 2) + 1
    searched = set(np.concatenate([rows for _, _, rows in CALLS[:end]]))
    confirmed = set(np.concatenate([rows for _, kind, rows in CALLS[end:] if kind == "stream"]))
    assert len(confirmed) > 70 and len(searched) > 150
    assert not searched & confirmed
    if split.get("order") == "file":
        trained = np.concatenate([rows for _, kind, rows in CALLS[end:] if kind == "train"])
        assert max(*searched, *trained) < min(confirmed)


def test_search_does_not_score_held_out_items():
    data = make_numbered_table(200, truth="mean", variance="v")
    data["path"] = data["path"].assign(mean=np.random.default_rng(1).normal(size=200), v=1.0)
    tune({"repetitions": 2, "data": data, "players": make_spy_sweep(2)}, "mean")
    streams = [set(rows) for tag, kind, rows in CALLS if kind == "stream" and tag == 0]
    assert (len(streams[0]), len(streams[-1])) == (140, 60)
    assert not streams[0] & streams[-1]


def test_generator_is_confirmed_on_new_draws():
    data = {"source": "linear", "test": 5, "stream": "fixed"}
    result = tune({"repetitions": 2, "data": data, "players": make_spy_sweep(2)}, "mean")
    streams = [tuple(rows) for tag, kind, rows in CALLS if kind == "stream" and tag == 0]
    assert result.held_out is None
    assert streams[0] == streams[1] and len(set(streams)) == 3


def test_gain_interval_equals_t_test():
    rng = np.random.default_rng(3)
    y = rng.normal(size=1000)
    noisy = {name: y + rng.normal(0, sd, 1000) for name, sd in [("a", 0.4), ("b", 0.9), ("c", 0.5)]}
    rows = pd.DataFrame({"y": y, **noisy})
    rows.loc[::7, "c"] = np.nan
    data = {"path": rows, "target": "y", "rivals": "c", "test": 0.3}
    players = [{"strategy": Feature, "sweep": {"column": [0, 1]}}, "column"]
    scenario = {"repetitions": 2, "data": data, "players": players, "game": {"scale": 1}}
    result = tune(scenario, baseline="Feature(column=1)")

    source = Table(**data)
    confirmation = split_holdout(source, source.load(), Draw(0, 0, 2), 0.3).confirmation
    deal = confirmation.deal(None, Draw(0, 0, 2))
    loss = (rows[["a", "b", "c"]].sub(rows["y"], axis=0) ** 2).iloc[deal.rows].fillna(np.inf)
    a, b = ((1 - loss[column]).clip(0) * (loss[column] < loss["c"]) for column in "ab")
    test = stats.ttest_1samp([(a - b).iloc[indices].mean() for indices in deal.samples.values()], 0)
    assert (result.choice, result.rivals) == ("Feature(column=0)", ["column"])
    assert result.gain == pytest.approx((a - b).mean())
    assert result.interval == pytest.approx(tuple(test.confidence_interval()))


def test_selection_bias_is_not_confirmed():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(400, 32)), columns=[*map(str, range(30)), "rival", "y"])
    players = [{"strategy": Feature, "sweep": {"column": list(range(30))}}, "column"]
    data = {"path": rows, "target": "y", "rivals": "rival", "test": 0.3}
    scenario = {"repetitions": 30, "data": data, "players": players}
    result = tune(scenario, baseline="Feature(column=0)")
    assert result.search["payoff"].iloc[0] > result.search.loc[result.baseline, "payoff"]
    assert not result.confirmed and "No gain is confirmed" in repr(result)


@pytest.mark.parametrize("against", ["them", None])
def test_default_candidates_are_all_non_rivals(against):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(300, 4)), columns=["a", "b", "c", "them"])
    data = {"path": rows.assign(y=rows.c + rng.normal(0, 0.1, 300)), "target": "y"}
    players = [
        {"strategy": Feature, "sweep": {"column": [0, 1]}},
        {"name": "unswept", "strategy": Feature, "params": {"column": 2}},
        {"name": "them", "strategy": "column"},
    ]
    result = tune(
        {"repetitions": 3, "data": data | {"rivals": "them"}, "players": players}, against
    )
    assert (result.choice, result.rivals, len(result.search)) == ("unswept", ["them"], 3)


def test_identical_candidates_have_zero_gain():
    result = tune(SMALL | {"players": [{"strategy": "ridge", "count": 3}]}, "ridge#2")
    assert (result.choice, result.gain, result.confirmed) == ("ridge#2", 0, False)


@pytest.mark.parametrize("game", [{}, {"format": "market"}, {"firms": 3}, {"feedback": "winner"}])
def test_search_payoffs_equal_run_payoffs(game, tmp_path):
    scenario = {"repetitions": 2, "data": {"source": "linear", "test": 40}, "game": game}
    rivals = [{"name": "big", "strategy": "ridge", "params": {"alpha": 50}}, "mean"]
    result = tune(scenario | {"players": [GRID, *rivals]}, ["big", "mean"])
    candidate = {"name": "us", "strategy": "ridge", "params": {"alpha": 100}}
    matches = outpredict.run(scenario | {"players": [candidate, *rivals]}, tmp_path, 1).matches
    first_seat = matches.query("player == 'us' and seat == 0 and rival != 'us'")
    expected = first_seat.groupby(first_seat["format"] == "solo")["payoff"].mean()
    row = result.search.loc["ridge(alpha=100)"]
    assert [row["payoff"], row["payoff_alone"]] == pytest.approx(expected.tolist())


def test_candidates_never_meet():
    game, data = {"feedback": "outcome", "batch": 5}, {"source": "linear", "test": 5}
    tune(
        {"repetitions": 2, "data": data, "game": game, "players": make_spy_sweep(12)},
        ["mean", "ridge"],
    )
    fits = sum(tag == 11 and kind == "train" for tag, kind, _ in CALLS)
    assert fits == 2 * (2 + 1)  # a repetition has a match with each rival, and one alone


def test_default_rival_is_best_alone():
    result = tune(SMALL)
    assert result.rivals == [result.best_alone] == [result.search["payoff_alone"].idxmax()]


def test_default_choice_agrees_with_run_advice(tmp_path):
    """The strongest player is not swept, so it must not be taken for a mere rival."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    data = {"path": rows.assign(y=rows.a**2 + rng.normal(0, 0.2, 600)), "target": "y"}
    boosted = {"name": "xgboost", "strategy": "xgboost", "params": {"rounds": 15}}
    scenario = {"repetitions": 5, "data": data, "players": ["mean", GRID, boosted]}
    result = tune(scenario)
    assert result.choice == outpredict.run(scenario, tmp_path, 1).advice().deploy == "xgboost"
    assert result.rivals == ["xgboost"] and len(result.search) == 5


def test_default_rivals_are_players_outside_given_candidates():
    assert tune(SMALL | {"players": [GRID, "mean"]}, candidates="ridge").rivals == ["mean"]


def test_iterate_converges_on_housing():
    result = tune("two-player", "ridge(alpha=100)", GRID, iterate=True, set={"repetitions": 10})
    assert result.replies == ["ridge(alpha=0)"] * 2 and result.cycle == ["ridge(alpha=0)"]


def test_iterate_reports_cycle_of_intransitive_dice():
    players = [{"strategy": Die, "sweep": {"kind": [0, 1, 2]}}]
    game = {"scale": 1, "prize": "constant"}
    scenario = {"repetitions": 2, "data": {"source": "fixed-point"}, "players": players}
    result = tune(scenario | {"game": game}, "Die(kind=0)", iterate=True)
    assert result.cycle == ["Die(kind=1)", "Die(kind=2)", "Die(kind=0)"]


def test_forfeit_excludes_candidate_but_stops_for_rival():
    scenario = SMALL | {
        "game": {"on_error": "forfeit"},
        "players": ["ridge", "ppca-vb"],
    }  # no ratings
    assert list(tune(scenario, "mean").search.index) == ["ridge"]
    with pytest.raises(InputError, match="a rival has forfeited"):
        tune(scenario, "ppca-vb", "ridge")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "ridge(alpha=10)"}, r"Did you mean 'ridge\(alpha=100\)'"),
        ({"against": []}, "`against` is empty"),
        ({"candidates": {"strategy": "ridge", "sweep": {"alfa": [1]}}}, "candidates.sweep.alfa"),
        ({"against": {"name": "ridge(alpha=0)", "strategy": "mean"}}, "two different players"),
        ({"baseline": "ridge"}, "must be one player"),
        ({"holdout": 30}, "between 0 and 1"),
        ({"holdout": 0.0001}, "each needs 20"),
        ({"set": {"repetitions": 1}}, "repetitions: .* at least 2"),
        ({"set": {"game.format": "solo"}}, "needs rivals"),
        ({"set": {"vary": {"seed": [1, 2]}}}, "say which `variant`"),
        ({"set": {"data.train": [50, 60]}, "iterate": True}, "seats of one size"),
    ],
)
def test_invalid_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        tune(SMALL, **options)


def test_tune_removes_temporary_files_of_killed_process(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / ".outpredict-killed.lock").touch()
    (tmp_path / ".outpredict-killed.partial").mkdir()
    tune(SMALL, "mean")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("biases", "expected"), [(2.0 ** np.arange(1, 11), False), (30, True)])
def test_winning_three_held_out_groups_is_confirmed_only_at_a_stable_loss_ratio(biases, expected):
    rng, group = np.random.default_rng(0), np.arange(10).repeat(60)
    y, errors = 10 * rng.normal(size=600), rng.uniform(-1, 1, (2, 600))
    features = {"a": y + errors[0], "b": y + errors[1] + np.broadcast_to(biases, 10)[group]}
    table = pd.DataFrame(features | {"y": y, "group": group})
    scenario = {
        "repetitions": 3,
        "data": {"path": table, "target": "y", "group": "group", "training": "shared"},
        "game": {"prize": "constant"},
        "players": [
            {"name": name, "strategy": Feature, "params": {"column": index}}
            for index, name in enumerate(features)
        ],
    }
    tuning = outpredict.tune(scenario, "b", ["a", "b"], replies=False, workers=1, progress=False)
    assert (tuning.choice, tuning.held_out, tuning.confirmed) == ("a", 180, expected)
