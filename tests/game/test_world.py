import gc
import subprocess
import sys
import threading
import weakref

import cloudpickle
import mesa
import numpy as np
import pytest

import outpredict

DATA = {"test": 333, "train": 80}


class UniformNoise(outpredict.Strategy):
    def fit(self, train, rng):
        return lambda points: 4 * np.random.random(len(points))  # noqa: NPY002


@pytest.mark.parametrize("feedback", ["none", "winner"])
def test_world_matches_logged_match(play, feedback):
    players, game = ["ridge", UniformNoise], {"feedback": feedback}
    logged = play(players, data=DATA, game=game).matches.query("repetition == 1 and match == 2")
    scenario = {"players": players, "data": DATA, "game": game}
    world = outpredict.world(scenario, ["UniformNoise", "ridge"], repetition=1)
    assert isinstance(world, mesa.Model) and world.now == 0
    collector = mesa.DataCollector({"now": "now"}, {"name": "name", "payoff": "payoff"})
    while world.running:
        np.random.random()  # noqa: NPY002 (the user's draws change nothing)
        world.step()
        collector.collect(world)
    assert len(collector.get_model_vars_dataframe()) > 20
    last = collector.get_agent_vars_dataframe().tail(2)
    assert list(last.name) == list(logged.player)
    np.testing.assert_allclose(last.payoff, logged.payoff)


def test_world_has_agent_per_seat_with_shared_fits():
    scenario = {"players": ["ridge"], "data": {"training": "shared"}, "game": {"firms": 5}}
    world = outpredict.world(scenario)
    world.run_model()
    assert [firm.seat for firm in world.agents] == list(range(5))
    assert [firm.share for firm in world.agents] == pytest.approx([0.2] * 5)


def test_world_close_frees_fits_without_gc():
    world = outpredict.world({"players": ["ridge"], "data": DATA, "game": {"feedback": "all"}})
    world.run_model()
    fitted = weakref.ref(world.firms[0].fitted)
    gc.disable()
    try:
        world.close()
        assert fitted() is None
    finally:
        gc.enable()


def test_local_strategy_class_pickles_without_enclosing_variables():
    unpicklable = [threading.Lock()]  # noqa: F841

    class Local(outpredict.Strategy):
        def fit(self, train, rng): ...

    assert cloudpickle.loads(cloudpickle.dumps(Local())) == Local()


def test_world_imports_the_rest_of_mesa_only_on_use():
    code = (
        "import sys, outpredict; world = outpredict.world({'players': ['mean', 'ridge']})\n"
        "print('networkx' in sys.modules)\n"
        "import mesa; from mesa.experimental import continuous_space\n"
        "print(isinstance(world, mesa.Model), mesa.space.SingleGrid(2, 3, False).height)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.split() == ["False", "True", "3"], result.stderr
