"""Refitting one player on all the rows of its table, for deployment."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from outpredict.core.errors import InputError, PlayerError
from outpredict.core.fit_cache import preserve_random_state
from outpredict.core.format import MatchTable
from outpredict.core.points import Points
from outpredict.core.source import Deal
from outpredict.core.text import format_list
from outpredict.data.split import Dataset, SplitSource
from outpredict.execution.job import load_job
from outpredict.execution.provenance.manifest import build_manifest, list_changes
from outpredict.game.fit_plan import FitKey, plan_shared_fits
from outpredict.game.fitting import FittedPredictor, Fitter
from outpredict.game.repetition import Repetition, TrainingAssignment
from outpredict.scenario.document import Document, ScenarioLike, read_document
from outpredict.scenario.lookup import select_player, select_variant
from outpredict.scenario.players import Player
from outpredict.scenario.resolve import Challenge, ResolvedScenario, Variant, resolve
from outpredict.store.manifest import Manifest
from outpredict.tuning.model import Model, Rival

MAX_COMPARED_ROWS = 500
"""Two fits count as equal if they agree on this many training rows."""


class _FullDataRepetition(Repetition):
    """A repetition of `variant` in which every seat trains on all of `rows`."""

    def __init__(self, variant: Variant, rows: Points) -> None:
        self.rows = rows
        super().__init__(variant, None, 0)

    def get_deal(self, seats: int) -> Deal:
        rows = self.rows
        assert rows.y is not None
        indices = np.arange(len(rows))
        return Deal([rows] * seats, rows.labelled(None), rows.y, indices, weight=rows.weight)


@preserve_random_state()
def fit_on_all_rows(player: Player, variant: Variant, data: Any, against: str | None) -> Model:
    """Return `player` fitted on all of `data`; a reply (best response) is fitted to its rivals.

    Args:
        player: one of the players of `variant`.
        variant: a variant of a loaded job, with the defaults that depend on the data.
        data: what the source of `variant` loaded.
        against: in a duel, the one rival to fit a reply against.
    """
    if not isinstance(data, Dataset):
        raise InputError("this source generates its rows, so there is no table to fit on.")
    rows, index = _get_all_rows(variant, data), [p.name for p in variant.players].index(player.name)
    players = list(variant.players)
    players[index] = replace(player, strategy=player.strategy.for_deployment(rows))
    players[index].strategy.prepare()
    game = variant.game.model_copy(update={"time_limit": None})  # it limits smaller training sets
    variant = _select_matches(replace(variant, players=players, game=game), player.name, against)
    repetition = _FullDataRepetition(variant, rows)
    key, rivals = FitKey(training_set_count=1, seat=0, players=(index,)), list[Rival]()
    if player.strategy.replies:
        key, rows, rivals = _observe_rivals(repetition, index)

    def fit_without(columns: Sequence[str]) -> FittedPredictor:
        train = _get_all_rows(variant, data.drop_columns(columns)).having(rivals=rows.rivals)
        return FittedPredictor(key, train, repetition)

    sample = rows.take(np.arange(0, len(rows), 1 + len(rows) // MAX_COMPARED_ROWS)).labelled(None)
    sample = sample if any(rival.is_live for rival in rivals) else sample.having(rivals=None)
    optional_columns = [*data.unencoded_columns, *(() if player.strategy.replies else rows.extra)]
    fitted, dropped = _fit_on_required_columns(fit_without, optional_columns, sample)
    data = data.drop_columns(dropped.intersection(data.unencoded_columns))  # from its encoder too
    return Model(
        player.name, fitted.predictor, data, rows.quantiles, rivals, variant.rules, player.margin
    )


def _get_all_rows(variant: Variant, data: Dataset) -> Points:
    """Return all the rows of `data`, as a seat of `variant` would be given them."""
    rows = data.points
    if isinstance(variant.source, SplitSource):
        rows = variant.source.seat_rows(data, np.arange(len(rows)))
    return variant.rules.form.attach_to(rows)


def _fit_on_required_columns(
    fit_without: Callable[[Sequence[str]], FittedPredictor], columns: Sequence[str], sample: Points
) -> tuple[FittedPredictor, set[str]]:
    """Return a fit without those of `columns` that don't affect its predictions, and their names.

    A predictor may keep a reference to its training rows, and would then be saved with all their
    columns, such as free text. The columns are dropped together or, failing that, one at a time.
    A drop is kept if the predictions for `sample` stay the same.
    """
    fitted, dropped = fit_without([]), set[str]()
    expected = fitted.predict(sample) if columns else np.empty(0)
    for group in dict.fromkeys([tuple(columns), *((column,) for column in columns)]):
        if not dropped.issuperset(group):
            with suppress(PlayerError):  # the strategy requires a column in `group`
                reduced = fit_without([*dropped, *group])
                if np.allclose(
                    reduced.predict(sample), expected, rtol=1e-9, atol=0, equal_nan=True
                ):
                    fitted, dropped = reduced, dropped.union(group)
    return fitted, dropped


def _select_matches(variant: Variant, player: str, against: str | None) -> Variant:
    """Return `variant` with only the matches that a reply by `player` is to be fitted for.

    In a duel the rivals are the first of these that exist: `against`, those of the variant's
    challenge, the published players, the players that don't reply, the other players, itself.
    """
    is_duel = variant.format.cells == "pair"
    if against is not None and not is_duel:
        raise InputError(f"`against` selects a rival in a duel; this is a {variant.game.format}.")
    if not is_duel and not variant.challenge:
        return variant
    rivals = (
        (against is not None and [select_player(variant, against).name])
        or (variant.challenge and variant.challenge.rivals)
        or [other.name for other in variant.players if other.strategy.published]
        or [other.name for other in variant.players if not other.strategy.replies]
        or [other.name for other in variant.players if other.name != player]
        or [player]
    )
    return replace(variant, challenge=Challenge((player,), tuple(rivals)))


def _observe_rivals(repetition: Repetition, index: int) -> tuple[FitKey, Points, list[Rival]]:
    """Return the key and the training rows of player `index`'s reply, and its rival in each seat.

    If the player has several matches, each row gets the rivals' predictions from one of them at
    random, so that one reply suits them all. No rival is then observed live.
    """
    variant, players = repetition.variant, repetition.players
    matches = variant.list_matches()
    matches = matches[(matches == index).any(axis=1)]
    seat = int((matches[0] == index).argmax())
    matches = matches[matches[:, seat] == index]
    for participant in np.unique(matches):
        players[participant].strategy.prepare()
    table = MatchTable.from_matches(matches, "player")
    assignment = TrainingAssignment.from_match_table(table, variant, players)
    plan = plan_shared_fits(assignment, repetition, separate_players={p.name for p in players})
    fitter = Fitter(plan, repetition)
    fit_keys = [key for key, _ in plan.origins]  # for each prediction of the plan, its fit
    keys = [fit_keys[i] for i in plan.prediction_indices.reshape(matches.shape)[:, seat]]
    key, train = keys[0], fitter.get_training_set(keys[0])
    assert key.observed is not None
    # For each rival, the index of its prediction in the plan if it is observed live, else None.
    live_indices = key.observed.live if len(keys) == 1 else (None,) * len(key.observed.live)
    if observed := [p for each in keys if (p := fitter.get_training_set(each).rivals) is not None]:
        choices = repetition.draw.rng("rivals").integers(len(observed), size=len(train))
        train = train.having(rivals=np.array(observed)[choices, np.arange(len(train))])
    rivals = []
    for occupants, live_index in zip(np.delete(matches, seat, axis=1).T, live_indices, strict=True):
        name = " or ".join(players[occupant].name for occupant in dict.fromkeys(occupants))
        is_published = live_index is not None and players[occupants[0]].strategy.published
        reader = fitter.get_fitted(fit_keys[live_index or 0]).predictor if is_published else None
        rivals.append(Rival(name, live_index is not None, reader, players[occupants[0]].margin))
    return key._replace(observed=key.observed._replace(live=live_indices)), train, rivals


def refit_player(
    manifest: Manifest,
    resolved: ResolvedScenario,
    variant_index: int,
    player: str,
    against: str | None = None,
) -> Model:
    """Return `player` of a finished run, fitted on all the rows.

    Raises:
        InputError: `resolved` or its data differ from what `manifest` recorded.
    """
    record = manifest.variants[variant_index]
    variant = replace(select_variant(resolved, record.name), repetitions=record.repetitions)
    selected = select_player(variant, player)
    with _wrap_rebuild_errors():
        job = load_job(replace(resolved, variants=[variant]))
    recorded = manifest.model_copy(update={"variants": [record]})
    if changes := list_changes(recorded, build_manifest(resolved, job)):
        raise InputError(
            f"can't fit {player} as it was played, because this has changed: "
            f"{'; '.join(changes[:10])}. Revert the change, or run the scenario again."
        )
    return fit_on_all_rows(selected, job.variants[0], job.data[0], against)


def rebuild_scenario(
    manifest: Manifest, scenario: ScenarioLike | None, plugins: Collection[object]
) -> ResolvedScenario:
    """Resolve `scenario` with `plugins`, or if it is None, the scenario that `manifest` records."""
    if scenario is not None:
        return resolve(scenario, None, plugins)
    with _wrap_rebuild_errors():
        if keys := manifest.python_objects:
            raise InputError(
                f"a run directory can't store the Python object in {format_list(keys)}."
            )
        path = read_document(manifest.path).path if manifest.path else None
        return resolve(Document(manifest.scenario, path), None, plugins)


@contextmanager
def _wrap_rebuild_errors() -> Iterator[None]:
    """Add to an `InputError` the advice to pass the scenario explicitly."""
    try:
        yield
    except InputError as error:
        raise InputError(
            f"this run's scenario can't be rebuilt: {error} To give the scenario again, pass it "
            "to `fit` as `scenario`, with any `plugins`."
        ) from None
