"""Decide which columns of a wide table are forecasters, or ask where the data doesn't say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np
import pandas as pd

from outpredict.core.points import Floats
from outpredict.tables import names

_MIN_ROW_COUNT, _MAX_ROW_COUNT = 8, 2000
"""A column with fewer rows beside a truth is accepted. One with more is sampled."""

_STATISTIC_NAME = re.compile(
    r"(^| )(lo|hi|low|high|lower|upper|lwr|upr|lb|ub|std|sd|se|err|error|resid|residual|weight)"
    r"( ?\d+)*$"
)
"""Matches the words of a column that holds a statistic of a forecast, such as `ann_lower`."""
_DERIVED_NAME = re.compile(
    r"\b(lag|lagged|prev|previous|lower|upper|lwr|upr|bound|ci|conf|interval)\d*\b"
    r"|^(lo|hi|low|high|lb|ub) | (min|max|[lu] ?\d\d)$"
)
"""Matches a lagged value or a bound, such as `y_lag7`, unless a layout says that it is a model."""


class Decision(Enum):
    """Whether a column is a forecaster. `ASK` means that the user must name the forecasters."""

    ACCEPT = auto()
    REJECT = auto()
    ASK = auto()


def is_descriptor_name(name: str) -> bool:
    """Return whether a column called `name` describes the unit, and so is not a forecaster."""
    tests = (
        *(names.is_period_name, names.is_date_name, names.is_origin_name, names.is_horizon_name),
        *(names.is_series_name, names.is_label_name, names.is_row_number_name),
    )
    return names.tokenize_name(name) in ("fold", "unit", "target") or any(
        test(name) for test in tests
    )


def is_statistic_name(name: str) -> bool:
    """Return whether `name` ends in a word for a bound or another statistic, such as `upper`."""
    return bool(_STATISTIC_NAME.search(names.tokenize_name(name)))


@dataclass(frozen=True)
class Evidence:
    """Statistics of one column against the truth, which a minority of extreme cells can't move.

    Attributes:
        error: the median absolute error.
        bias: the absolute median error, less 4 of its standard errors.
        magnitude_ratio: the 75th percentile of the absolute values, over that of the truth.
        z_score: the rank correlation with the truth, in standard errors; NaN if it is constant.
        is_shifted: whether the column is close to the truth plus a constant.
        is_copy: whether it equals the truth in every row.
        is_near_copy: whether it is the truth rounded, or equals 90% of the unusual truths.
        is_flag: whether its values are 0 and 1.
    """

    error: float
    bias: float
    magnitude_ratio: float
    z_score: float
    is_shifted: bool
    is_copy: bool
    is_near_copy: bool
    is_flag: bool

    @classmethod
    @np.errstate(all="ignore")
    def from_values(cls, values: Floats, truth: Floats) -> Self | None:
        """Measure `values` against `truth`; return None if too few rows have both."""
        rows = np.flatnonzero(~np.isnan(values + truth))
        if len(rows) < _MIN_ROW_COUNT:
            return None
        is_copy = bool((values[rows] == truth[rows]).all())
        if len(rows) > _MAX_ROW_COUNT:
            rows = np.random.default_rng(0).choice(rows, _MAX_ROW_COUNT, replace=False)
        values, truth = values[rows], truth[rows]
        errors, root_count = values - truth, np.sqrt(len(rows))
        error_spread = _measure_spread(errors)
        ranks = pd.DataFrame(np.c_[values, truth]).rank().to_numpy()
        # For normal errors, the standard error of the median is 1.86 MAD / √n.
        return cls(
            error=float(np.median(abs(errors))),
            bias=float(abs(np.median(errors)) - 4 * 1.86 * error_spread / root_count),
            magnitude_ratio=float(np.divide(*np.quantile(np.abs([values, truth]), 0.75, axis=1))),
            z_score=np.corrcoef(ranks.T)[0, 1] * root_count,
            is_shifted=error_spread < 0.7 * _measure_spread(truth),
            is_copy=is_copy,
            is_near_copy=_is_near_copy(values, truth),
            is_flag=set(np.unique(values)[:3]) == {0, 1},
        )


def classify_candidates(
    candidates: Mapping[str, Floats], truth: Floats, has_classes: bool, is_specified: bool
) -> dict[str, Decision]:
    """Return a decision for each of the `candidates`, the values of columns by name.

    With `has_classes`, `truth` holds class indices, and a candidate indices or probabilities.
    `is_specified` says that the table's layout makes every such column a model.
    """
    known_truth = truth[~np.isnan(truth)]
    spread = _measure_spread(known_truth)
    evidence = {name: Evidence.from_values(values, truth) for name, values in candidates.items()}
    measured = [item for item in evidence.values() if item and not item.is_copy]
    best_error = min((item.error for item in measured), default=np.inf)
    has_signal = any(item.z_score > 4 for item in measured)
    has_fractions = not all(item.is_flag for item in measured)
    is_binary = np.isin(known_truth, (0, 1)).all()
    is_discrete = has_classes or is_binary

    def classify_column(name: str, item: Evidence | None) -> Decision:
        is_derived = not is_specified and _DERIVED_NAME.search(names.tokenize_name(name))
        is_statistic = is_statistic_name(name) or is_derived
        if item is None or not spread:
            return Decision.ASK if is_statistic else Decision.ACCEPT
        if item.is_copy:  # only a forecast of labels can be perfect
            has_probabilities = has_fractions and len(np.unique(known_truth)) == 2
            return Decision.ASK if is_discrete and not has_probabilities else Decision.REJECT
        if item.is_near_copy and not is_discrete and not is_specified:
            return Decision.ASK
        is_inaccurate = not has_classes and item.error > max(spread, best_error)
        is_distant = item.error > max(10 * spread, 4 * min(best_error, 10 * spread))
        is_other_scale = known_truth.min() > 0 and not 0.1 < item.magnitude_ratio < 10
        if is_specified:
            is_foreign = is_distant or (is_inaccurate and is_other_scale)
            is_doubtful = is_statistic or (is_foreign and item.magnitude_ratio > 0)
            return Decision.ASK if is_doubtful else Decision.ACCEPT
        is_offset = is_inaccurate and not item.is_shifted and item.bias > 0
        if is_offset and (is_distant or is_other_scale):
            return Decision.REJECT
        doubts = (
            is_statistic,
            is_inaccurate and is_distant,
            is_binary and item.error > 1,  # such as a percentage
            not has_classes and item.bias > max(2 * spread, 2 * best_error),
            has_signal and item.z_score < 2,
            has_signal and not is_discrete and np.isnan(item.z_score) and item.bias > spread,
            item.is_flag and has_fractions and (is_binary or not has_classes),
        )
        return Decision.ASK if any(doubts) else Decision.ACCEPT

    return {name: classify_column(name, item) for name, item in evidence.items()}


def _is_near_copy(values: Floats, truth: Floats) -> bool:
    """Return whether `values` are `truth` rounded, or equal most of it that is not its median."""
    is_unusual = truth != np.median(truth)  # any forecast of intermittent demand matches its zeros
    is_rounded = any((values == truth.round(decimals)).all() for decimals in range(-2, 5))
    is_mostly_equal = (values == truth)[is_unusual].sum() > 0.9 * is_unusual.sum()
    return bool((is_rounded and values.any()) or is_mostly_equal)


def _measure_spread(values: Floats) -> float:
    """Return the median absolute deviation of `values`, or the mean one if that is 0."""
    deviations = abs(values - np.median(values))
    return float(np.median(deviations) or deviations.mean())
