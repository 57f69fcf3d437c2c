"""Ridge duels, log included, per repetition on one thread. `--quick` runs the main cases."""

import sys
import warnings
from functools import partial

import numpy as np
import peers
from harness import (
    format_duration,
    load_housing,
    make_regression,
    measure_cpu_seconds,
    print_result,
    print_speedup,
    run_scenario,
)
from threadpoolctl import threadpool_limits

RULES = {"scale": 1, "ties": "all"}
OTHER_RULES = [
    {},
    {"prize": "linear", "loss": "absolute"},
    {"prize": "constant", "loss": "relative"},
    {"choice": {"logit": 4}},
    {"choice": {"logit": 1e6}},
    {"firms": 4},
    {"format": "market"},
    {"format": "solo"},
]
SMALL_TABLES = [(100, 5, 41), (20_000, 8, 2)]
"""Rows, features, and values of λ."""
OTHER_TABLES = [(4900, 11, 41), (60_000, 25, 60), (20_000, 2, 500), (3000, 2000, 20)]


def time_outpredict(data: dict, alphas: np.ndarray, repetitions: int, game: dict = RULES) -> float:
    """Return the CPU seconds per repetition of a whole run of a ridge duel over `alphas`."""
    players = [{"strategy": "ridge", "sweep": {"alpha": alphas.tolist()}}]
    scenario = {"data": data, "players": players, "game": game}
    run_scenario(scenario, repetitions=1)
    return (
        measure_cpu_seconds(lambda: run_scenario(scenario, repetitions=repetitions)) / repetitions
    )


def make_alphas(size: int) -> np.ndarray:
    return np.r_[0, np.geomspace(0.1, 1e4, size - 1)]


def compare_with_peers(
    case: str, data: dict, X, y, size: int, targets: tuple[float, float]
) -> None:
    alphas = make_alphas(size)
    repetitions = int(np.clip(1.5 / time_outpredict(data, alphas, 3) * 4, 3, 500))
    seconds = time_outpredict(data, alphas, repetitions)
    for name, losses, divisor, target in (
        ("scikit-learn", peers.compute_sklearn_losses, 100, targets[0]),
        ("NumPy", peers.compute_numpy_losses, 10, targets[1]),
    ):
        peer_seconds = min(
            peers.time_duel(losses, X, y, alphas, 1 + repetitions // divisor) for _ in range(3)
        )
        print_speedup(case, seconds, name, peer_seconds, target)


def print_cost_ratio(case: str, base: dict, changes: dict, target: float | None = None) -> None:
    """Print how many times the CPU time of the scenario `base` it takes with `changes`."""
    before, after = (
        measure_cpu_seconds(partial(run_scenario, scenario)) for scenario in (base, base | changes)
    )
    ratio = f"{after / before:.2f}×" + (f" (target: at most {target:g}×)" if target else "")
    print_result(case, f"{format_duration(after)} against {format_duration(before)}; {ratio}")


@threadpool_limits.wrap(limits=1)
def main(is_quick: bool) -> None:
    warnings.filterwarnings("ignore", module="sklearn")  # at λ = 0 on a wide table
    compare_with_peers("housing, 41 λ", {}, *load_housing(), 41, (40, 4))
    for rows, features, size in SMALL_TABLES + ([] if is_quick else OTHER_TABLES):
        frame = make_regression(rows, features)
        X, y = np.ascontiguousarray(frame.drop(columns="y")), frame.y.to_numpy()
        case = f"{rows:,} × {features:,} table, {size} λ"
        compare_with_peers(
            case, {"path": frame, "target": "y"}, X, y, size, (30, 1 if rows <= 100 else 2)
        )
    for game in [] if is_quick else OTHER_RULES:
        print_result(
            f"housing, 41 λ, {game or 'default rules'}",
            format_duration(time_outpredict({}, make_alphas(41), 100, game)),
        )
    ridges = [{"strategy": "ridge", "sweep": {"alpha": make_alphas(10).tolist()}}]
    print_cost_ratio(
        "housing, 10 λ: normal form of 3 firms over the duel",
        {"players": ridges},
        {"game": {"format": "normal-form", "firms": 3}},
        5,
    )
    rivals = {"strategy": "ridge", "sweep": {"alpha": [1, 10, 100, 300, 1000, 10_000]}}
    print_cost_ratio(
        "housing, best-reply under `past`: 6 rivals over one",
        {"players": ["best-reply", "ridge"], "game": {"sees": "past"}, "repetitions": 1},
        {"players": ["best-reply", rivals]},
    )
    boosted = {"strategy": "xgboost", "margin": 0.1}
    print_cost_ratio(
        "housing, XGBoost bids: 50 margins over one",
        {"players": [boosted], "game": {"auction": "highest-bid"}, "repetitions": 5},
        {"players": [boosted | {"margin": [index / 100 for index in range(50)]}]},
        1.2,
    )


if __name__ == "__main__":
    main("--quick" in sys.argv)
