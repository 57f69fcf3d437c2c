"""The charts of a game's course: along the test set with feedback, or over rounds of replies."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from outpredict.analysis import log_means
from outpredict.analysis.summary import Summary
from outpredict.core.text import strip_copy_number
from outpredict.reporting.figures.chart import (
    MAX_ROWS,
    MAX_SERIES,
    Axis,
    Chart,
    Panel,
    Series,
    describe_truncation,
    group_copies,
    highlight_leaders,
)
from outpredict.reporting.metrics import MetricStyle


def build_timeline_chart(summary: Summary) -> Iterator[Chart]:
    """Yield share, payoff and loss along the test set, if the players of `summary` get feedback."""
    if summary.variant.game["feedback"] == "none":
        return
    table = log_means.compute_timeline_means(summary)
    style = MetricStyle.from_game(summary.variant.game)
    players = summary.get_names(summary.ranking.sort_players())
    copies = group_copies(players)
    means = {
        name: table.loc[[players[index] for index in indices]].groupby("start").mean()
        for name, indices in list(copies.items())[:MAX_ROWS]
    }
    panels = []
    has_shares = summary.has_rivals and len(means) > 1
    for metric in ("share", "payoff", "loss") if has_shares else ("payoff", "loss"):
        lines = [Series(n, m.index, style.convert(metric, m[metric])) for n, m in means.items()]
        series = highlight_leaders(lines, len(copies))
        if metric == "loss" and summary.has_rivals:
            winner_loss = table.groupby("start").winner_loss.mean()  # equal in a match's seats
            values = style.convert(metric, winner_loss)
            series.append(Series("winning prediction", winner_loss.index, values, mark="line"))
        panels.append(Panel(style.format_heading(metric), series, metric, Axis("test rows played")))
    caption = "Lines are means over repetitions, in each period of the test set."
    caption += " Copies of a player are averaged." if len(copies) < len(players) else ""
    caption += describe_truncation(len(means), len(copies), "players, those that earn most")
    yield Chart("timeline", "The game as players learn", caption, panels)


def build_arm_chart(summary: Summary) -> Iterator[Chart]:
    """Yield how often each arm was played, for players of `summary` that report it."""
    has_feedback = summary.variant.game["feedback"] != "none"
    if not has_feedback or (table := log_means.compute_arm_frequencies(summary)).empty:
        return
    arms = list(table.index[:MAX_ROWS])
    series = [
        Series(name, range(len(arms)), table.iloc[:MAX_ROWS, indices].mean(axis=1).to_numpy())
        for name, indices in list(group_copies(table.columns).items())[:MAX_SERIES]
    ]
    caption = "Dots are means over the matches of all repetitions."
    caption += describe_truncation(len(arms), len(table), "arms")
    panels = [Panel("Share of the test rows played with each arm", series)]
    yield Chart("arms", "What the adaptive players chose", caption, panels, arms)


def build_round_chart(summary: Summary) -> Iterator[Chart]:
    """Yield payoff and loss after each round, if players of `summary` reply to their rivals."""
    responders = {player.name for player in summary.player_records if player.replies}
    if not responders or (table := log_means.compute_round_means(summary)).empty:
        return
    pairs = dict(list(table.groupby(level=[0, 1])))
    self_play = [(name, name) for name in responders if (name, name) in pairs]
    tables = defaultdict(list)
    for (player, rival), rows in pairs.items():
        if not rival:
            tables[strip_copy_number(player)].append(rows)
        elif (player, rival) in self_play or (not self_play and player in responders):
            tables[f"{player} against {rival}"].append(rows)
    means = {name: pd.concat(parts).groupby("round").mean() for name, parts in tables.items()}
    names = sorted(means, key=lambda name: -means[name].payoff.iloc[-1])[:MAX_SERIES]
    style = MetricStyle.from_game(summary.variant.game)
    panels = [
        Panel(
            style.format_heading(metric),
            [Series(n, means[n].index, style.convert(metric, means[n][metric])) for n in names],
            metric,
            Axis.from_values("round", table.index.unique("round")),
        )
        for metric in ("payoff", "loss", "winner_loss")
    ]
    caption = (
        "Round 0 is the initial fit, before any reply. In each later round, every replying firm "
        "refits against its rivals' predictions. Dots are means over repetitions and copies."
    ) + describe_truncation(len(names), len(means), "lines, those that end highest")
    yield Chart("rounds", "The game as firms reply", caption, panels)
