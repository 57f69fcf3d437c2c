"""Whole runs: what Outpredict adds to a plugin's time, workers, start-up, scaling and memory."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import (
    format_duration,
    make_regression,
    measure_cpu_seconds,
    measure_process,
    print_result,
    print_speedup,
    run_scenario,
)
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import outpredict
from outpredict.execution.recording import Recorder
from outpredict.execution.scheduling import scheduler

RUN = ("-m", "outpredict", "run")
SMALL_RUN = (*RUN, "two-player", "--set", "repetitions=20")
IMPORTS = ("-c", "import numpy, pandas, numba, pyarrow")
PLUGIN = """
import numpy as np, outpredict

class Plain(outpredict.Strategy):
    power: int = 1

    def fit(self, train, rng):
        def expand(points):
            return np.c_[np.log1p(np.abs(points.X)) ** self.power, np.ones(len(points))]

        weights = np.linalg.lstsq(expand(train), train.y)[0]
        return lambda points: expand(points) @ weights

@outpredict.hookimpl
def outpredict_strategies():
    return {"plain": Plain}
"""


def measure_overhead(directory: Path) -> None:
    """Print a run's wall time beyond that of its players' calls. `directory` holds the plugin."""
    (plugin := directory / "plain.py").write_text(PLUGIN)
    entries = {
        "plain plugins": lambda k: {"strategy": "plain", "params": {"power": 1 + k}},
        "scikit-learn Ridge": lambda k: {"strategy": Ridge(1.0 + k)},
        "scikit-learn trees": lambda k: {"strategy": DecisionTreeRegressor(max_depth=1 + k % 4)},
    }
    for name, entry in entries.items():
        for size in (2, 10, 41):
            players = [{"name": f"p{k}", **entry(k)} for k in range(size)]
            scenario = {"plugins": [plugin], "players": players}
            run_scenario(scenario, repetitions=1)
            repetitions = (300 if "trees" in name else 3000) // size
            with tempfile.TemporaryDirectory() as out:
                start = time.perf_counter()
                run = outpredict.run(scenario, out, 1, set={"repetitions": repetitions})
                total_seconds = time.perf_counter() - start
                player_seconds = run.timings.fit_seconds + run.timings.play_seconds
            overhead = total_seconds / player_seconds.sum() - 1
            summary = (
                f"{overhead:+.1%} on {format_duration(player_seconds.mean())} a player and seat"
            )
            print_result(f"duel of {size} {name}", summary)


def measure_rule_variants() -> None:
    """Time six variants that differ only in their rules, against one."""
    rules = {"game.prize": ["floored", "linear", "constant"], "game.loss": ["squared", "absolute"]}
    ridges = [{"strategy": "ridge", "sweep": {"alpha": [0, 10, 30, 100, 300, 1000]}}]
    for case, players, repetitions in (
        ("xgboost", ["xgboost", "ridge"], 8),
        ("ridge", ridges, 400),
    ):
        one = {"players": players, "repetitions": repetitions}
        alone, six = (
            measure_cpu_seconds(lambda s=s: run_scenario(s), 2)
            for s in (one, one | {"vary": rules})
        )
        summary = f"{format_duration(six)}; one {format_duration(alone)}; "
        summary += f"{six / alone:.2f}× as long (target 1.3×)"
        print_result(f"six sets of rules, {case}", summary)


def measure_added_player() -> None:
    """Time adding a quick player to a finished run of a slow one, against a fresh run of all."""
    scenario = {"data": {"path": make_regression(1030, 8), "target": "y"}, "repetitions": 20}
    before, after = (scenario | {"players": ["xgboost", *names]} for names in ([], ["mean"]))
    with tempfile.TemporaryDirectory() as out:
        outpredict.run(before, out, 1)
        seconds = measure_cpu_seconds(lambda: outpredict.run(after, out, 1, resume=True), 1)
    print_speedup(
        "add a player with --resume",
        seconds,
        "a fresh run",
        measure_cpu_seconds(lambda: run_scenario(after), 1),
    )


def measure_workers() -> None:
    for case, scenario, repetitions in (
        ("two-player", "two-player", 25_000),
        ("xgboost duel", "{players: [ridge, xgboost]}", 100),
        ("short run", "two-player", 1500),
    ):
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            print(scenario, file=file, flush=True)
            name = file.name if "{" in scenario else scenario
            command = (*RUN, name, "--no-report", "--set", f"repetitions={repetitions}")
            one, two, default = (
                measure_process(*command, *more)[0]
                for more in (["--workers", 1], ["--workers", 2], [])
            )
        print_speedup(f"{case}, two workers", two, "one", one, 1.7 if one > 20 else None)
        print_speedup(f"{case}, the default", default, "one", one)


def measure_scheduler() -> None:
    """The scheduler logs one task's results at a time, which bounds its number of workers."""
    finish = scheduler.Scheduler.finish_task

    def time_finish_task(self, task, result):
        start = time.perf_counter()
        finish(self, task, result)
        timings.append((time.perf_counter() - start, result.seconds))

    for size in (6, 41):
        sweep, timings = {"alpha": {"log": [1, 1000], "steps": size}}, []
        with patch.object(scheduler.Scheduler, "finish_task", time_finish_task):
            run_scenario({"players": [{"strategy": "ridge", "sweep": sweep}], "repetitions": 3000})
        logging_seconds, task_seconds = np.mean(timings[1:], axis=0)
        summary = f"{format_duration(logging_seconds)} of a task's {format_duration(task_seconds)}"
        summary += f": {task_seconds / logging_seconds:.0f} workers"
        print_result(f"the scheduler, in a duel of {size} λ", summary)


def time_command(*arguments: object) -> float:
    """Return the least wall time of three runs of `python` with `arguments`."""
    return min(measure_process(*arguments)[0] for _ in range(3))


def print_ratio(case: str, seconds: float, peer: str, peer_seconds: float, limit: float) -> None:
    """Print `seconds` as a multiple of `peer_seconds`, which should be at most `limit`."""
    ratio = seconds / peer_seconds
    target = f"target {limit:g}×: {'met' if ratio <= limit else 'MISSED'}"
    print_result(
        case,
        f"{format_duration(seconds)}; {peer} {format_duration(peer_seconds)}; "
        f"{ratio:.2f}× ({target})",
    )


def write_forecasts(directory: Path, forecaster_count: int) -> tuple[object, ...]:
    """Write a table of 1,000 rows in `directory`, and return the arguments that compare it."""
    rng = np.random.default_rng(0)
    truth, scales = rng.normal(size=1000), np.linspace(0.2, 1, forecaster_count)
    table = pd.DataFrame(truth[:, None] + rng.normal(size=(1000, forecaster_count)) * scales)
    table.add_prefix("model_").assign(truth=truth).to_csv(path := directory / "f.csv", index=False)
    return "-m", "outpredict", "compare", path, "--truth", "truth"


def measure_startup(directory: Path) -> None:
    """Time the first commands that a user tries, against importing the libraries alone."""
    imports, warm = time_command(*IMPORTS), time_command(*SMALL_RUN)
    print_ratio("run, 20 repetitions, with its report", warm, "the imports", imports, 2.7)
    print_result("  without its report", format_duration(time_command(*SMALL_RUN, "--no-report")))
    cold = measure_process(*SMALL_RUN, NUMBA_CACHE_DIR=str(directory / "cache"))[0]
    print_result("  the first after installing", f"{format_duration(cold - warm)} more")
    seconds = time_command(*write_forecasts(directory, 4))
    print_ratio("compare, 1,000 rows, with its report", seconds, "the imports", imports, 2)


def measure_logging() -> None:
    """Time the logging of a small duel's repetitions, against writing its rows with pandas."""
    repetition_count, durations = 2000, []
    players = [{"strategy": "ridge", "sweep": {"alpha": [0, 100]}}]
    scenario = {"players": players, "data": {"train": 100, "test": 100}}

    def add_timer(method):
        def call_method(*arguments):
            start = time.process_time()
            result = method(*arguments)
            durations.append(time.process_time() - start)
            return result

        return call_method

    run_scenario(scenario, repetitions=2)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name in ("record_split", "record_world", "encode_tables"):
            stack.enter_context(patch.object(Recorder, name, add_timer(getattr(Recorder, name))))
        start = time.process_time()
        run = outpredict.run(scenario, directory / "run", 1, set={"repetitions": repetition_count})
        total_seconds = time.process_time() - start
        names = ("matches", "scales", "seats", "timings")
        tables = [run.directory.read_table(name).to_pylist() for name in names]
        peer = measure_cpu_seconds(
            lambda: [pd.DataFrame(t).to_parquet(directory / "t") for t in tables]
        )
    logging_seconds = sum(durations) / repetition_count
    print_speedup(
        "logging a repetition", logging_seconds, "pandas, given dicts", peer / repetition_count
    )
    print_result(
        "  the whole repetition, 2 λ on 100 rows", format_duration(total_seconds / repetition_count)
    )


def measure_comparison_memory(directory: Path) -> None:
    """Print the peak memory of comparing 1,000 forecasters, with the report."""
    megabytes, imports = (
        measure_process(*write_forecasts(directory, 1000))[1],
        measure_process(*IMPORTS)[1],
    )
    target = f"target 1,000 MB: {'met' if megabytes < 1000 else 'MISSED'}"
    summary = f"{megabytes:,.0f} MB; the imports {imports:.0f} MB ({target})"
    print_result("compare, 1,000 forecasters of 1,000 rows", summary)


def measure_commands(directory: Path) -> None:
    """Time a small run from Python, and each other command on a small run in `directory`."""
    api = "import outpredict as o; o.run('two-player', set={'repetitions': 20}).standings()"
    print_result("a run from Python, to its standings", format_duration(time_command("-c", api)))
    outpredict.run(
        "two-player", out := directory / "run", set={"repetitions": 200, "log.points": True}
    )
    for command in (
        ["--help"],
        ["list"],
        ["check", "two-player"],
        ["new", "strategy", "mine"],
        ["analyze", out],
        ["report", out],
        ["export", out, "--table", "matches"],
        ["rescore", out, "--set", "game.prize=linear", "--no-report"],
        ["tune", "two-player", "--set", "repetitions=200"],
    ):
        print_result(
            f"outpredict {command[0]}", format_duration(time_command("-m", "outpredict", *command))
        )


def measure_scaling() -> None:
    players = [{"strategy": "ridge", "sweep": {"alpha": [0, 10, 100]}}]

    def build_table_scenario(rows, **data):
        return {
            "data": {"path": make_regression(rows, 10), "target": "y", **data},
            "repetitions": 5,
        }

    for case, sized, sizes in (
        ("rows", build_table_scenario, (50_000, 500_000, 5_000_000)),
        (
            "points",
            lambda n: build_table_scenario(n + 200, test=n, train=100),
            (50_000, 500_000, 5_000_000),
        ),
        ("repetitions", lambda n: {"repetitions": n}, (100, 1000, 10_000)),
    ):
        scenarios = ({"players": players, **sized(size)} for size in sizes)
        seconds = np.array([measure_cpu_seconds(lambda s=s: run_scenario(s), 2) for s in scenarios])
        steps = " and ".join(f"{step:.1f}×" for step in seconds[1:] / seconds[:-1])
        print_result(
            f"{sizes[0]:,} {case}, and ten times that twice", f"{steps}, to {seconds[-1]:.1f} s"
        )


def measure_memory() -> None:
    for repetitions in (1000, 100_000):
        small = ("--set", "data={train: 100, test: 100}", "--set", f"repetitions={repetitions}")
        megabytes = measure_process(*RUN, "two-player", *small, "--workers", 1, "--no-report")[1]
        print_result(f"{repetitions:,} repetitions, peak memory", f"{megabytes:.0f} MB")


def measure_hardware() -> None:
    """Print this computer's memory bandwidth and arithmetic throughput, on one thread."""
    block, square = np.ones(2**25), np.ones((1500, 1500))
    copy = block.copy()
    seconds = measure_cpu_seconds(lambda: np.copyto(copy, block))
    print_result("copying memory", f"{block.nbytes / seconds / 1e9:.1f} GB/s")
    with threadpool_limits(1):
        seconds = measure_cpu_seconds(lambda: square @ square)
    print_result(
        "float64 multiply-adds", f"{1500**3 / seconds / 1e9:.1f} billion/s, {os.cpu_count()} cores"
    )


def main(*names: str) -> None:
    """Run the benchmarks called `names`, such as `startup`; by default all."""
    with tempfile.TemporaryDirectory() as directory:
        benchmarks = {
            "hardware": measure_hardware,
            "startup": partial(measure_startup, Path(directory)),
            "logging": measure_logging,
            "compare-memory": partial(measure_comparison_memory, Path(directory)),
            "commands": partial(measure_commands, Path(directory)),
            "overhead": partial(measure_overhead, Path(directory)),
            "variants": measure_rule_variants,
            "resume": measure_added_player,
            "scheduler": measure_scheduler,
            "workers": measure_workers,
            "scaling": measure_scaling,
            "memory": measure_memory,
        }
        for name in names or benchmarks:
            benchmarks[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
