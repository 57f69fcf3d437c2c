"""The sentences, table and charts of the live page."""

import re
from collections.abc import Iterator

import numpy as np

from outpredict.analysis.estimates import Estimate
from outpredict.analysis.significance import rank_players
from outpredict.core.text import format_list, format_names
from outpredict.execution.job import Job
from outpredict.execution.match_worker import MatchScores, MatchSpec
from outpredict.plugins.submissions import Submission
from outpredict.reporting import description
from outpredict.reporting.blocks import Block, Paragraph
from outpredict.reporting.figures.chart import Axis, Chart, Panel, Series, highlight_leaders
from outpredict.reporting.formatting import format_column, format_number, format_percent
from outpredict.reporting.metrics import MetricStyle
from outpredict.reporting.tables import build_table
from outpredict.scenario.grids import format_value
from outpredict.store.manifest import Manifest

MAX_LINES = 40


def describe_match(manifest: Manifest, match: MatchSpec, scores: MatchScores) -> Block:
    """Return the report's description of the variant of `match`, with the sizes in `scores`."""
    training_rows: dict[str, list[int]] = {}
    for name, count in zip(match.players, scores.training_rows, strict=False):
        training_rows.setdefault(name, []).append(count)
    sizes = {"points": scores.size, "training_rows_by_player": training_rows}
    setup = description.describe_setup([manifest.variants[match.variant]], [sizes])
    return description.build_facts(description.describe_changes(manifest.changes) + setup)


def describe_edited_files(job: Job) -> Iterator[Paragraph]:
    """Yield a request to restart if a plugin file of `job` differs from the one that was loaded."""
    strategies = (player.strategy for variant in job.variants for player in variant.players)
    files = {*job.files, *(s.file for s in strategies if isinstance(s, Submission))}
    if names := sorted(file.path.name for file in files if file.has_changed_on_disk()):
        text = (
            f"The code of {format_list(names)} has changed. Restart `outpredict watch` to play it."
        )
        yield Paragraph(text, "alarm")


def format_seat_name(match: MatchSpec, seat: int) -> str:
    """Return the name of the player in `seat` of `match`, with its changed parameters."""
    name, additions = match.players[seat], []
    for key, value in match.get_seat_changes(seat).items():
        parameter = key.rpartition(".")[2]
        assignment = f"{parameter}={format_value(value)}"
        if old := re.search(rf"\b{re.escape(parameter)}=[^,)]+", name):
            name = name[: old.start()] + assignment + name[old.end() :]
        else:
            additions.append(assignment)
    return f"{name} with {', '.join(additions)}" if additions else name


def format_seat_names(match: MatchSpec) -> list[str]:
    """Return a distinct name for each seat of `match`."""
    names = [format_seat_name(match, seat) for seat in range(len(match.players))]
    return [
        f"{name} in seat {seat}" if names.count(name) > 1 else name
        for seat, name in enumerate(names)
    ]


def build_score_blocks(match: MatchSpec, scores: MatchScores, style: MetricStyle) -> list[Block]:
    """Return a headline on the `scores` of `match`, and then a table and any traceback."""
    headline = Paragraph("No row has been played. Press Step or Play.", "strong")
    blocks: list[Block] = []
    if scores.points:
        names, means = format_seat_names(match), scores.means[-1]
        ranking = rank_players(Estimate(np.array(means["payoff"])))
        order = ranking.sort_players()
        leaders = format_names([names[seat] for seat in ranking.list_top_players()])
        verb = "tie, with" if ranking.is_tie else "leads, with" if len(order) > 1 else "has"
        payoff = (
            f"{style.payoff_label} {format_number(means['payoff'][order[0]])} per {style.row_noun}"
        )
        time = "At the end" if scores.is_finished else "So far"
        headline = Paragraph(f"{time}, {leaders} {verb} {payoff}.", "strong")
        columns = {
            "player": [names[seat] for seat in order],
            style.payoff_label: format_column(means["payoff"][seat] for seat in order),
            "share": [format_percent(means["share"][seat]) for seat in order],
            style.loss_label: format_column(style.convert("loss", means["loss"])[order]),
        }
        title = f"Means over {scores.points[-1]:,} of {scores.size:,} test rows"
        note = "One match has no significance test; a run has." if len(names) > 1 else ""
        blocks.append(build_table(title, columns, note=note))
    if scores.error:
        reason, _, traceback = scores.error.partition("\n")
        position = f" after {scores.points[-1]:,} rows" if scores.points else ""
        headline = Paragraph(f"The match failed{position}: {reason}", "alarm")
        blocks += [Paragraph(traceback, "code")] if traceback else []
    return [headline, *blocks]


def build_score_charts(
    match: MatchSpec, scores: MatchScores, style: MetricStyle
) -> Iterator[Chart]:
    """Yield the running payoff and share in the `scores` of `match`, and where it failed."""
    names = format_seat_names(match)
    metrics = ("payoff", "share") if len(names) > 1 else ("payoff",)
    for metric in metrics if scores.points else ():
        means = np.array([step[metric] for step in scores.means])
        seats = np.argsort(-means[-1], kind="stable")[:MAX_LINES].tolist()
        lines = [Series(names[seat], scores.points, means[:, seat]) for seat in seats]
        failure = Series("failure", scores.points[-1:], means[-1, :1], mark="event")
        series = highlight_leaders(lines, len(names)) + ([failure] if scores.error else [])
        panel = Panel(
            "", series, metric, Axis("test rows played", [0, scores.size // 2, scores.size])
        )
        yield Chart(metric, style.format_heading(metric, "so far"), "", [panel], palette=names)
