"""The charts of a comparison."""

from collections.abc import Iterator, Sequence

import numpy as np

from outpredict.analysis.rows import Row
from outpredict.reporting.figures.chart import (
    LEADER_MARKS,
    Axis,
    Chart,
    HeatMap,
    Panel,
    Series,
    describe_truncation,
)


def build_comparison_charts(content: Row, top_rows: Sequence[Row]) -> Iterator[Chart]:
    """Yield the charts of `content`, the overview's `comparison`. The first shows `top_rows`."""
    if (player_count := len(content["players"])) > 1:
        yield _build_standings_chart(content, top_rows)
        yield from _build_duel_chart(
            content["head_to_head"], [row["player"] for row in content["players"]]
        )
        yield from _build_time_chart(content["over_time"], player_count)


def _build_standings_chart(content: Row, rows: Sequence[Row]) -> Chart:
    def build_series(key: str, bound_prefix: str, level_key: str = "") -> Series:
        keys = (key, f"{bound_prefix}low", f"{bound_prefix}high")
        mean, low, high = np.array([[row[name] for row in rows] for name in keys], float)
        return Series(
            "",
            range(len(rows)),
            mean,
            np.array([mean - low, high - mean]),
            leader_indices=[index for index, row in enumerate(rows) if row.get(level_key)],
            is_significant=sum(bool(row.get(level_key)) for row in content["players"]) == 1,
        )

    reference = Series.from_constant(1)
    skill = build_series("relative_skill", "", "accuracy_level")
    panels = [
        Panel("Relative skill", [reference, skill], "ratio"),
        Panel("Market share", [build_series("share", "share_", "market_level")], "share"),
    ]
    if content["gaps"]:
        over_chance = build_series("over_chance", "over_chance_")
        panels.append(Panel("Wins over chance", [reference, over_chance]))
    caption = (
        "Forecasters are in order of relative skill, beside their market share"
        + (" and their wins over chance" if content["gaps"] else "")
        + f". Bars are 95% confidence intervals. {LEADER_MARKS}"
        + describe_truncation(len(rows), len(content["players"]), "forecasters")
    )
    names = [row["player"] for row in rows]
    return Chart("comparison", "Accuracy and market share", caption, panels, names)


def _build_duel_chart(duels: Row, names: Sequence[str]) -> Iterator[Chart]:
    """Yield the heat map of `duels`. `names` are all the players, in the order of the standings."""
    if not np.isnan(shares := np.array(duels["shares"], float)).all():
        yield HeatMap(
            "head-to-head",
            "Head to head",
            "Each cell is the row's share of its duel with the column, or grey if they have no "
            "unit in common. A star marks a significant lead."
            + describe_truncation(len(shares), len(names), "forecasters"),
            rows=duels["players"],
            cells=shares,
            marked=np.array(duels["verdicts"]) > 0,
            measure="share",
            is_ranked=False,
            numbers=[names.index(name) + 1 for name in duels["players"]],
        )


def _build_time_chart(rows: Sequence[Row], player_count: int) -> Iterator[Chart]:
    """Yield the chart of `rows`, which list the same players for each period in turn."""
    periods = list(dict.fromkeys(row["period"] for row in rows))
    names = list(dict.fromkeys(row["player"] for row in rows))
    if len(periods) < 2:
        return

    def build_panel(title: str, key: str, metric: str) -> Panel:
        values = np.array([row[key] if row["units"] else None for row in rows], float)
        positions = range(len(periods))
        lines = [Series(name, positions, values[i :: len(names)]) for i, name in enumerate(names)]
        starts = [period.partition(" to ")[0] for period in periods]
        return Panel(title, lines, metric, Axis("start of time block", positions, starts))

    caption = (
        f"The first time block is {periods[0]}, and the last is {periods[-1]}. Each has few units, "
        "so its values are noisy. A line has a gap where the forecaster has no units."
        + describe_truncation(len(names), player_count, "forecasters")
    )
    panels = [
        build_panel("Relative skill", "relative_skill", "ratio"),
        build_panel("Market share", "share", "share"),
    ]
    yield Chart("over-time", "Over time", caption, panels)
