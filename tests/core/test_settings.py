"""Comparing settings, which decides whether variants share their fits."""

import pytest


def test_variants_with_integer_and_float_option_do_not_share_fits(play):
    def build_players(max_features):  # 1 is one feature, and 1.0 is all of them
        options = {"max_features": max_features, "random_state": 0}
        params = {"estimator": "sklearn.tree.DecisionTreeRegressor", "options": options}
        return [{"name": "tree", "strategy": "sklearn", "params": params}]

    variants = {"one": {"players": build_players(1)}, "all": {"players": build_players(1.0)}}
    matches = play(build_players(1), variants=variants).matches.query("variant == 'all'")
    expected = play(build_players(1.0)).matches
    assert list(matches.loss) == pytest.approx(list(expected.loss))
