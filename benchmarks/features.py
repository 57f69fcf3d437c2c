"""Weights, auctions, the normal form and forecast layouts, at a usual size and at ten times that.

    python benchmarks/features.py [TEXT_IN_CASE_NAME...]

Each case is timed from a file to its answer: in CPU time through the Python API, with a built-in
strategy and with a plain plugin, and in wall time through the command line, with the report.
The ratio is the CPU time of the peer, a script without a log, over that of the API.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pandas as pd
from compare import run_peer
from harness import (
    format_duration,
    make_regression,
    measure_cpu_seconds,
    measure_process,
    print_result,
)
from ruamel.yaml import YAML
from runs import PLUGIN
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import outpredict

ROW_COUNT, REPETITIONS, ORIGIN_COUNT, HORIZON, MODEL_COUNT = 20_000, 20, 10, 4, 5
LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
SWEEPS = {"ridge": {"alpha": np.geomspace(1, 1e4, 10).tolist()}, "plain": {"power": [1, 2, 3, 4]}}


def make_policies(row_count: int) -> pd.DataFrame:
    """Return features, a positive `cost`, an `exposure`, and a `competitor`'s noisy quote."""
    table, rng = make_regression(row_count, 12, seed=29), np.random.default_rng(29)
    cost = 100 * np.exp(0.3 * table.pop("y").clip(-6, 6))
    table["region"] = rng.choice(list("ABCDEFGH"), row_count)
    quote = (1.2 * cost * rng.lognormal(0, 0.3, row_count)).round()
    return table.assign(
        cost=cost.round(2), exposure=rng.lognormal(size=row_count), competitor=quote
    )


def build_weighted_duel(strategy: str) -> dict:
    players = [{"strategy": strategy, "sweep": SWEEPS[strategy]}]
    return {"data": {"weight": "exposure", "exclude": ["competitor"]}, "players": players}


def build_auction(strategy: str) -> dict:
    players = [{"strategy": strategy, "margin": [index / 100 for index in range(50)]}]
    data = {"exclude": ["competitor", "exposure"]}
    return {"data": data, "players": players, "game": {"auction": "lowest-price"}}


def build_quoting_reply(strategy: str) -> dict:
    players = [
        {"strategy": strategy, "margin": [0, 0.1, 0.2, 0.3, 0.4]},
        {"strategy": "best-reply", "params": {"base": strategy}},
        {"name": "competitor", "strategy": "column"},
    ]
    data = {"rivals": ["competitor"], "exclude": ["exposure"]}
    game = {"auction": "lowest-price", "sees": "past"}
    return {"data": data, "players": players, "game": game, "repetitions": 1}


def build_normal_form(strategy: str) -> dict:
    players = [{"strategy": strategy, "sweep": SWEEPS[strategy]}]
    data = {"exclude": ["competitor", "exposure"]}
    return {"data": data, "players": players, "game": {"format": "normal-form", "firms": 3}}


def make_nixtla_table(row_count: int) -> pd.DataFrame:
    """Return about `row_count` rows of cross-validation windows, with a column for each model."""
    shape = (row_count // (ORIGIN_COUNT * HORIZON), ORIGIN_COUNT, HORIZON)
    (series, origin, step), rng = np.indices(shape).reshape(3, -1), np.random.default_rng(29)
    cutoff = pd.Timestamp("2025-01-04") + pd.to_timedelta(7 * HORIZON * origin, "D")
    table = pd.DataFrame({"unique_id": np.char.add("s", series.astype(str))})
    table["ds"], table["cutoff"] = cutoff + pd.to_timedelta(7 * (step + 1), "D"), cutoff
    table["y"] = rng.lognormal(5, 1, shape[0])[series] * rng.lognormal(0, 0.2, len(table))
    for index in range(MODEL_COUNT):
        table[f"Model{index}"] = table.y * rng.lognormal(0, 0.1 + index / 50, len(table))
    return table.round(dict.fromkeys(table.columns[3:], 2))


def make_scoringutils_table(row_count: int) -> pd.DataFrame:
    """Return about 10 × `row_count` rows, one for each quantile of each model's forecast."""
    wide = make_nixtla_table(10 * row_count // (MODEL_COUNT * len(LEVELS)))
    names = {"unique_id": "location", "ds": "target_end_date", "cutoff": "forecast_date"}
    table = wide.rename(columns=names | {"y": "observed"})
    table = table.melt([*names.values(), "observed"], var_name="model", value_name="predicted")
    table = table.merge(pd.Series(LEVELS, name="quantile_level"), how="cross")
    return table.assign(predicted=(table.predicted * (0.8 + 0.4 * table.quantile_level)).round(2))


def run_peer_scenario(path: Path) -> None:
    """Play the ridge scenario in the file `path` with scikit-learn and NumPy, and keep no log."""
    scenario = YAML(typ="safe").load(path)
    table, (player,) = pd.read_csv(path.with_name(scenario["data"]["path"])), scenario["players"]
    y, weight = table.pop("cost").to_numpy(), table.pop("exposure").to_numpy()
    weight = weight if "weight" in scenario["data"] else np.ones(len(y))
    X = StandardScaler().fit_transform(pd.get_dummies(table.drop(columns="competitor")))
    alphas, rng = player.get("sweep", {"alpha": [1.0]})["alpha"], np.random.default_rng(0)
    for _ in range(scenario["repetitions"]):
        test, train = np.split(rng.permutation(len(y)), [len(y) // 10])
        predictions = np.array(
            [  # one fit for all penalties, with a copy of the target for each
                Ridge(np.array(alphas))
                .fit(X[rows], np.tile(y[rows, None], len(alphas)), weight[rows])
                .predict(X[test])
                .T.reshape(len(alphas), -1)
                for rows in np.array_split(train, scenario.get("game", {}).get("firms", 2))
            ]
        )
        if "margin" in player:
            costs = np.maximum(predictions * (1 + np.array(player["margin"])[:, None]), 0)
            prizes = costs - y[test]
        else:
            costs = (predictions - y[test]) ** 2 / y[test].var()
            prizes = np.maximum(1 - costs, 0)
        for seat, rivals in enumerate(np.delete(costs, s, axis=0) for s in range(len(costs))):
            lowest = reduce(lambda a, b: np.minimum(a[:, None], b).reshape(-1, len(test)), rivals)
            for cost, prize in zip(costs[seat], prizes[seat], strict=True):
                _ = (cost < lowest) @ np.column_stack([prize * weight[test], weight[test]])


def compare_with_peer(path: Path) -> None:
    """Rank the models of the file `path` with pandas and NumPy, with intervals by series only."""
    table = pd.read_csv(path)
    if "quantile_level" in table:
        error, level = table.observed - table.predicted, table.quantile_level
        table["loss"] = np.maximum(level * error, (level - 1) * error)
        losses = table.pivot_table(
            "loss", ["location", "target_end_date", "forecast_date"], "model"
        )
        table = losses.reset_index().rename(columns={"location": "unique_id"}).assign(y=0.0)
    names = [f"Model{index}" for index in range(MODEL_COUNT)]
    run_peer(table.rename(columns={"unique_id": "series", "y": "truth"}), names)


def run_scenario_file(path: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        outpredict.run(path, directory, 1, progress=False).advice()


def compare_file(path: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        outpredict.compare(path, out=directory, progress=False).advice()


def write_scenario(build: Callable[[str], dict], strategy: str, table: Path) -> Path:
    """Write the scenario that `build` returns for `strategy`, on the file `table`, beside it."""
    (plugin := table.with_name("plain.py")).write_text(PLUGIN)
    scenario = {"repetitions": REPETITIONS, "plugins": [plugin.name] * (strategy == "plain")}
    scenario |= build(strategy)
    scenario["data"] |= {"path": table.name, "target": "cost"}
    YAML(typ="safe").dump(scenario, path := table.with_name(f"{strategy}.yaml"))
    return path


def time_scenario(build: Callable[[str], dict], table: Path, row_count: int) -> dict[str, float]:
    make_policies(row_count).to_csv(table, index=False)
    built_in, plugin = (write_scenario(build, strategy, table) for strategy in SWEEPS)
    is_slow = build is build_quoting_reply  # and it has no peer
    seconds = {
        "API": measure_cpu_seconds(partial(run_scenario_file, built_in), 1 if is_slow else 2),
        "plugin": measure_cpu_seconds(partial(run_scenario_file, plugin), 1),
        "CLI": measure_process("-m", "outpredict", "run", built_in)[0],
    }
    if not is_slow:
        seconds["peer"] = measure_cpu_seconds(partial(run_peer_scenario, built_in), 2)
    return seconds


def time_layout(
    make: Callable[[int], pd.DataFrame], table: Path, row_count: int
) -> dict[str, float]:
    make(row_count).to_csv(table, index=False)
    return {
        "API": measure_cpu_seconds(partial(compare_file, table), 2),
        "CLI": measure_process("-m", "outpredict", "compare", table)[0],
        "peer": measure_cpu_seconds(partial(compare_with_peer, table), 2),
    }


CASES = {
    "weighted duel": partial(time_scenario, build_weighted_duel),
    "auction of 50 margins": partial(time_scenario, build_auction),
    "best-reply among 5 margins": partial(time_scenario, build_quoting_reply),
    "normal form of 3 firms": partial(time_scenario, build_normal_form),
    "Nixtla table": partial(time_layout, make_nixtla_table),
    "scoringutils table": partial(time_layout, make_scoringutils_table),
}


@threadpool_limits.wrap(limits=1)
def main(*texts: str) -> None:
    for case, time_case in CASES.items():
        for factor in (1, 10) if all(text in case for text in texts) else ():
            with tempfile.TemporaryDirectory() as directory:
                seconds = time_case(Path(directory, "table.csv"), factor * ROW_COUNT)
            times = "; ".join(f"{name} {format_duration(s)}" for name, s in seconds.items())
            ratio = f"; {seconds['peer'] / seconds['API']:.2f}×" if "peer" in seconds else ""
            print_result(f"{case}, {factor}× the size", times + ratio)


if __name__ == "__main__":
    main(*sys.argv[1:])
