"""Combining the key columns of a forecast table into one code."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from outpredict.comparison.units import combine_codes, count_combinations

CODES = st.sampled_from([0, 1, 2, 2**31 - 1])


@given(st.integers(2, 6).flatmap(lambda n: st.lists(st.tuples(*[CODES] * n), min_size=1)))
def test_combined_codes_number_distinct_rows_by_first_appearance(rows):
    codes = {row: code for code, row in enumerate(dict.fromkeys(rows))}
    assert combine_codes(np.array(rows).T).tolist() == [codes[row] for row in rows]


@given(st.lists(st.tuples(CODES, CODES), min_size=1))
def test_combination_count_equals_the_size_of_a_set(rows):
    assert count_combinations(*np.array(rows).T) == len(set(rows))
