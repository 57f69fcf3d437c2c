"""Logged weights, reserves and quotes, and rescoring under resolution and auctions."""

import numpy as np
import pandas as pd
import pytest

import outpredict

LOGGED = {"log": {"points": True}}
AUCTION = {"auction": "lowest-price"}
BIDDERS = [{"strategy": "ridge", "margin": [0.0, 0.2]}, {"strategy": "mean", "margin": 0.1}]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, exposure, offer = rng.uniform(1, 5, (3, 300))
    table = pd.DataFrame({"x": x, "exposure": exposure, "offer": offer, "y": rng.gamma(x)})
    return {"path": table, "target": "y", "weight": "exposure", "features": ["x"]}


def test_logged_auction_columns_reproduce_payoffs(play, data):
    game = AUCTION | {"reserve": "offer", "resolution": 0.01, "format": "market"}
    run = play(BIDDERS, data=data, game=game, **LOGGED)
    matches = run.matches.query("format == 'market' and repetition == 1")
    points = run.points.query("repetition == 1").merge(matches[["player", "seat", "deal"]])
    quotes = points.pivot_table("quote", "row", "player")[matches.player]
    rows = data["path"].loc[quotes.index]
    margins = points.player.map(dict(zip(matches.player, (0, 0.2, 0.1), strict=True)))
    np.testing.assert_allclose(points.quote, (points.prediction * (1 + margins)).clip(0).round(2))
    np.testing.assert_array_equal(points.weight, data["path"].exposure[points.row])
    np.testing.assert_array_equal(points.reserve, data["path"].offer[points.row])
    wins = quotes.eq(quotes.min(axis=1), axis=0) & quotes.le(rows.offer, axis=0)
    shares = wins.div(wins.sum(axis=1).clip(1), axis=0)
    for column, values in {"payoff": quotes.sub(rows.y, axis=0), "revenue": quotes}.items():
        expected = np.average(shares * values, axis=0, weights=rows.exposure)
        np.testing.assert_allclose(matches[column], expected)
    np.testing.assert_allclose(matches.weight, rows.exposure.sum())


@pytest.mark.parametrize(
    ("players", "game", "changes"),
    [
        (["ridge", "mean"], {}, {"loss": "absolute", "resolution": 0.5}),
        (["ridge", "mean"], {}, AUCTION | {"reserve": 3}),
        (["ridge", "mean"], AUCTION, {"auction": None}),
        (["ridge", "mean"], {"prize": "linear"}, AUCTION | {"prize": None}),
        (BIDDERS, AUCTION | {"reserve": "offer", "resolution": 1}, {"resolution": 0.1}),
        (BIDDERS, AUCTION | {"reserve": "offer"}, {"reserve": None, "choice": {"logit": 3}}),
        (BIDDERS, AUCTION | {"format": "normal-form", "firms": 3}, {"auction": "highest-bid"}),
    ],
)
def test_rescore_equals_run_under_new_rules(play, tmp_path, data, players, game, changes):
    run = play(players, data=data, game=game, **LOGGED)
    keys = {f"game.{name}": value for name, value in changes.items()}
    actual = outpredict.rescore(run, tmp_path / "rescored", set=keys)
    expected = play(players, data=data, game=game | changes, **LOGGED)
    for table in ("matches", "segments", "scales", "points"):
        pd.testing.assert_frame_equal(getattr(actual, table), getattr(expected, table))
    assert actual.manifest.variants[0].game == expected.manifest.variants[0].game


@pytest.mark.parametrize(
    ("players", "game", "changes", "message"),
    [
        (["mean"], {"resolution": 1}, {"game.resolution": 0.1}, "rounded to 1"),
        (["mean"], AUCTION, {"game.reserve": "offer"}, "lacks the column 'offer'"),
        (["mean"], AUCTION, {"game.prize": "linear"}, "does not apply"),
        (BIDDERS, AUCTION, {"game.auction": None}, "has a `margin`"),
    ],
)
def test_rescore_rejects_rules_that_log_cannot_support(
    play, tmp_path, players, game, changes, message
):
    with pytest.raises(outpredict.InputError, match=message):
        outpredict.rescore(play(players, game=game, **LOGGED), tmp_path / "rescored", set=changes)


def test_rescore_with_an_unknown_rule_names_the_plugins_argument(play, tmp_path):
    run = play(["ridge", "mean"], log={"points": True})
    with pytest.raises(
        outpredict.InputError, match=r"unknown prize 'custom'(.|\n)*plugins=\[FILE\]"
    ):
        outpredict.rescore(run, tmp_path / "rescored", set={"game.prize": "custom"})
