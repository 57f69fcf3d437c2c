"""The chart of payoff against a swept parameter."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from outpredict.analysis.estimates import Estimate
from outpredict.analysis.significance import rank_players
from outpredict.analysis.summary import Summary
from outpredict.core.text import strip_copy_number
from outpredict.reporting.figures.chart import (
    LEADER_MARKS,
    MAX_SERIES,
    Axis,
    Chart,
    Panel,
    Series,
    average_groups,
    choose_axis_key,
    describe_opponents,
    describe_truncation,
    group_indices,
    sample_evenly,
)
from outpredict.reporting.metrics import MetricStyle
from outpredict.scenario.grids import format_assignments
from outpredict.store.manifest import PlayerRecord

MAX_RIVALS = 6


def build_sweep_chart(summary: Summary) -> Iterator[Chart]:
    """Yield payoff against the swept number of `summary` that takes the most values."""
    players, style = summary.player_records, MetricStyle.from_game(summary.variant.game)
    if not (key := choose_axis_key([player.swept for player in players])):
        return
    axis = Axis.from_values(key, (player.swept[key] for player in players if key in player.swept))
    all_curves = group_indices(get_curve_name(player, key) for player in players)
    payoff = summary.estimate_overall()
    best_names = sorted(all_curves, key=lambda name: -payoff.mean[all_curves[name]].max())
    curves = {name: all_curves[name] for name in all_curves if name in best_names[:MAX_SERIES]}

    def build_curve(label: str, indices: list[int], estimate: Estimate, sign: int = 1) -> Series:
        """Return `estimate` for the players at `indices`. `sign` is -1 if lower is better."""
        steps = sorted(group_indices(players[index].swept.get(key) for index in indices).items())
        means = average_groups(estimate, ([indices[i] for i in copies] for _, copies in steps))
        values: Any = [value for value, _ in steps]
        if values == [None]:
            return Series.from_constant(means.mean[0], label)
        # The marks on the standings' own payoffs must agree with the standings' test.
        comparison_count = (
            summary.ranking.comparison_count
            if np.array_equal(estimate.mean, payoff.mean)
            else summary.secondary_comparison_count
        )
        ranking = rank_players(means if sign > 0 else -means, comparison_count)
        return Series.from_estimate(label, values, means).mark_leaders(ranking)

    def build_panel(metric: str, context: str, estimate: Estimate) -> Panel:
        estimate, sign = style.convert_estimate(metric, estimate), -1 if metric == "loss" else 1
        series = [
            build_curve(name if len(curves) > 1 else "", indices, estimate, sign)
            for name, indices in curves.items()
        ]
        return Panel(style.format_heading(metric, context), series, metric, axis)

    panels = [build_panel("payoff", describe_opponents(summary), payoff)]
    caption = f"Bands are 95% intervals. Each line is ranked separately. {LEADER_MARKS}"
    if not summary.has_rivals:
        panels.append(build_panel("loss", "", summary.estimate_overall("loss")))
    elif style.has_solo_payoff:
        panels.append(build_panel("payoff", "solo", summary.estimate_solo()))
    if summary.is_duel and len(curves) == 1:
        indices = sorted(range(len(players)), key=lambda index: players[index].swept[key])
        rivals = {*sample_evenly(indices, MAX_RIVALS - 1), summary.solo_ranking.leader}
        series = [
            replace(
                build_curve(f"against {players[i].name}", indices, summary.estimate_matrix()[:, i]),
                player=strip_copy_number(players[i].name),
            )
            for i in indices
            if i in rivals or len(indices) <= MAX_RIVALS
        ]
        panels.append(Panel(style.format_heading("payoff", "by rival"), series, "payoff", axis))
        caption += describe_truncation(len(series), len(indices), "rivals")
    if any(series.mark == "reference" for series in panels[0].series):
        caption += f" A player without a swept {key} is a horizontal line."
    caption += describe_truncation(len(curves), len(all_curves), "lines, those that reach highest")
    yield Chart("sweep", style.format_heading("payoff", f"against {key}"), caption, panels)


def get_curve_name(player: PlayerRecord, key: str) -> str:
    """Return the name that `player` shares with those that differ from it only in `key`."""
    if key not in player.swept:
        return strip_copy_number(player.name)
    others = format_assignments({name: v for name, v in player.swept.items() if name != key})
    return f"{player.family}({others})" if others else player.family
