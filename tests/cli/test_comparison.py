import json
import re
import shlex
import sys

import numpy as np
import pandas as pd
import pytest

import outpredict
from outpredict import cli


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=200), "kind": ["p", "q"] * 100})
    for name, scale in {"[red]x": 0.1, "<b>": 1, "c": 2}.items():
        table[name] = table.y + rng.normal(0, scale, 200)
    return table


@pytest.fixture
def run_command(table, tmp_path, monkeypatch, capsys):
    """Run a command line beside `sales.csv`; return its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    table.to_csv("sales.csv", index=False, sep=";")

    def run_command(line):
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code, *capsys.readouterr()

    return run_command


def test_compare_prints_verdict_and_writes_report(run_command, tmp_path):
    status, output, _ = run_command("outpredict compare sales.csv --truth y --by kind")
    assert status == 0 and "In accuracy, '[red]x' leads" in " ".join(output.split())
    page = (tmp_path / "runs/sales/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page


def test_report_has_no_absolute_path(run_command, tmp_path):
    path = shlex.quote(str(tmp_path / "sales.csv"))
    assert run_command(f"outpredict compare {path} --truth y")[0] == 0
    page = (tmp_path / "runs/sales/report.html").read_text(encoding="utf-8")
    assert "outpredict compare sales.csv" in page and tmp_path.name not in page


def test_mean_loss_is_shown_with_its_unit_count(run_command, table):
    table.loc[:49, "c"] = np.nan
    table.to_csv("gaps.csv", index=False)
    run_command("outpredict compare gaps.csv --truth y --out gaps")
    page = outpredict.load("gaps").path.joinpath("report.html").read_text(encoding="utf-8")
    assert "RMSE on 150 common units" in page


def test_logged_command_reproduces_comparison(run_command):
    options = "--forecasts '<b>,c' --group false --game loss=absolute --set game.choice.logit=2"
    run_command(f"outpredict compare sales.csv --truth y {options} --no-report --out first")
    command = json.loads(run_command("outpredict analyze first --json")[1])["comparison"]["command"]
    assert run_command(f"{command} --no-report --out second")[0] == 0
    first, second = map(outpredict.load, ("first", "second"))
    assert first.manifest.variants[0].game["loss"] == "absolute" and len(first.skill()) == 2
    pd.testing.assert_frame_equal(first.comparison(), second.comparison())


def test_suggested_option_works_as_printed(run_command, table):
    table.assign(**{"c upper": table.c + 1}).to_csv("bounds.csv", index=False)
    command = "outpredict compare bounds.csv --truth y --no-report"
    status, _, errors = run_command(command)
    options = re.findall(r"--forecasts '[^']+'", errors)
    assert status == 2 and len(options) == 2
    assert [run_command(f"{command} {option}")[0] for option in options] == [0, 0]


def test_used_directory_error_does_not_suggest_resume(run_command):
    command = "outpredict compare sales.csv --truth y --no-report --out first"
    assert run_command(command)[0] == 0
    status, _, errors = run_command(command)
    assert status == 2 and "resume" not in errors


@pytest.mark.parametrize("options", ["--truth z", "--truth y --set seed=1", "--truth y --game x"])
def test_invalid_input_exits_with_status_2(run_command, options):
    status, _, errors = run_command(f"outpredict compare sales.csv {options}")
    assert status == 2 and errors.startswith("Error: ")


def test_logged_command_quotes_text_that_yaml_reads_as_another_type(run_command):
    first = outpredict.compare("sales.csv", "y", data={"missing": "null"}, out="first")
    command = first.presenter.build_overview()["comparison"]["command"]
    assert run_command(f"{command} --no-report --out second")[0] == 0
    assert outpredict.load("second").manifest.scenario == first.manifest.scenario
