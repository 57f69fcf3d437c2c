"""Checking that a run can be continued: by its hashes, and by replaying logged repetitions."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outpredict.core.errors import InputError
from outpredict.core.format import SOLO_FORMAT
from outpredict.execution.isolation.prediction_cache import (
    PrecomputingScheduler,
    trim_prediction_cache,
)
from outpredict.execution.job import Job
from outpredict.execution.provenance.manifest import list_changes
from outpredict.execution.scheduling.scheduler import Scheduler, build_queues
from outpredict.store.directory import RunDirectory
from outpredict.store.manifest import FORMAT, Manifest
from outpredict.store.temporary import create_temporary_directory
from outpredict.store.writer import RunWriter, open_run_directory

type PlayJob = Callable[[Job, Scheduler], None]

REPLAY_TOLERANCE = 1e-9
"""The relative tolerance of a replay, since batched fits and other CPUs round differently."""


def prepare_resume(
    manifest: Manifest, job: Job, play_job: PlayJob, note: Callable[[str], None], writer: RunWriter
) -> None:
    """Raise unless `job` continues the run in the directory of `writer`, and adjust its parts.

    `manifest` describes `job`, `play_job` plays the replays, and `note` shows messages.
    """
    directory = RunDirectory(writer.path)
    manifest, added_players = _remove_added_players(directory.manifest, manifest)
    problem = _compare_manifests(directory, manifest)
    if problem := problem or _replay_log(directory, job, play_job, added_players):
        raise InputError(f"can't resume {writer.path}, because {problem}")
    for part in directory.stale_parts:
        writer.remove_part(part)
    if not all(directory.played):  # no replay has checked the predictions of such a variant
        trim_prediction_cache(writer.path, 0)
    if any(added_players):
        note(f"Playing again with the new players. The earlier run is in {writer.archive_run()}.")
    else:
        writer.limit_parts(directory, [variant.repetitions for variant in job.variants])


def _remove_added_players(old: Manifest, new: Manifest) -> tuple[Manifest, list[list[str]]]:
    """Return `new` without the players that `old` lacks, and their names for each variant.

    If players were added, the plugin files that `old` lacks are removed too.
    """
    old_names = {v.name: {player.name for player in v.players} for v in old.variants}
    variants, added_players = [], []
    for variant in new.variants:
        names = old_names.get(variant.name, set())
        added_players.append([p.name for p in variant.players if p.name not in names])
        players = [player for player in variant.players if player.name in names]
        variants.append(variant.model_copy(update={"players": players}))
    plugins = {n: d for n, d in new.plugins.items() if n in old.plugins or not any(added_players)}
    return new.model_copy(update={"variants": variants, "plugins": plugins}), added_players


def _compare_manifests(directory: RunDirectory, new: Manifest) -> str | None:
    """Return why the manifest `new` cannot replace that of `directory`, if there is a reason.

    A run may move, make other claims and change its number of repetitions.
    """
    old = directory.manifest
    if old.kind != "run":
        return "it holds a comparison. Choose another directory."
    if old.format != FORMAT:
        return (
            f"an earlier Outpredict began it, in format {old.format}. It still opens, and that "
            "version can finish it. Or start a new run in another directory."
        )
    changes = list_changes(old, new) + [
        f"the version of {name} (was {version}, now {new.versions.get(name, 'not in use')})"
        for name, version in old.versions.items()
        if new.versions.get(name) != version
    ]
    if not changes and directory.complete:
        changes = [
            f"repetitions, which a finished run can't lower (was {before.repetitions})"
            for before, after in zip(old.variants, new.variants, strict=True)
            if after.repetitions < before.repetitions
        ][:1]
    listed = "; ".join([*changes[:10], "..."] if len(changes) > 10 else changes)
    fix = "Change it back, or start a new run in another directory."
    return f"this has changed: {listed}. {fix}" if changes else None


def _replay_log(
    directory: RunDirectory, job: Job, play_job: PlayJob, added_players: list[list[str]]
) -> str | None:
    """Play each variant's first logged repetition again, and describe any difference from the log.

    This detects what no hash covers, such as code in a notebook or a file that a strategy opens.
    `play_job` plays `job` without each variant's `added_players`, as `directory` has it.
    """
    queues = [
        replace(
            queue,
            parts=[],
            excluded=queue.excluded + added_players[queue.index],
            pending=deque(range(part.start, part.start + 1) for part in queue.parts[:1]),
        )
        for queue in build_queues(job, directory)
    ]
    with (
        create_temporary_directory() as path,
        open_run_directory(directory.manifest, path, is_resumable=True) as writer,
    ):
        scheduler = PrecomputingScheduler(queues, writer, lambda *_: None, lambda _: None)
        if not scheduler.is_finished:
            play_job(job, scheduler)
        replay = RunDirectory(path)
        if forfeits := replay.forfeits.to_pylist():
            return (
                f"player {forfeits[0]['player']!r} now fails in a logged repetition: "
                f"{forfeits[0]['reason']}"
            )
        for part in (part for queue in queues for part in queue.parts):
            actual = replay.read_part_table(part, "matches")
            first_part = directory.parts_by_variant[part.variant][0]
            logged = directory.read_part_table(first_part, "matches")
            expected = logged.filter(pc.field("repetition") == part.start)
            if names := _find_changed_players(expected, actual):
                return (
                    f"repetition {part.start} was replayed, and the results of "
                    f"{', '.join(map(repr, names[:10]))} differ from the log. Code, or a file that "
                    "it reads, has changed, or draws random numbers without a seed. Change it "
                    "back, or start a new run in another directory."
                )
    return None


def _find_changed_players(expected: pa.Table, actual: pa.Table) -> list[str]:
    """Return the players whose rows differ between the `matches` tables `expected` and `actual`.

    A change in one player also alters its rivals' payoffs, so solo losses are compared first.
    """
    players = expected["player"].to_numpy()
    if len(expected) != len(actual):
        return list(dict.fromkeys(players))
    is_solo = pc.equal(expected["format"], SOLO_FORMAT).to_numpy()
    for column, rows in (("loss", is_solo), ("loss", True), ("payoff", True), ("share", True)):
        logged, replayed = expected[column].to_numpy(), actual[column].to_numpy()
        is_equal = np.isclose(replayed, logged, rtol=REPLAY_TOLERANCE, atol=0, equal_nan=True)
        if names := list(dict.fromkeys(players[~is_equal & rows])):
            return names
    return []
