import json
import runpy
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import outpredict
from outpredict import InputError
from outpredict.authoring.scaffolding import Scaffold
from outpredict.cli import app
from outpredict.reporting.authoring import render_scaffold
from outpredict.scenario.resolve import resolve

HEADER = "import numpy as np\nimport outpredict\n"
MARKUP_PLUGIN = f'''{HEADER}
class Loud(outpredict.Strategy):
    """[bold]Loud[/oops]"""

    level: float

    def fit(self, train, rng):
        return lambda points: np.full(len(points), 1 / self.level)

@outpredict.hookimpl
def outpredict_strategies():
    return {{"[red]x": Loud}}
'''


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def run_command(*arguments, status=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def save_table(**options):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 3)).round(3), columns=["size", "no: 1", "vendor"])
    frame.to_csv("my table.csv", index=False, **options)


def run_and_list_players(scenario, **options):
    run = outpredict.run(scenario, "run", workers=1, set={"repetitions": 2}, **options)
    return set(run.matches["player"])


def test_list_shows_parameters_defaults_and_origin():
    output = run_command("list")
    for part in ("Strategies from outpredict", "alpha=1, standardize=true", "floored", "logit"):
        assert part in output
    assert "base=logistic, factor=2" in output and "base=xgboost" in output
    assert "ridge" not in run_command("list", "prizes")
    assert "Also written `lambda`" in run_command("list", "ridge")
    with pytest.raises(InputError, match="Did you mean 'ridge'"):
        run_command("list", "rigde")


def test_list_and_check_escape_plugin_markup():
    Path("markup.py").write_text(MARKUP_PLUGIN)
    for output in (
        run_command("list", *name, "--plugin", "markup.py") for name in ([], ["[red]x"])
    ):
        assert all(part in output for part in ("[red]x", "[bold]Loud[/oops]", "from markup.py"))
    assert "[red]x(level=2) passes 8 of 8" in run_command("check", "markup.py", "--set", "level=2")


def test_new_scenario_runs_from_another_directory():
    save_table(sep=";", decimal=",")
    settings = ["--set", "data.decimal=,", "--set", "data.rivals=vendor", "--out", "a/s.yaml"]
    assert "80 rows" in run_command(
        "new", "scenario", "my table.csv", "--target", "no: 1", *settings
    )
    assert {"mean", "ridge(alpha=10)", "xgboost", "vendor"} < run_and_list_players("a/s.yaml")


@pytest.mark.parametrize("classes", [False, True])
def test_new_scenario_with_rival_enters_reply(classes):
    rng = np.random.default_rng(0)
    x, noise, error = rng.normal(size=(3, 200))
    table = pd.DataFrame({"x": x, "y": x + noise, "mean": x + error})
    labels = {name: np.where(table[name] > 0, "good", "bad") for name in ("y", "mean")}
    table.assign(**labels if classes else {}).to_csv("t.csv", index=False)
    run_command("new", "scenario", "t.csv", "--target", "y", "--rival", "mean")
    scenario = resolve("t.yaml").scenario
    assert "repetitions" not in scenario.model_fields_set and scenario.game.loss is None
    linear = "logistic(alpha=10)" if classes else "ridge(alpha=10)"
    assert {"mean", linear, "best-reply", "mean (published)"} < run_and_list_players("t.yaml")


@pytest.mark.parametrize(
    ("score_scale", "settings", "classes", "loss"),
    [
        (1, [], True, "brier"),
        (100, [], None, None),
        (1, ["--set", "data.classes=false"], False, None),
    ],
)
def test_new_scenario_reads_binary_target_as_classes(score_scale, settings, classes, loss):
    x, score, uniform_draws = np.random.default_rng(0).uniform(size=(3, 200))
    table = pd.DataFrame(
        {"x": x, "left": (uniform_draws < x).astype(int), "score": score_scale * score}
    )
    table.to_csv("t.csv", index=False)
    run_command("new", "scenario", "t.csv", "--target", "left", "--rival", "score", *settings)
    scenario = resolve("t.yaml").scenario
    assert (scenario.data.get("classes"), scenario.game.loss) == (classes, loss)


@pytest.mark.parametrize(
    "overrides",
    [
        {"players": ["logistic"]},
        {"players": ["sklearn.svm.SVC"]},
        {"players": [{"strategy": "column", "params": {"name": "vendor"}}]},
        {"game.feedback": "random-point", "game.format": "market"},
    ],
)
def test_check_rejects_data_as_run_does(overrides):
    save_table()
    Path("s.yaml").write_text("data: {path: my table.csv, target: size}\nplayers: [mean, ridge]")
    with pytest.raises(InputError) as run:
        outpredict.run("s.yaml", "run", workers=1, set=overrides)
    with pytest.raises(InputError) as check:
        run_command(
            "check", "s.yaml", *(f"--set={key}={json.dumps(v)}" for key, v in overrides.items())
        )
    assert str(check.value)[-40:] == str(run.value)[-40:]


def test_new_strategy_passes_checks_and_plays():
    assert "outpredict check my_fit.py" in run_command("new", "strategy", "my-fit")
    assert "my-fit passes 8 of 8" in run_command("check", "my_fit.py")
    assert run_and_list_players({"plugins": ["my_fit.py"], "players": ["my-fit"]}) == {"my-fit"}


def test_new_plugin_passes_its_test_and_scenario(monkeypatch):
    run_command("new", "plugin", "my-fit")
    directory = Path("outpredict-my-fit")
    project = tomllib.loads((directory / "pyproject.toml").read_text())["project"]
    [module] = project["entry-points"]["outpredict"].values()
    assert project["requires-python"] == ">=3.15"
    monkeypatch.syspath_prepend(directory / "src")
    test = runpy.run_path(directory / "tests/test_my_fit.py")["test_strategy_contract"]
    for check in test.pytestmark[0].args[1]:
        test(check)
    assert "my-fit(slope_scale=4)" in run_and_list_players(
        directory / "scenario.yaml", plugins=[sys.modules.pop(module)]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["strategy", "../x"], "can't name a strategy"),
        (["plugin", "ridge"], "is taken"),
        (["strategy", "a", "--out", "my table.csv"], "already exists"),
        (["strategy", "a", "--out", "my table.csv/a.py"], "can't write"),
        (["strategy", "a", "--target", "size"], "go with `outpredict new scenario"),
        (["scenario", "my table.csv"], "--target COLUMN"),
        (["scenario", "my table.csv", "--target", "sise"], "Did you mean 'size'"),
        (["scenario", "my table.csv", "--target", "size", "--set", "skip=1"], "as data.skip"),
        (["scenario", "my table.csv", "--set", "skip"], "KEY=VALUE"),
    ],
)
def test_new_invalid_arguments_write_nothing(arguments, message):
    save_table()
    before = Path("my table.csv").read_bytes()
    with pytest.raises(InputError, match=message):
        run_command("new", *arguments)
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_check_scenario_loads_data_without_fitting_plugins():
    save_table()
    Path("markup.py").write_text(MARKUP_PLUGIN)
    Path("s.yaml").write_text(
        "plugins: [markup.py]\ndata: {path: my table.csv, target: size}\n"
        "players:\n  - {strategy: '[red]x', params: {level: 0}}\nvary: {seed: [1, 2]}"
    )
    output = run_command("check", "s.yaml")
    assert "80 rows" in output and "1 player, 2 variants" in output
    with pytest.raises(InputError, match=r"data\.train: 2 seat"):
        run_command("check", "s.yaml", "--set", "data.train=70")
    with pytest.raises(InputError, match=r"line 4, players\.0: sure needs `item`"):
        run_command(
            "check", "s.yaml", "--set", "players.0.strategy=sure", "--set", "players.0.params={}"
        )


@pytest.mark.parametrize("auction", ["lowest-price", "highest-bid"])
def test_new_scenario_auction_sweeps_margins(auction):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=400), "claim": 1 * (rng.random(400) < 0.3)})
    table.to_csv("t.csv", index=False)
    run_command("new", "scenario", "t.csv", "--target", "claim", "--auction", auction)
    [variant] = resolve("t.yaml").variants
    assert variant.game.auction == auction and variant.players[-1].strategy.objective == "tweedie"
    assert {"mean(margin=0.1)", "xgboost(margin=0.2)"} < run_and_list_players("t.yaml")


def test_check_reports_repetitions_that_run_plays():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), columns=["x", "y"])
    rows.to_csv("t.csv", index=False)
    Path("s.yaml").write_text("data: {path: t.csv, target: y}\nplayers: [mean]")
    count = outpredict.run("s.yaml", "run", 1).matches["repetition"].nunique()
    assert count < 200 and f"1 variant, {count} repetitions" in " ".join(
        run_command("check", "s.yaml").split()
    )


def test_check_reports_each_failure_once():
    Path("markup.py").write_text(MARKUP_PLUGIN.replace("1 / self.level", "np.nan"))
    assert "FAILED  finite: 60 of 60" in run_command(
        "check", "markup.py", "--set", "level=0", status=1
    )
    Path("markup.py").write_text(MARKUP_PLUGIN)
    output = run_command("check", "markup.py", "--set", "level=0", status=1)
    assert output.count("ZeroDivisionError") == 1 and "(markup.py, line 10)" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def (", "SyntaxError"),
        (HEADER, "no subclass of outpredict.Strategy"),
        (MARKUP_PLUGIN, "'level' is required.*--set NAME=VALUE"),
        (MARKUP_PLUGIN.replace("@outpredict.hookimpl", ""), "no hook marked"),
    ],
)
def test_check_explains_unloadable_file(text, message):
    Path("mine.py").write_text(text)
    with pytest.raises(InputError, match=message):
        run_command("check", "mine.py")


def test_check_accepts_installed_strategy():
    assert "update_agrees_with_fit" in run_command("check", "ridge", "--set", "lambda=0")
    with pytest.raises(InputError, match="Did you mean 'ridge'"):
        run_command("check", "rigde")


def test_schema_includes_plugin_file():
    Path("markup.py").write_text(MARKUP_PLUGIN)
    names = json.loads(run_command("schema", "--plugin", "markup.py"))["$defs"]["Player"]["else"]
    assert {"ridge", "[red]x"} < set(names["anyOf"][0]["enum"])


def test_example_plugin_claims_hold():
    directory = Path(__file__).parents[2] / "examples/plugin"
    plugins = [directory / "src/outpredict_example/__init__.py"]
    installed = "padded-line" in {
        entry.name for entry in resolve({"players": ["mean"]}).registry.entries
    }
    run = outpredict.run(
        directory / "scenario.yaml", "run", 1, plugins=[] if installed else plugins
    )
    assert set(run.claims()["verdict"]) == {"holds"}


@pytest.mark.parametrize(
    ("body", "status", "advice"),
    [
        ("return lambda points: points.X.sum(axis=1)", 0, "fails where `X` has NaN"),
        ("self.level = 1", 1, "in the predictor that it returns"),
        ("return lambda points: float(points)", 1, "`points.X`"),
    ],
)
def test_check_explains_common_mistakes(tmp_path, body, status, advice):
    source = f"{HEADER}class Mine(outpredict.Strategy):\n  def fit(self, train, rng): {body}\n"
    (file := tmp_path / "mine.py").write_text(source)
    result = CliRunner().invoke(app, ["check", str(file)])
    assert result.exit_code == status and advice in " ".join(result.output.split())


def test_new_strategy_docstring_names_the_output_file():
    run_command("new", "strategy", "my-fit", "--out", "other.py")
    assert "outpredict check other.py" in Path("other.py").read_text(encoding="utf-8")


def test_next_commands_are_quoted_for_windows(monkeypatch):
    scaffold = Scaffold(Path("my fit.py"), {}, [["outpredict", "check", "my fit.py"]])
    monkeypatch.setattr(sys, "platform", "win32")
    assert 'outpredict check "my fit.py"' in render_scaffold(scaffold).plain
