"""Detect summary rows, such as the totals and subtotals of a spreadsheet."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from outpredict.core.points import Floats, Mask
from outpredict.tables import text
from outpredict.tables.columns import Column

SUMMARY_PATTERN = r"^(grand |sub-?|overall )?(totals?|sum|summe|gesamt|average|mean|median) ?:?$"
SUBTOTAL_PATTERN = r"\b(sub-?)?totals?\b"


def find_total_rows(y: Floats, columns: Iterable[Column]) -> list[int]:
    """Return the rows whose target `y` summarizes other rows, given the other `columns`.

    These are the last rows if they have a unique label such as "Total", a first or last row that
    is the sum of the others, and rows labelled as subtotals that sum the rows above them.
    """
    numeric, is_subtotal, is_summary = [], np.zeros(len(y), bool), np.zeros(len(y), bool)
    for column in columns:
        if column.levels is not None:
            is_unique = np.bincount(column.values, minlength=len(column.levels)) == 1
            is_label = text.match_pattern(column.levels, SUMMARY_PATTERN) & is_unique
            is_summary |= is_label[column.values]
            is_subtotal |= text.match_pattern(column.levels, SUBTOTAL_PATTERN)[column.values]
        elif not column.has_dates:
            numeric.append(column.values)
    is_data = ~np.isnan(y)
    # A label alone is evidence only in the last rows: Total is also a brand of fuel.
    while is_data.sum() > 1 and is_summary[last := len(y) - 1 - is_data[::-1].argmax()]:
        is_data[last] = False
    ends = [is_data.argmax(), len(y) - 1 - is_data[::-1].argmax()] if is_data.sum() >= 8 else []
    totals = [row for row in ends if _is_grand_total(int(row), y, numeric, is_data)]
    subtotals = [
        row
        for previous, row in pairwise([-1, *np.flatnonzero(is_subtotal & is_data)])
        if _is_sum(y[row], y[previous + 1 : row])
    ]
    return sorted(map(int, {*totals, *subtotals, *np.flatnonzero(~np.isnan(y) & ~is_data)}))


def _is_grand_total(row: int, y: Floats, columns: list[Floats], is_data: Mask) -> bool:
    """Return whether `row` sums the other `is_data` rows, in `y` and in half of its `columns`."""
    present = [values for values in columns if not np.isnan(values[row])]
    are_sums = (_is_sum(values[row], values[is_data], includes_total=True) for values in present)
    return _is_sum(y[row], y[is_data], includes_total=True) and 2 * sum(are_sums) >= len(present)


@np.errstate(all="ignore")
def _is_sum(total: float, parts: Floats, includes_total: bool = False) -> bool:
    """Return whether `parts` sum to `total` within 0.1%.

    With `includes_total`, `total` is itself among `parts`, and must be the only one that large.
    """
    is_close = abs((2 * total if includes_total else total) - np.nansum(parts)) < 1e-3 * abs(total)
    return bool(is_close and (not includes_total or (abs(parts) >= abs(total)).sum() == 1))
