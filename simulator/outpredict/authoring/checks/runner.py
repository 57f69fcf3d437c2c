"""Selecting the checks that apply to a strategy, and running them."""

import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from outpredict.authoring.checks import contract
from outpredict.authoring.checks.fixture import (
    CheckFixture,
    discretize_targets,
    generate_rows,
)
from outpredict.authoring.checks.replies import REPLY_CHECKS, CheckFunction
from outpredict.core.errors import InputError, describe_exception
from outpredict.core.fit_cache import preserve_random_state
from outpredict.core.points import Points
from outpredict.core.strategy import Steps, Strategy

QUANTILE_LEVELS = (0.1, 0.5, 0.8)
MIN_ROWS = 10


class Check:
    """A callable that runs `function` on a copy of `strategy`. pytest shows it by `name`."""

    def __init__(self, name: str, function: CheckFunction, strategy: Strategy, rows: Points):
        self.__name__, self.__doc__ = name, function.__doc__
        self._function, self._strategy, self._rows = function, strategy, rows

    def __repr__(self) -> str:
        return f"<check {self.__name__} of {self._strategy!r}>"

    def __call__(self) -> None:
        with preserve_random_state():
            self._strategy.prepare()
            self._function(CheckFixture(self._strategy, self._rows))

    def find_failure(self) -> str | None:
        """Run the check, and return the reason for its failure, or None if it passes."""
        try:
            self()
        except (Exception, SystemExit) as error:
            return _describe_failure(error)
        return None


def strategy_checks(strategy: Strategy | type[Strategy], data: Points | None = None) -> list[Check]:
    """Return the checks that apply to `strategy`, for `pytest.mark.parametrize`.

    It is checked on a numeric target, and on classes and quantiles if it predicts those.

    Args:
        strategy: a strategy, or a class, which is checked with its default parameters.
        data: labelled rows to use in place of generated ones, for a strategy that expects
            particular columns.
    """
    if isinstance(strategy, type) and issubclass(strategy, Strategy):
        strategy = strategy(**get_example_parameters(strategy))
    if not isinstance(strategy, Strategy):
        raise TypeError(f"`strategy` must be an outpredict.Strategy; got {strategy!r}")
    if data is not None and (data.y is None or len(data) < MIN_ROWS):
        raise ValueError(f"`data` must have at least {MIN_ROWS} labelled points; got {data!r}")
    return [
        Check(name + suffix, function, strategy, rows)
        for suffix, rows in (_generate_tasks(strategy) if data is None else {"": data}).items()
        for name, function in _select_checks(strategy, rows).items()
    ]


def check_strategy(strategy: Strategy | type[Strategy], data: Points | None = None) -> None:
    """Run every check that applies, and raise an `AssertionError` that lists the failures.

    Args:
        strategy, data: as for `strategy_checks`.
    """
    checks = strategy_checks(strategy, data)
    if failures := [f"  {c.__name__}: {reason}" for c in checks if (reason := c.find_failure())]:
        headline = f"{strategy!r} fails {len(failures)} of {len(checks)} checks:"
        raise AssertionError("\n".join([headline, *failures]))


def supports_missing_features(strategy: Strategy) -> bool:
    """Return whether `strategy` predicts finite values if `X` contains NaN.

    This is not among the checks, because many data sets have no missing values.
    """
    rows = next(iter(_generate_tasks(strategy).values()))
    X = np.array(rows.X)
    X.flat[::7] = np.nan
    fields = ("y", "user", "item", "variance", "extra", "classes", "quantiles")
    rows = Points(X, **{name: getattr(rows, name) for name in fields})
    with warnings.catch_warnings(action="ignore"):
        return Check("finite", contract.check_finite, strategy, rows).find_failure() is None


def get_example_parameters(strategy_class: type[Strategy]) -> dict[str, object]:
    """Return the first of `Field(examples=...)` for each required parameter of `strategy_class`."""
    fields = strategy_class.model_fields.items()
    return {name: f.examples[0] for name, f in fields if f.is_required() and f.examples}


def _generate_tasks(strategy: Strategy) -> dict[str, Points]:
    """Return rows for each form that `strategy` predicts, by the suffix of their checks' names."""
    numbers = generate_rows(strategy)
    tasks = {"": numbers} if isinstance(_count_outputs(strategy, numbers), int) else {}

    def is_new_form(outputs: int | BaseException) -> bool:
        """Return whether a form in which the strategy gives `outputs` needs its own checks.

        One number a point is valid in every form, so it is checked only in the first.
        """
        return isinstance(outputs, int) and (outputs > 1 or not tasks)

    multiclass, binary = discretize_targets(numbers, 3), discretize_targets(numbers, 2)
    if isinstance(outputs := _count_outputs(strategy, multiclass), int) and outputs > 1:
        tasks["_on_classes"] = multiclass
    elif is_new_form(_count_outputs(strategy, binary)):
        tasks["_on_classes"] = binary
    outputs = _count_outputs(strategy, quantiles := numbers.having(quantiles=QUANTILE_LEVELS))
    crashes_on_quantiles = "" in tasks and not isinstance(outputs, int | InputError)
    if is_new_form(outputs) or crashes_on_quantiles:
        tasks["_on_quantiles"] = quantiles
    return tasks or {"": numbers}


def _count_outputs(strategy: Strategy, rows: Points) -> int | BaseException:
    """Return how many values `strategy` predicts for each of `rows`, or the exception it raises."""
    fixture = CheckFixture(strategy, rows)
    with preserve_random_state(), warnings.catch_warnings(action="ignore"):
        try:
            return int(np.size(fixture.fit()(fixture.test))) // len(fixture.test)
        except (Exception, SystemExit) as error:
            return error


def _select_checks(strategy: Strategy, rows: Points) -> dict[str, CheckFunction]:
    """Return the checks, by name, for the capabilities that `strategy` shows on `rows`."""
    predictor = None
    with preserve_random_state(), suppress(Exception, SystemExit):  # `check_shape` reports it
        predictor = CheckFixture(strategy, rows).fit()
    has_update = hasattr(predictor, "update")
    conditions = {
        contract.check_shape: True,
        contract.check_finite: True,
        contract.check_probabilities_sum_to_one: rows.classes is not None,
        contract.check_quantiles_rise: rows.quantiles is not None,
        contract.check_repeatable: True,
        contract.check_leaves_input_alone: True,
        contract.check_predicting_does_not_teach: True,
        contract.check_no_memory_between_fits: True,
        contract.check_independent_of_neighbours: True,
        contract.check_one_row: True,
        contract.check_update_agrees_with_fit: has_update and strategy.exact_update,
        contract.check_update_learns: has_update and not strategy.exact_update,
        contract.check_fit_many_agrees_with_fit: strategy.shares_work(),
        contract.check_steps_agree_with_python: isinstance(getattr(predictor, "steps", 0), Steps),
        contract.check_observes: hasattr(predictor, "observe"),
        contract.check_diagnostics_are_numbers: hasattr(predictor, "diagnostics"),
    }
    checks: dict[str, CheckFunction] = {
        function.__name__.removeprefix("check_"): function
        for function, applies in conditions.items()
        if applies
    }
    return checks | REPLY_CHECKS if strategy.replies else checks


def _describe_failure(error: BaseException) -> str:
    """Return a check's assertion message, or else `error` and the author's line that raised it."""
    locations = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__package__") not in (__package__, "outpredict.core")
    ]
    if not locations and isinstance(error, AssertionError):
        return str(error)
    notes = getattr(error, "__notes__", [])
    return ", ".join([describe_exception(error) + "".join(locations[:1]), *notes])
