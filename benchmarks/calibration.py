"""False-positive rates, power and coverage, on generated tables whose true results are known.

    python benchmarks/calibration.py [TABLE_COUNT [FIRST_SEED [PART...]]]

The parts are the keys of `PARTS`. Settings that aren't named are defaults, except that ten
learners, and `tune`, play 20 repetitions to save time.
"""

import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from harness import print_result
from scipy.signal import lfilter

import outpredict

ROW_COUNT, AUTOCORRELATION = 500, 0.95
KINDS = ("independent rows", "repeated entities", "copied rows", "autocorrelated series")
COEFFICIENTS, SCALE = [1, 0.6], 2.5
"""The coefficients of the two learners whose true gain is known, and their `game.scale`."""
FEW_REPETITIONS = {"repetitions": 20}
WINNER_PATTERN = re.compile(
    r"^(Best|Most accurate)[^:]*: '[^']*', with|^Cost|^Equilibrium: all firms pick '"
    r"|is the best reply to (?!all)|leader is|\bDeploy |most accurate choice is"
)
"""Matches a statement that one player is better. That it pays to differ from a rival is true."""


class Line(outpredict.Strategy):
    """A least-squares line on one feature."""

    feature: str

    def fit(self, train, rng):
        column = train.columns.index(self.feature)
        slope, intercept = fit_line(train.X[:, column], train.y)
        return lambda points: slope * points.X[:, column] + intercept


def fit_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept of the least-squares line of `y` on `x`."""
    centered = x - x.mean()
    slope = centered @ y / (centered @ centered)
    return slope, y.mean() - slope * x.mean()


def draw_normals(
    kind: str, rng: np.random.Generator, width: int, row_count: int = ROW_COUNT
) -> np.ndarray:
    """Return `width` independent standard normal columns, whose rows are dependent by `kind`."""
    if kind == "repeated entities":  # five rows each, which share 80% of their variance
        shared = rng.normal(size=(row_count // 5, width)).repeat(5, axis=0)
        return np.sqrt(0.8) * shared + np.sqrt(0.2) * rng.normal(size=(row_count, width))
    if kind == "copied rows":
        return np.tile(rng.normal(size=(row_count // 4, width)), (4, 1))
    if kind == "autocorrelated series":
        shocks = np.sqrt(1 - AUTOCORRELATION**2) * rng.normal(size=(row_count + 200, width))
        return lfilter([1], [1, -AUTOCORRELATION], shocks, axis=0)[-row_count:]
    return rng.normal(size=(row_count, width))


def build_table(kind: str, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return `columns` with the ID or date column that a real table of this `kind` would have."""
    frame = pd.DataFrame(columns)
    if kind == "repeated entities":
        frame["customer_id"] = np.arange(ROW_COUNT) // 5
    if kind == "autocorrelated series":
        frame["date"] = pd.date_range("2020-01-01", periods=ROW_COUNT)
    return frame


def build_learner_scenario(
    kind: str, seed: int, coefficients: list[float], has_rival: bool = False
) -> dict:
    """Return a scenario with a feature, and a `Line` on it, for each of `coefficients`."""
    rng = np.random.default_rng(seed)
    *features, noise, error = draw_normals(kind, rng, len(coefficients) + 2).T
    columns = {f"x{i}": x for i, x in enumerate(features)}
    players = [{"name": name, "strategy": Line, "params": {"feature": name}} for name in columns]
    columns["y"] = coefficients @ np.array(features) + noise
    data = {"target": "y"}
    if has_rival:
        columns["them"] = columns["y"] + np.linalg.norm(coefficients) * error
        players.append({"name": "them", "strategy": "column"})
        data["rivals"] = "them"
    return {"seed": seed, "data": data | {"path": build_table(kind, columns)}, "players": players}


def build_published_scenario(kind: str, seed: int, error_sds: list[float]) -> dict:
    """Return a scenario with a published player, with independent errors, for each of these sds."""
    y, *errors = draw_normals(kind, np.random.default_rng(seed), len(error_sds) + 1).T
    columns = {f"f{i}": y + error_sds[i] * error for i, error in enumerate(errors)}
    players = [{"name": name, "strategy": "column", "params": {"name": name}} for name in columns]
    data = {"path": build_table(kind, columns | {"y": y}), "target": "y", "rivals": list(columns)}
    return {"seed": seed, "data": data, "players": players}


def build_clustered_scenario(seed: int, key: str, cluster_count: int, are_learners: bool) -> dict:
    """Return two equal players whose errors in a cluster share a term of three times the noise.

    `key` is `group` or `time`: what the `cluster_count` clusters of 60 rows are.
    """
    rng, cluster = np.random.default_rng(seed), np.arange(cluster_count).repeat(60)
    y = 10 * rng.normal(size=len(cluster))
    errors = 3 * rng.normal(size=(2, cluster_count))[:, cluster] + rng.normal(size=(2, len(y)))
    columns = {"first": y + errors[0], "second": y + errors[1]}
    table = pd.DataFrame(columns | {"y": y, "cluster": cluster})
    data = {"path": table, "target": "y", "group": False, "time": False} | {key: "cluster"}
    data |= {"training": "shared"} if are_learners else {"rivals": list(columns)}
    strategy, parameter = (Line, "feature") if are_learners else ("column", "name")
    players = [{"name": c, "strategy": strategy, "params": {parameter: c}} for c in columns]
    return {"seed": seed, "data": data, "players": players}


@contextmanager
def run_temporarily(scenario: dict, **changes: object) -> Iterator[outpredict.Run]:
    """Run `scenario`, with the settings `changes`, into a temporary directory."""
    with tempfile.TemporaryDirectory() as directory:
        yield outpredict.run(scenario, directory, 1, set=changes, progress=False)


def count_false_winners(
    kind: str, seeds: range, player_count: int, are_learners: bool
) -> tuple[int, int]:
    """Count the tables on which the advice, and the findings, name one of some equal players."""
    advice_count = findings_count = 0
    for seed in seeds:
        if are_learners:
            scenario = build_learner_scenario(kind, seed, [1] * player_count)
            scenario |= FEW_REPETITIONS if player_count > 2 else {}
        else:
            scenario = build_published_scenario(kind, seed, [0.5] * player_count)
        with run_temporarily(scenario) as run:
            advice_count += bool(WINNER_PATTERN.search(str(run.advice())))
            findings_count += any(map(WINNER_PATTERN.search, run.findings()))
    return advice_count, findings_count


def count_false_gains(kind: str, seeds: range, player_count: int) -> int:
    """Count the tables on which `tune` confirms a gain over the first of some equal candidates."""
    scenarios = (
        build_learner_scenario(kind, seed, [1] * player_count, has_rival=True) | FEW_REPETITIONS
        for seed in seeds
    )
    # A best response would have a true gain, so none is entered.
    options = {"baseline": "x0", "replies": False, "workers": 1, "progress": False}
    return sum(outpredict.tune(scenario, **options).confirmed for scenario in scenarios)


def compute_true_gain(kind: str, draw_count: int = 4000) -> float:
    """Return the first learner's lead in a duel's standings, by NumPy on fresh data."""
    rng, gains = np.random.default_rng(0), []
    row_count = 160 if kind == "autocorrelated series" else 220  # about a seat's training size
    for _ in range(draw_count):
        *seats, test = (draw_normals(kind, rng, 3, row_count) for _ in range(3))
        losses = np.empty((2, 2, row_count))
        for seat, player in np.ndindex(2, 2):
            slope, intercept = fit_line(seats[seat][:, player], seats[seat] @ [*COEFFICIENTS, 1])
            error = slope * test[:, player] + intercept - test @ [*COEFFICIENTS, 1]
            losses[seat, player] = error**2 / SCALE
        loss, rival_loss = losses[0][:, None], losses[1][None]
        payoff = (np.maximum(1 - loss, 0) * (loss < rival_loss)).mean(axis=(1, 2))
        gains.append(payoff[0] - payoff[1])
    return float(np.mean(gains))


def count_detected_leads(seeds: range, are_learners: bool) -> tuple[int, int]:
    """Count the tables on which a true lead is significant: by default, and in 200 repetitions."""
    counts = [0, 0]
    for seed in seeds:
        if are_learners:
            scenario = build_learner_scenario(KINDS[0], seed, [1, 0.64])
        else:
            scenario = build_published_scenario(KINDS[0], seed, [0.5, 0.612])
        for index, changes in enumerate(({}, {"repetitions": 200, "data.test": 0.1})):
            with run_temporarily(scenario, **changes) as run:
                weaker = scenario["players"][1]["name"]
                counts[index] += int(run.standings().set_index("player").behind[weaker])
    return counts[0], counts[1]


def count_advice_outcomes(kind: str, seeds: range, true_gain: float) -> tuple[int, int, int]:
    """Count the tables on which the advice is significant, also right, and covers `true_gain`."""
    counts = np.zeros(3, int)
    for seed in seeds:
        scenario = build_learner_scenario(kind, seed, COEFFICIENTS)
        with run_temporarily(scenario, **{"game.scale": SCALE}) as run:
            advice = run.advice()
        gain = true_gain if advice.deploy == "x0" else -true_gain
        is_significant, (low, high) = (
            advice.deploy is not None and not advice.level,
            advice.interval,
        )
        counts += is_significant, is_significant and gain > 0, low <= gain <= high
    return tuple(counts.tolist())


def format_rate(count: int, total: int) -> str:
    return f"{count} of {total} ({count / max(total, 1):.1%})"


def measure_false_winners(seeds: range, player_count: int) -> None:
    for kind in KINDS:
        for name in ("learners", "published"):
            counts = count_false_winners(kind, seeds, player_count, name == "learners")
            advice, findings = (format_rate(count, len(seeds)) for count in counts)
            print_result(
                f"{player_count} equal {name}, {kind}", f"advice {advice}; findings {findings}"
            )


def count_clustered_leaders(seeds: range, *settings: object) -> int:
    """Count the tables of `build_clustered_scenario`, with `settings`, that have a leader."""
    count = 0
    for seed in seeds:
        with run_temporarily(build_clustered_scenario(seed, *settings)) as run:
            count += bool(run.standings().behind.any())
    return count


def measure_few_clusters(seeds: range) -> None:
    for key, name in product(("group", "time"), ("learners", "published")):
        for size in (3, 4, 6, 12):
            count = count_clustered_leaders(seeds, key, size, name == "learners")
            rate = format_rate(count, len(seeds))
            print_result(f"2 equal {name}, {size} clusters by {key}", f"a leader on {rate}")


def measure_false_gains(seeds: range) -> None:
    for kind in KINDS:
        for player_count in (2, 10):
            rate = format_rate(count_false_gains(kind, seeds, player_count), len(seeds))
            print_result(f"tune, {player_count} equal candidates, {kind}", f"confirmed {rate}")


def measure_power(seeds: range) -> None:
    for name in ("learners", "published"):
        counts = count_detected_leads(seeds, name == "learners")
        default, longer = (format_rate(count, len(seeds)) for count in counts)
        print_result(
            f"a true lead found, {name}", f"by default {default}; with 200 repetitions {longer}"
        )


def measure_gain_coverage(seeds: range) -> None:
    for kind in KINDS:
        gain = compute_true_gain(kind)
        significant, right, covered = count_advice_outcomes(kind, seeds, gain)
        rates = format_rate(right, significant), format_rate(covered, len(seeds))
        print_result(
            f"a true gain of {gain:.3f}, {kind}", "right {}; interval covers {}".format(*rates)
        )


PARTS = {
    "equal": partial(measure_false_winners, player_count=2),
    "ten": partial(measure_false_winners, player_count=10),
    "few": measure_few_clusters,
    "tuned": measure_false_gains,
    "power": measure_power,
    "unequal": measure_gain_coverage,
}


def run_parts(
    parts: dict[str, Callable[[range], None]],
    table_count: str = "10",
    first_seed: str = "0",
    *names: str,
) -> None:
    """Run the `parts` with these `names`, or all, on `table_count` seeds from `first_seed` on."""
    seeds = range(int(first_seed), int(first_seed) + int(table_count))
    for name in names or parts:
        parts[name](seeds)


if __name__ == "__main__":
    run_parts(PARTS, *sys.argv[1:])
