"""The command `new`: generating a scenario, a one-file strategy or a plugin package."""

import json
import keyword
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from outpredict.core.errors import InputError
from outpredict.core.points import Points
from outpredict.plugins.registry import Registry
lazy from outpredict.execution.job import load_job
lazy from outpredict.scenario.resolve import resolve

MARGINS = [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8]
SMALL_TABLE_ROWS = 10_000


class Scaffold(NamedTuple):
    """Generated files that have not been written yet."""

    path: Path
    """The file, or the directory that contains all the files."""
    files: Mapping[Path, str]
    next_commands: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def write_files(self) -> None:
        """Write `files`. Raise `InputError` if `path` exists or can't be written."""
        if os.path.lexists(self.path):
            raise InputError(f"{self.path} already exists; choose another path with --out.")
        try:
            for path, text in self.files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"can't write {self.path}: {error}") from None


def build_scenario_scaffold(
    table: Path,
    settings: Mapping[str, Any],
    out: Path | None = None,
    rivals: Sequence[str] = (),
    auction: str | None = None,
) -> Scaffold:
    """Return a duel on the file `table`, which is loaded to validate the settings.

    Args:
        table: the path of the data.
        settings: values by dotted key, all under `data.`.
        out: the path of the scenario; by default the table's name in the working directory.
        rivals: the columns that hold rivals' published predictions.
        auction: the value of `game.auction`, for a market in which the best quote wins.
    """
    out = out or Path(f"{table.name.partition('.')[0] or 'scenario'}.yaml")
    if "data.target" not in settings:
        raise InputError("name the column to predict with --target COLUMN.")
    if invalid := [key for key in settings if not key.startswith("data.")]:
        raise InputError(f"only the table's settings can be given here, as data.{invalid[0]}=...")
    if rivals and "data.rivals" in settings:
        raise InputError("name the rivals with --rival or with data.rivals, not both.")
    trial = {
        "data": {"source": "table", "path": str(table)},
        "players": ["mean"],
        "game": {"auction": auction},
    }
    settings = {**settings, **({"data.rivals": [*rivals]} if rivals else {})}
    try:
        job = load_job(resolved := resolve(trial, settings))
        if not auction and "data.classes" not in settings and _is_binary_target(job.data[0].points):
            job = load_job(resolved := resolve(trial, {**settings, "data.classes": True}))
    except InputError as error:
        raise InputError(f"{error}\nGive settings as --set data.KEY=VALUE.") from None
    source, points = job.variants[0].source, job.data[0].points
    data = {key: getattr(source, key, value) for key, value in resolved.scenario.data.items()}
    relative_path = os.path.relpath(table.resolve(), out.resolve().parent)
    data["path"] = str(table) if table.is_absolute() else Path(relative_path).as_posix()
    text = _render_template(
        "scenario",
        data="\n".join(f"  {key}: {_format_yaml(value)}" for key, value in data.items()),
        players="\n".join(
            f"  - {entry}" for entry in _list_player_entries(points, is_auction=bool(auction))
        ),
        rules=_render_template("auction", auction=auction) if auction else _render_rules(points),
    )
    text += _render_template("sees") if points.extra and points.columns else ""
    commands = [["outpredict", "run", str(out)]]
    return Scaffold(out, {out: text}, commands, source.describe(job.data[0]))


def _is_binary_target(points: Points) -> bool:
    """Return whether the numeric target is 0 or 1, and all rivals' columns lie in [0, 1]."""
    assert points.y is not None
    are_probabilities = not any(((c < 0) | (c > 1)).any() for c in points.extra.values())
    is_regression = not points.classes and points.variance is None
    return is_regression and are_probabilities and np.array_equal(np.unique(points.y), [0, 1])


def _render_rules(points: Points) -> str:
    """Return the `game` settings for `points`: the Brier loss if a rival gives probabilities."""
    if not points.classes:
        return _render_template("numbers")
    has_probabilities = any((column % 1 > 0).any() for column in points.extra.values())
    return _render_template(
        "classes", loss="loss: brier  " if has_probabilities else "# loss: brier"
    )


def _list_player_entries(points: Points, is_auction: bool) -> list[str]:
    """Return YAML entries for the built-in strategies that suit `points`, and for the rivals.

    Each column of `points.extra` holds a rival's predictions. `is_auction` adds a grid of margins.
    """
    present, linear = points.present(), "logistic" if points.classes else "ridge"
    margins = f", margin: {MARGINS}" if is_auction else ""
    has_features, is_shrinkage = "X" in present, {"item", "variance"} <= {*present}
    candidates = {
        "mean": ("", True),
        linear: (", sweep: {alpha: [1, 10, 100, 1000]}", has_features and not is_auction),
        "xgboost": (_format_boosting_settings(points, is_auction), has_features),
        "unbiased": ("", is_shrinkage),
        "sure": ("", is_shrinkage),
        "ppca-vb": ("", {"user", "item"} <= {*present} and len(points.classes or ()) <= 2),
    }
    entries = [
        f"{{strategy: {name}{settings}{margins}}}"
        for name, (settings, applies) in candidates.items()
        if applies
    ]
    if has_features and points.extra:
        entries += ["{strategy: best-reply}   # trained to beat the rival, not only to be accurate"]
    for rival in points.extra:
        name = _format_yaml(f"{rival} (published)" if rival in candidates else rival)
        column = _format_yaml(rival)
        entries += [f"{{name: {name}, strategy: column, params: {{name: {column}}}}}"]
    return entries


def _format_boosting_settings(points: Points, is_auction: bool) -> str:
    """Return the YAML keys to add to the entry of `xgboost`, each after a comma.

    A price must be positive, hence the Tweedie objective. Mostly zero targets and small tables
    need more regularization than XGBoost's defaults have.
    """
    assert points.y is not None
    params = (
        "max_depth: 4, learning_rate: 0.15, max_bin: 64" if len(points) <= SMALL_TABLE_ROWS else ""
    )
    if is_auction and points.y.min() >= 0:
        params = "objective: tweedie, rounds: 120, learning_rate: 0.08"
        params += ", max_depth: 3, min_child_weight: 100" if np.mean(points.y == 0) > 0.5 else ""
    return f", name: xgboost, params: {{{params}}}" if params else ""


def build_strategy_scaffold(name: str, out: Path | None = None) -> Scaffold:
    """Return a Python file at `out` that defines and registers the strategy `name`."""
    identifiers = _derive_identifiers(name.removesuffix(".py"))
    out = out or Path(f"{identifiers['module']}.py")
    text = _render_template("strategy", target=out.name, **identifiers)
    return Scaffold(out, {out: text}, [["outpredict", "check", str(out)]])


def build_plugin_scaffold(name: str, out: Path | None = None) -> Scaffold:
    """Return a package in the directory `out` with the strategy `name`, a test and a scenario."""
    identifiers = _derive_identifiers(name.removeprefix("outpredict-"))
    out = out or Path(f"outpredict-{identifiers['name']}")
    templates = {
        "pyproject.toml": "pyproject",
        f"src/{identifiers['package']}/__init__.py": "strategy",
        f"tests/test_{identifiers['module']}.py": "test",
        "scenario.yaml": "duel",
    }
    commands = [
        ["pip", "install", "-e", f"{out.resolve()}[test]"],
        ["pytest", str(out)],
        ["outpredict", "run", str(out / "scenario.yaml")],
    ]
    files = {
        out / path: _render_template(template, target=identifiers["name"], **identifiers)
        for path, template in templates.items()
    }
    return Scaffold(out, files, commands)


def _derive_identifiers(name: str) -> dict[str, str]:
    """Return the names of the module, package and class for the strategy `name`."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(
            f"{name!r} can't name a strategy. Use letters, digits and -, as in my-fit."
        )
    module = name.lower().replace("-", "_")
    if name in Registry().list_registered("strategy") or module in ("strategies", "outpredict"):
        raise InputError(f"the name {name!r} is taken; choose another.")
    title = module.title().replace("_", "")
    title += "Strategy" if keyword.iskeyword(title) else ""
    return {"name": name, "module": module, "package": f"outpredict_{module}", "title": title}


def _format_yaml(value: Any) -> str:
    """Return `value` as JSON, which is valid YAML and keeps a string such as `no` a string."""
    return json.dumps(value, ensure_ascii=False)


def _render_template(template: str, **substitutions: str) -> str:
    path = Path(__file__).with_name("templates") / f"{template}.txt"
    return Template(path.read_text(encoding="utf-8")).substitute(substitutions)
