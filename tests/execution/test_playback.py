"""Single matches in a worker process, and their playback controls."""

import os
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import outpredict
from outpredict.execution import playback as playback_module
from outpredict.execution.match_worker import MatchSpec, MatchWorker
from outpredict.execution.playback import Playback
from outpredict.execution.single_match import (
    find_variant_by_substring,
    load_unlogged_job,
    select_match_players,
)
from outpredict.scenario.resolve import resolve


def define_strategies():
    """Return local classes, which are pickled by value: a worker can't import this module."""

    class Noisy(outpredict.Strategy):
        def fit(self, train, rng):
            mean = train.y.mean() + np.random.normal()  # noqa: NPY002
            return lambda points: mean + np.random.normal(size=len(points))  # noqa: NPY002

    class Fragile(outpredict.Strategy):
        fault: int = 0

        def fit(self, train, rng):
            def predict(points):
                if self.fault == 1:
                    raise ValueError("not that")
                if self.fault == 2:
                    time.sleep(600)
                if self.fault == 3:
                    os._exit(7)
                return np.full(len(points), 2.0)

            return predict

    return Noisy, Fragile


Noisy, Fragile = define_strategies()
RIDGES = {"strategy": "ridge", "sweep": {"alpha": [0, 7, 1000]}}
GAMES = {
    "duel": {},
    "five firms": {"game.firms": 5, "game.choice": {"logit": 2}},
    "learning duel": {"game.feedback": "winner", "game.batch": 7},
    "learning market": {"game.format": "market", "game.feedback": "winner"},
    "solo": {"game.format": "solo"},
}
FRAGILE = {"players": ["mean", {"name": "fragile", "strategy": Fragile}]}
SCENARIO = {
    "repetitions": 2,
    "data": {"test": 333, "train": 80},
    "players": [RIDGES, {"name": "noisy", "strategy": Noisy}],
    "variants": GAMES,
}
SUBMISSION = """
import numpy as np
import outpredict

class Constant(outpredict.Strategy):
    value: float = 2.0

    def fit(self, train, rng):
        return lambda points: np.full(len(points), self.value)
"""
PLAIN, TIMED = len(GAMES), len(GAMES) + 1


@pytest.fixture(scope="module")
def worker():
    extra = {"plain": FRAGILE, "timed": FRAGILE | {"game.time_limit": 1}}
    resolved = resolve(SCENARIO | {"variants": GAMES | extra})
    with closing(MatchWorker(load_unlogged_job(resolved, resolved.variants))) as worker:
        yield worker


def create_match(worker, variant, **extra):
    names = tuple(player.name for player in select_match_players(worker.job.variants[variant]))
    return MatchSpec(variant, names, **extra)


def wait_until(playback, condition):
    deadline = time.monotonic() + 60
    while not condition(state := playback.poll_state()):
        assert time.monotonic() < deadline, state
        time.sleep(0.002)
    return state


def is_at_step(steps):
    return lambda state: state.scored_match == state.match and len(state.scores.points) == steps


def test_match_equals_the_logged_match(worker, tmp_path):
    matches = outpredict.run(SCENARIO, tmp_path, 1).matches.query("repetition == 1")
    for index, name in enumerate(GAMES):
        match = create_match(worker, index, repetition=1)
        worker.request_scores(match, 3).result()  # a pause must change nothing
        scores = worker.request_scores(match, 1000).result()
        number = 0 if name in ("learning market", "solo") else 3  # the first against the last
        logged = matches[(matches.variant == name) & (matches.match == number)]
        assert scores.is_finished and list(logged.player) == list(match.players)
        for metric in ("payoff", "share", "loss"):
            np.testing.assert_allclose(scores.means[-1][metric], logged[metric], rtol=1e-10)


def test_changed_parameter_equals_the_swept_player(worker):
    same, changes = ("ridge(alpha=0)",) * 2, frozenset({(1, "alpha", 1000)})
    changed = worker.request_scores(MatchSpec(0, same, changes=changes), 1000).result()
    named = worker.request_scores(
        MatchSpec(0, ("ridge(alpha=0)", "ridge(alpha=1000)")), 1000
    ).result()
    assert changed.means == named.means


@pytest.mark.parametrize(
    ("fault", "message"), [(1, "not that"), (2, "time_limit"), (3, "exited with status 7")]
)
def test_failing_player_is_named_and_the_step_is_kept(worker, fault, message):
    playback = Playback(worker, create_match(worker, TIMED))
    for _ in range(3):
        playback.step_forward()
    before = wait_until(playback, is_at_step(3)).scores
    playback.set_parameter(1, "fault", fault)
    error = wait_until(playback, lambda state: state.is_stopped).scores.error
    assert "'fragile'" in error and message in error
    playback.set_parameter(1, "fault", None)
    state = wait_until(playback, is_at_step(3))
    assert state.scores.means == before.means and not state.is_stopped


def test_obsolete_hanging_request_is_cancelled(worker, monkeypatch):
    monkeypatch.setattr(playback_module, "CANCEL_TIMEOUT_SECONDS", 0.5)
    playback = Playback(worker, create_match(worker, PLAIN, changes=frozenset({(1, "fault", 2)})))
    wait_until(playback, is_at_step(0))
    playback.step_forward()
    playback.poll_state()
    playback.set_parameter(1, "fault", None)
    assert not wait_until(playback, is_at_step(1)).scores.error


def test_folder_entry_has_changeable_parameters(tmp_path):
    (tmp_path / "entry.py").write_text(SUBMISSION)
    resolved = resolve({"data": {"test": 50, "train": 20}, "players": [{"folder": str(tmp_path)}]})
    with closing(MatchWorker(load_unlogged_job(resolved, resolved.variants))) as worker:
        match = create_match(worker, 0, changes=frozenset({(1, "value", 100.0)}))
        scores = worker.request_scores(match, 1000).result()
    assert [parameter[:3] for parameter in scores.parameters] == [(0, "value", 2), (1, "value", 2)]
    assert scores.means[-1]["share"] == [1, 0] and scores.training_rows == (20, 20)


@pytest.mark.parametrize(("train", "expected"), [({}, (0, 360)), ({"train": 300}, (0, 300))])
def test_training_rows_exclude_published_player(train, expected):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["x", "y", "v"])
    data = {"path": table, "target": "y", "rivals": ["v"], "test": 40, **train}
    vendor = {"name": "vendor", "strategy": "column", "params": {"name": "v"}}
    resolved = resolve({"data": data, "game": {"format": "market"}, "players": [vendor, "mean"]})
    with closing(MatchWorker(load_unlogged_job(resolved, resolved.variants))) as worker:
        scores = worker.request_scores(create_match(worker, 0), 1).result()
    assert (scores.error, scores.training_rows) == ("", expected)


def test_playback_continues_through_changes_and_resets(worker):
    playback = Playback(worker, create_match(worker, 0))
    playback.toggle_playing()
    for steps, alpha in enumerate([1, 10, 100], 1):
        wait_until(playback, lambda state, steps=steps: len(state.scores.points) > 3 * steps)
        playback.set_parameter(0, "alpha", alpha)
    assert wait_until(playback, lambda state: state.is_stopped).scores.points[-1] == 333
    for _ in range(10):
        playback.reset_match()
        wait_until(playback, is_at_step(0))
        assert not playback.poll_state().is_playing and playback.state.steps == 0
        playback.toggle_playing()
        wait_until(playback, lambda state: state.scores.points)


@pytest.mark.parametrize(
    ("query", "index"), [("b, n=32", 3), ("n=3", 1), ("b", 2), ("n=32, b", 3), ("=", 0), ("a", 0)]
)
def test_variant_is_found_by_substring(query, index):
    assert find_variant_by_substring(["ab, n=32", "ab, n=3", "b, n=3", "b, n=32"], query) == index


def test_unknown_variant_and_wrong_seat_count_are_rejected(worker):
    with pytest.raises(outpredict.InputError, match="no variant has 'c'"):
        find_variant_by_substring(["a", "b"], "c")
    with pytest.raises(outpredict.InputError, match="seats 2"):
        select_match_players(worker.job.variants[0], ["noisy"])
