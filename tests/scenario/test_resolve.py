import copy
import json
import os
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import outpredict
from outpredict import Format, InputError
from outpredict.data.datasets.bundled import CaliforniaHousing
from outpredict.game import losses, rules
from outpredict.scenario.resolve import resolve
from outpredict_strategies.ridge import Ridge

EXAMPLES = int(os.environ.get("OUTPREDICT_EXAMPLES", "150"))

GRID = """\
    players: [ridge, mean]
    variants:
      few: {data: {test: 50, train: 10}, repetitions: 9}
      plain: {}
    vary: {game.prize: [linear, constant]}
"""


def test_variant_defaults():
    [variant] = resolve({"players": ["mean"]}).variants
    assert (variant.name, variant.seed, variant.repetitions) == ("default", 0, 200)
    assert (variant.source, variant.seat_count) == (CaliforniaHousing(), 2)
    assert (variant.rules.loss.function, variant.rules.prize) == (
        losses.compute_squared_loss,
        rules.compute_floored_prize,
    )
    assert variant.rules.choice == rules.Lowest()


def test_scenario_file_sets_name_and_base_directory(resolve_text, tmp_path):
    resolved = resolve_text("data: {path: a.csv, target: 2020}\nplayers: [mean]")
    source = resolved.variants[0].source
    assert (resolved.scenario.name, source.target) == ("s", "2020")
    assert source.path == tmp_path.resolve() / "a.csv"


@pytest.mark.parametrize("choice", [{"logit": 4}, {"logit": {"beta": 4}}, rules.Logit(beta=4)])
def test_choice_first_setting_is_positional(choice):
    [variant] = resolve({"players": ["mean"], "game": {"choice": choice}}).variants
    assert variant.rules.choice == rules.Logit(beta=4)


class FirstAgainstOthers(Format):
    def __init__(self, first=0):
        self.first = first

    def matches(self, players, firms):
        return np.array([[self.first, other] for other in players if other != self.first])


@pytest.mark.parametrize(
    ("value", "first"), [(FirstAgainstOthers, "mean"), (FirstAgainstOthers(1), "ridge")]
)
def test_format_accepts_class_or_instance(play, value, first):
    run = play(["mean", "ridge"], game={"format": value})
    assert set(run.matches.query("format == 'FirstAgainstOthers' and seat == 0").player) == {first}
    assert len(outpredict.load(run.path).standings()) == 2


def test_claim_accepts_every_normal_form_seat(play):
    claims = [{"player": "ridge", "seat": 2, "between": [-9, 9]}]
    game, data = {"format": "normal-form", "firms": 3}, {"test": 60, "train": [300, 100, 12]}
    run = play(["mean", "ridge"], game=game, data=data, expect=claims)
    rows = run.matches.query("format == 'normal-form' and player == 'ridge' and seat == 2")
    assert run.claims().value.item() == pytest.approx(rows.payoff.mean())


def test_named_variants_cross_with_vary(resolve_text):
    actual = {
        v.name: (v.repetitions, v.source.train, v.rules.prize) for v in resolve_text(GRID).variants
    }
    assert actual == {
        "few, game.prize=linear": (9, 10, rules.compute_linear_prize),
        "few, game.prize=constant": (9, 10, rules.compute_constant_prize),
        "plain, game.prize=linear": (200, None, rules.compute_linear_prize),
        "plain, game.prize=constant": (200, None, rules.compute_constant_prize),
    }


def test_overrides_take_precedence_over_variants(resolve_text):
    changes = {"repetitions": 2, "data.train": 7, "game": {"prize": "floored"}}
    actual = [
        (v.name, v.repetitions, v.source.test, v.source.train, v.rules.prize)
        for v in resolve_text(GRID, changes).variants
    ]
    assert actual == [
        ("few", 2, 50, 7, rules.compute_floored_prize),
        ("plain", 2, 0.1, 7, rules.compute_floored_prize),
    ]


@pytest.mark.parametrize(
    ("entry", "step"),
    [("ridge", "ridge"), (Ridge(), "1"), ({"name": "mine", "strategy": "ridge"}, "mine")],
)
def test_override_addresses_player_by_name_or_index(entry, step):
    scenario = {"players": ("mean", entry)}
    before = copy.deepcopy(scenario)
    [variant] = resolve(scenario, {f"players.{step}.params.alpha": 3}).variants
    assert variant.players[1].strategy == Ridge(alpha=3)
    assert scenario == before


def test_override_rejects_key_within_source_object():
    with pytest.raises(InputError, match="no 'test' to set within"):
        resolve({"players": ["mean"], "data": CaliforniaHousing(train=5)}, {"data.test": 9})


def test_override_error_has_no_line_number(get_error_message):
    actual = get_error_message("players: [mean]\ngame:\n  ties: all", {"game.ties": "some"})
    assert "game.ties" in actual and "line" not in actual
    assert "Did you mean 'mean'?" in get_error_message("players: [mean]", {"players.maen.count": 2})


def test_exclude_players_removes_market_seat():
    game = {"data": {"train": [5, 6]}, "game": {"format": "market"}}
    variant = resolve({"players": ["ridge", "mean"], **game}).variants[0].exclude_players({"ridge"})
    assert (variant.seat_count, variant.source.train) == (1, [6])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("repetitons: 5", "repetitons: unknown setting 'repetitons'. Did you mean 'repetitions'?"),
        ("repetitions: 0", "greater than or equal to 1, not 0"),
        ("repetitions: 1e9", "less than or equal to 99999999"),
        ("game: {fromat: solo}", "Did you mean 'format'?"),
        ("game: {format: dual}", "Did you mean 'duel'?"),
        ("game: {scale: 0}", "give `auto` or a number above 0"),
        ("game: {loss: sqared}", "Did you mean 'squared'?"),
        ("game: {choice: logit}", "'beta' is required"),
        ("game: {format: market, firms: 3}", "`firms` applies to duels"),
        ("game: duel", "should be a mapping"),
        ("data: housing", "give settings, such as"),
        ("data: {source: tabel}", "Did you mean 'table'?"),
        ("data: {tets: 5}", "Did you mean 'test'?"),
        ("vary: {data.test: [5, -1]}", "vary.data.test: Input should be greater than 0"),
        ("vary: {data.tets: [5]}", "vary.data.tets: unknown setting"),
        ("vary: {name: [a, b]}", "only keys under seed"),
        ("vary: {seed: [1, 1]}", "comes twice"),
        ("vary: {seed: &a {linear: [1, 50], steps: 50}, data.test: *a}", "the limit is 2,000"),
        ("variants: {a: {game.ties: some}}", "variants.a.game.ties: Input should be"),
        ("variants: {a: {game: {ties: some}}}", "variants.a.game.ties: Input should be"),
        ("expect: [{dominant: maen}]", "no player is named 'maen'. Did you mean 'mean'?"),
        ("expect: [{player: mean}]", "a claim needs exactly one of"),
        ("expect: [{player: mean, seat: 2, between: [0, 1]}]", "`seat` must be from 0 to 1, not 2"),
        ("plugins: [absent.py]", "can't read the plugin file"),
    ],
)
def test_invalid_setting_error_names_line(get_error_message, line, message):
    actual = get_error_message(f"players: [mean]\n{line}")
    assert actual.startswith("s.yaml, line 2, ") and message in actual


@pytest.mark.parametrize(
    "entry",
    [
        {"strategy": "mean", "count": 5},
        {"strategy": "adaptive", "params": {"players": ["mean"] * 4}},
    ],
)
def test_strategy_limit_spans_variants(monkeypatch, entry):
    monkeypatch.setattr("outpredict.scenario.resolve.MAX_ENTRIES", 10)
    resolve({"players": [entry], "vary": {"seed": range(2)}})
    scenario = {"players": [entry], "vary": {"seed": range(3)}}
    with pytest.raises(InputError, match="over 10 players in all"):
        resolve(scenario)


@pytest.mark.parametrize("text", ["", "just words", "- a"])
def test_file_without_settings_is_rejected(get_error_message, text):
    assert "must hold settings" in get_error_message(text)


def test_unreadable_path_is_rejected(tmp_path):
    for path in (tmp_path, tmp_path / "absent.yaml", "a\0b", "x" * 5000, "~no-such-user/s.yaml"):
        with pytest.raises(InputError, match="neither a readable file"):
            resolve(path)


FULL = {
    "name": "full",
    "seed": 1,
    "plugins": [],
    "data": {"source": "table", "path": "a.csv", "target": "y", "train": [5, 6]},
    "players": [
        {"strategy": "ridge", "sweep": {"alpha": {"log": [1, 100], "steps": 3}}},
        {"name": "svr", "strategy": "sklearn", "params": {"estimator": "sklearn.svm.SVR"}},
        {"strategy": "adaptive", "params": {"players": ["mean", {"strategy": "ridge"}]}},
        {"strategy": "mean", "count": 2},
    ],
    "game": {"format": "duel", "choice": {"logit": 4}, "scale": 1, "loss": "squared"},
    "vary": {"game.ties": ["all", "split"]},
    "variants": {"a": {"data.test": 9, "players.svr.params.options.C": 2}},
    "expect": [{"player": "svr", "beats": {"player": "mean#1"}, "by": "1%"}],
}


def iter_paths(node, path=()):
    """Yield the path to every value in the nested `node`."""
    children = enumerate(node) if isinstance(node, list) else ()
    for step, child in node.items() if isinstance(node, dict) else children:
        yield (*path, step)
        yield from iter_paths(child, (*path, step))


PATHS = list(iter_paths(FULL))
WORDS = sorted({str(step) for path in PATHS for step in path} | {"folder", "options", "lambda"})
words = st.sampled_from([*WORDS, "ridge", "mean", "", "~x", "a\0", "\ud800"]) | st.text(max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


def test_fuzzing_base_scenario_is_valid():
    assert [len(variant.players) for variant in resolve(FULL).variants] == [7, 7]


def assert_resolves_or_rejects(resolve_text, text, changes=None):
    """Any error but an InputError fails the test."""
    with suppress(InputError):
        assert all(variant.players for variant in resolve_text(text, changes).variants)


@settings(max_examples=EXAMPLES)
@given(st.sampled_from(PATHS), st.none() | words, values, st.booleans())
def test_fuzzed_values_raise_only_input_error(resolve_text, path, key, value, as_change):
    if as_change:
        steps = path if key is None else (*path, key)
        assert_resolves_or_rejects(
            resolve_text, json.dumps(FULL), {".".join(map(str, steps)): value}
        )
        return
    node = scenario = copy.deepcopy(FULL)
    for step in path[:-1]:
        node = node[step]
    node[key if key is not None and isinstance(node, dict) else path[-1]] = value
    assert_resolves_or_rejects(resolve_text, json.dumps(scenario))


SYNTAX = [*"\t\n -:,[]{}#&*!|>'\"%@?\\", "&a ", "*a", "<<: ", "!!set ", "\n---\n", '"\\U99999999"']
fragments = st.sampled_from(SYNTAX).map(str.encode) | st.binary(max_size=3)


@settings(max_examples=EXAMPLES)
@given(st.lists(st.tuples(st.integers(0, len(GRID)), st.integers(0, 4), fragments), max_size=4))
def test_fuzzed_text_raises_only_input_error(resolve_text, edits):
    text = GRID.encode()
    for start, removed, fragment in edits:
        text = text[:start] + fragment + text[start + removed :]
    assert_resolves_or_rejects(resolve_text, text)


@pytest.mark.parametrize(
    "changes", [{"players.0.params.alpha": -1}, {"players.0.params": {"alpha": -1}}]
)
def test_error_in_overridden_setting_names_no_line(get_error_message, changes):
    message = get_error_message("players: [{strategy: ridge, params: {alpha: 1}}]", changes)
    assert message.startswith("s.yaml, players.0.params.alpha: ")
