"""`fit_shared`: which calls share a fit, and that sharing changes no result."""

import numpy as np
import pandas as pd
import pytest

import outpredict
from outpredict import Points, fit_shared
from outpredict.core.fit_cache import active_fit_cache
from outpredict_strategies import boosting
from outpredict_strategies.ridge import Ridge

ROWS = Points(np.arange(12.0).reshape(6, 2) ** 2, np.arange(6.0))


class NoisyRidge(outpredict.Strategy):
    """Ridge regression plus a bias that NumPy's global generator draws."""

    def fit(self, train, rng):
        predict, bias = Ridge().fit(train, rng), np.random.normal(0, 0.1)  # noqa: NPY002
        return lambda points: predict(points) + bias


class Constant(outpredict.Strategy):
    """Predicts the first of `values`, to which its predictor keeps no reference."""

    values: np.ndarray

    def fit(self, train, rng):
        value = float(self.values[0])
        return lambda points: np.full(len(points), value)


@pytest.fixture
def policies():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (600, 2))
    return pd.DataFrame(X, columns=["a", "b"]).assign(cost=rng.gamma(4, 10 + 10 * X[:, 0]))


def test_equal_calls_share_a_fit_only_while_a_cache_is_active():
    def fit_ridge(train):
        return fit_shared(Ridge(), train, np.random.default_rng(0))

    assert fit_ridge(ROWS) is not fit_ridge(ROWS)
    with active_fit_cache.set({}):
        assert fit_ridge(ROWS) is fit_ridge(ROWS.take(np.arange(6)).having(rivals=ROWS.X))


@pytest.mark.parametrize(
    ("strategy", "train", "seed"),
    [
        (Ridge(alpha=2), ROWS, 0),
        (Ridge(), ROWS, 1),
        (Ridge(), ROWS.having(y=ROWS.y[::-1]), 0),
        (Ridge(), Points(ROWS.X[::-1], ROWS.y), 0),
        (Ridge(), ROWS.having(weight=ROWS.y + 1), 0),
        (Ridge(), ROWS.having(unit=np.arange(6)), 0),
        (Ridge(), ROWS.having(quantiles=(0.1, 0.9)), 0),
    ],
)
def test_fit_shared_refits_if_any_argument_differs(strategy, train, seed):
    with active_fit_cache.set({}):
        first = fit_shared(Ridge(), ROWS, np.random.default_rng(0))
        assert fit_shared(strategy, train, np.random.default_rng(seed)) is not first


def test_temporary_array_parameters_get_different_fits():
    with active_fit_cache.set({}):
        for value in range(10):  # a freed array's address is reused by the next
            predict = fit_shared(Constant(values=np.full(1, value)), ROWS, np.random.default_rng(0))
            assert predict(ROWS)[0] == value


def test_booster_count_is_independent_of_the_rivals_margins(play, policies, monkeypatch):
    sweeps = []

    class CountedSweep(boosting.BoosterSweep):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            sweeps.append(self)

    monkeypatch.setattr(boosting, "BoosterSweep", CountedSweep)
    counts = []
    for margins in ([0.1], [0.1, 0.25, 0.4]):
        players = ["best-reply", {"strategy": "ridge", "margin": margins}]
        game = {"auction": "lowest-price", "sees": "past"}
        play(players, data={"path": policies, "target": "cost"}, game=game, repetitions=1)
        counts.append(len(sweeps) - sum(counts))
    assert counts[0] == counts[1] > 0


def test_reply_in_a_run_equals_its_single_match_with_a_base_that_uses_global_state(play, policies):
    reply = {"name": "reply", "strategy": "best-reply", "params": {"base": NoisyRidge()}}
    game = {"sees": "past", "prize": "constant"}
    settings = {"data": {"path": policies, "target": "cost"}, "game": game}
    players = ["mean", "ridge", reply]
    matches = play(players, repetitions=1, **settings).matches
    world = outpredict.world({"players": players, **settings}, ["reply", "ridge"])
    world.run_model()
    expected = matches.query("player == 'reply' and rival == 'ridge' and seat == 0")
    (firm,) = (agent for agent in world.agents if agent.name == "reply")
    assert firm.loss == pytest.approx(expected.loss.item(), rel=1e-12)
