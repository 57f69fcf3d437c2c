"""What replies gain and what they cost: `python benchmarks/replies.py [gains|safety|speed|...]`.

Wine and weather are read from the directory that OUTPREDICT_DATA names, and skipped without it.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import load_housing, measure_cpu_seconds, print_result

import outpredict
from outpredict import Points
from outpredict.plugins.registry import Registry
from outpredict.scenario.model import GameSettings
from outpredict.scenario.rules import resolve_rules
from outpredict_strategies.boosting import XGBoost
from outpredict_strategies.replies import BestReply
from outpredict_strategies.ridge import Ridge

DATA_DIRECTORY = Path(os.environ.get("OUTPREDICT_DATA", "."))
RIDGE = {"strategy": "ridge", "params": {"alpha": 100}}


def iter_tables() -> Iterator[tuple[str, dict, int]]:
    """Yield each table's name, its `data` settings and its number of repetitions."""
    yield "housing", {"source": "california-housing"}, 2
    if (wine := DATA_DIRECTORY / "winequality-white.csv").exists():
        yield "wine", {"path": wine, "target": "quality"}, 3
    rng = np.random.default_rng(2027)

    def generate_features(rows: int, width: int = 5) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        X = rng.uniform(-1.7, 1.7, (rows, width))
        signal = np.tanh(2 * X[:, 0]) + 0.5 * X[:, 1] ** 2 + 0.6 * X[:, 2] + 0.4 * X[:, 0] * X[:, 3]
        return pd.DataFrame(X).add_prefix("x"), signal, rng.normal(size=rows)

    def build_data_settings(frame: pd.DataFrame, y: np.ndarray) -> dict:
        return {"path": frame.assign(y=y), "target": "y"}

    X, signal, noise = generate_features(400)
    yield "small", build_data_settings(X, signal + 0.6 * noise), 12
    X, signal, noise = generate_features(900, 60)
    yield "wide", build_data_settings(X, signal + 0.1 * X.sum(axis=1) + 0.6 * noise), 3
    X, signal, noise = generate_features(3000)
    yield "noisy", build_data_settings(X, signal + 3 * noise), 3
    X, signal, _ = generate_features(3000)
    yield "heavy tails", build_data_settings(X, signal + 0.5 * rng.standard_t(2, 3000)), 3
    X, signal, _ = generate_features(3000)
    yield "counts", build_data_settings(X, rng.poisson(np.exp(signal / 2))), 3
    X, signal, noise = generate_features(3000)
    days = pd.date_range("2020-01-01", periods=750).repeat(4)
    yield (
        "time order",
        build_data_settings(X.assign(day=days), signal + np.linspace(0, 1, 3000) + noise),
        3,
    )
    X, signal, noise = generate_features(3000)
    town = rng.integers(12, size=3000)
    X = X.mask(rng.random(X.shape) < 0.15).assign(town=[f"t{n}" for n in town])
    yield (
        "categories and missing values",
        build_data_settings(X, signal + np.sin(town) + 0.7 * noise),
        3,
    )


def measure_payoffs(
    data: dict, player: object, rivals: list, repetitions: int, **game: object
) -> np.ndarray:
    """Return the payoff of `player` against `rivals` in each repetition of one market."""
    players = [
        {"name": "us"} | (player if isinstance(player, dict) else {"strategy": player}),
        *rivals,
    ]
    scenario = {"data": data, "players": players, "repetitions": repetitions}
    with tempfile.TemporaryDirectory() as directory:
        scenario["game"] = {"format": "market", "prize": "constant"} | game
        matches = outpredict.run(scenario, directory, 1, progress=False).matches
    return matches.query("format == 'market' and player == 'us'").payoff.to_numpy()


def measure_gains(data: dict, rival: object, repetitions: int, **game: object) -> np.ndarray:
    reply, base = (
        measure_payoffs(data, player, [rival], repetitions, **game)
        for player in ("best-reply", "xgboost")
    )
    return reply - base


def format_with_target(value: float, target: float) -> str:
    return f"{value:.3f} (target {target:g}: {'met' if value >= target else 'MISSED'})"


def report_gains() -> None:
    """Print best-reply's market share minus that of its base."""
    for title, rival, sees in (("ridge(100)", RIDGE, "past"), ("its twin", "xgboost", "live")):
        differences = []
        for name, data, repetitions in iter_tables():
            differences.append(measure_gains(data, rival, repetitions, sees=sees).mean())
            print_result(
                f"gain against {title}, {sees}: {name}", format_with_target(differences[-1], 0.04)
            )
        print_result(
            f"gain against {title}, {sees}: mean", format_with_target(np.mean(differences), 0.08)
        )


def report_safety() -> None:
    """Print best-reply's gain under the other prizes, and against unobserved rivals."""
    games = [("constant", "none"), ("floored", "none"), ("floored", "past"), ("linear", "live")]
    for name, data, repetitions in iter_tables():
        results = []
        for (prize, sees), rival in zip(games, ["xgboost", RIDGE, "xgboost", RIDGE], strict=True):
            differences = measure_gains(data, rival, repetitions, prize=prize, sees=sees)
            error = differences.std(ddof=1) / np.sqrt(len(differences))
            results.append(f"{prize}, {sees} {differences.mean():+.3f} ± {error:.3f}")
        print_result(f"gain over its base (target −0.01): {name}", "; ".join(results))


def report_linear() -> None:
    data = {"source": "california-housing", "test": 0.1, "train": 0.45}
    rival, rules = {"strategy": "ridge", "params": {"alpha": 0}}, {"prize": "floored", "scale": 1}
    mean_payoffs = measure_payoffs(
        data, "linear-reply", [rival], 20, sees="past", ties="all", **rules
    )
    print_result(
        "linear-reply against ridge(0), two-player's rules",
        format_with_target(mean_payoffs.mean(), 0.47),
    )


def report_weather() -> None:
    if not (path := DATA_DIRECTORY / "weather-srft.csv.gz").exists():
        return
    forecasters = ["CMCG", "ETA", "GASP", "GFS", "JMA", "NGPS", "TCWB", "UKMO"]
    data = {
        "path": path,
        "target": "observation",
        "rivals": forecasters,
        "time": "date",
        "test": 0.3,
    }
    data |= {"stream": "fixed", "exclude": ["station"]}
    rivals = [
        {"name": name, "strategy": "column", "params": {"name": name}} for name in forecasters
    ]
    for base in ("xgboost", "mean"):
        player = {"strategy": "best-reply", "params": {"base": base}}
        share = measure_payoffs(data, player, rivals, 1, sees="live").mean()
        print_result(f"ninth weather forecaster, built on {base}", format_with_target(share, 0.45))


def report_speed() -> None:
    X, y = load_housing()
    rows = np.random.default_rng(0).permutation(len(y))
    base_train, rival_train, stream = (
        Points(X[part], y[part]) for part in np.split(rows, [9288, 18576])
    )
    rival, rng = Ridge(alpha=100).fit(rival_train, np.random.default_rng(0)), np.random.default_rng
    BestReply().prepare()
    base_fit_seconds, base = (
        measure_cpu_seconds(lambda: XGBoost().fit(base_train, rng(0))),
        XGBoost().fit(base_train, rng(0)),
    )
    base_predict_seconds = measure_cpu_seconds(partial(base, stream))
    rules = resolve_rules(GameSettings(prize="constant"), Registry([]))
    for sees in ("none", "past", "live"):
        train = base_train.having(rivals=None if sees == "none" else rival(base_train)[:, None])
        points = stream.having(rivals=rival(stream)[:, None] if sees == "live" else None)
        fit = partial(
            BestReply().reply, train, rules.for_reply(base_train, 2, (sees == "live",)), rng(0)
        )
        reply = fit()
        fit_count = 1 + len(reply.fold_ensemble.predictors) if reply.diagnostics["replied"] else 1
        extra_seconds = (
            measure_cpu_seconds(partial(reply, points)) - fit_count * base_predict_seconds
        ) / len(points)
        fit_ratio = measure_cpu_seconds(fit) / base_fit_seconds
        results = f"fits in {fit_ratio:.1f}× its base's time (target 6×); "
        print_result(
            f"best-reply on housing, {sees}",
            f"{results}{extra_seconds * 1e6:.0f} µs a point (target 50)",
        )


def report_ridge() -> None:
    """Print the CPU time that `best-reply` adds to the fits of a `ridge` base."""
    X, y = load_housing()
    rows, rng = Points(X[:9288], y[:9288]), np.random.default_rng(0)
    train = rows.having(rivals=Ridge(alpha=100).fit(Points(X[9288:], y[9288:]), rng)(rows)[:, None])
    rules = resolve_rules(GameSettings(), Registry([])).for_reply(train, 2, (False,))
    seconds = measure_cpu_seconds(lambda: BestReply(base=Ridge()).reply(train, rules, rng))
    print_result(
        "best-reply on ridge, 9,288 rows of housing", f"{seconds:.3f} s a fit (target 0.033)"
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "linear", "weather", "gains"]:
        globals()[f"report_{part}"]()
