"""The charts of one variant. Each function yields its chart, or nothing if it doesn't apply."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from outpredict.analysis.decomposition import decompose_error
from outpredict.analysis.log_means import compute_calibration
from outpredict.analysis.rows import Row
from outpredict.analysis.summary import Summary
from outpredict.analysis.summary_cache import SummaryCache
from outpredict.core.errors import InputError
from outpredict.core.text import quote_name, strip_copy_number
from outpredict.reporting.figures.chart import (
    LEADER_MARKS,
    MAX_ROWS,
    MAX_SERIES,
    Axis,
    Chart,
    HeatMap,
    Panel,
    Series,
    describe_opponents,
    describe_truncation,
    group_copies,
    sample_evenly,
)
from outpredict.reporting.metrics import MetricStyle
from outpredict.reporting.tables import get_natural_sort_key, number_players
from outpredict.scenario.grids import format_assignments

MAX_SEGMENTS, MAX_DIFFERENCES, MAX_RIVALS = 4, 20, 3
MIN_BIN_SIZE = 5
_TOP_PLAYERS = "players, those at the top of the standings"


def build_difference_chart(summary: Summary, variant: Row) -> Iterator[Chart]:
    """Yield each player's paired difference from the one that the overview `variant` advises."""
    order, style = summary.ranking.sort_players(), MetricStyle.from_game(summary.variant.game)
    if len(order) < 2 or variant["copies"]:
        return
    baseline = summary.get_player_index(variant["advice"]["deploy"] or summary.players[order[0]])
    indices = [index for index in order if index in order[:MAX_DIFFERENCES] or index == baseline]
    rankings = {describe_opponents(summary): summary.ranking}
    if summary.has_rivals and style.has_solo_payoff:
        rankings["solo"] = summary.solo_ranking
    panels = []
    for context, ranking in rankings.items():
        differences = (ranking.estimates - ranking.estimates[baseline])[indices]
        margins = differences.compute_margin(ranking.comparison_count)
        dots = Series("", range(len(indices)), differences.mean, margins)
        series = [Series.from_constant(0), dots.mark_leaders(ranking, indices)]
        panels.append(Panel(style.format_heading("difference", context), series, "payoff"))
    name = quote_name(summary.players[baseline])
    caption = (
        f"Each dot is a player's {style.payoff_label} minus that of {name} on the same test rows, "
        f"with its 95% interval. {LEADER_MARKS}"
    ) + describe_truncation(len(indices), len(order), _TOP_PLAYERS)
    title = style.format_heading("payoff", f"compared with {name}")
    yield Chart("lead", title, caption, panels, summary.get_names(indices))


def build_deviation_chart(summary: Summary, variant: Row) -> Iterator[Chart]:
    """Yield what each seat loses by leaving the first equilibrium of the overview `variant`."""
    if not (rows := [row for row in variant.get("deviations", ()) if row["equilibrium"] == 0]):
        return
    loss, high = (np.array([row[key] for row in rows], float) for key in ("loss", "high"))
    label = MetricStyle.from_game(summary.variant.game).payoff_label
    series = [Series.from_constant(0), Series("", range(len(rows)), loss, high - loss)]
    caption = (
        f"Each dot is the {label} that a seat loses by switching from the first equilibrium to "
        "its best alternative. The loss is significant if its 95% interval is right of the line."
    )
    names = [f"seat {row['seat']}: {row['plays']}" for row in rows]
    title = "What each seat loses by leaving the equilibrium"
    yield Chart("deviations", title, caption, [Panel(f"Loss of {label}", series)], names)


def build_winners_curse_chart(summary: Summary) -> Iterator[Chart]:
    """Yield each player's expected and realised profit, if `summary` is of an auction."""
    if not summary.is_auction:
        return
    indices = sample_evenly(range(len(summary.players)), MAX_DIFFERENCES)
    series = [
        Series.from_estimate(label, range(len(indices)), summary.estimate_overall(metric)[indices])
        for label, metric in (("realised", "payoff"), ("expected", "expected_profit"))
    ]
    caption = (
        "Expected profit is what a player's own predictions promised on the customers that it "
        "won. Realised profit is lower where it wins mostly the customers that it mispriced. Bars "
        "are 95% intervals."
    ) + describe_truncation(len(indices), len(summary.players), "players")
    panels = [Panel("Profit per customer", [Series.from_constant(0), *series])]
    yield Chart("winners-curse", "The winner's curse", caption, panels, summary.get_names(indices))


def build_share_chart(summary: Summary) -> Iterator[Chart]:
    """Yield the market shares, if all players of `summary` meet in one match."""
    if summary.variant.cells != "player" or len(summary.players) < 2:
        return
    share = summary.estimate_overall("share")
    indices = np.argsort(-share.mean, kind="stable")[:MAX_ROWS].tolist()
    names = summary.get_names(indices)
    margins = np.minimum(share.compute_margin(), [share.mean, 1 - share.mean])  # within [0, 1]
    bars = [
        Series("", [row], share.mean[[i]], margins[:, [i]], "bars", player=strip_copy_number(name))
        for row, (i, name) in enumerate(zip(indices, names, strict=True))
    ]
    caption = "Bars are shares of the test rows won, with 95% intervals." + describe_truncation(
        len(indices), len(summary.players), "players, those with the largest shares"
    )
    yield Chart("shares", "Market shares", caption, [Panel("Share", bars, "share")], names)


def build_heat_map(summary: Summary, variant: Row) -> Iterator[Chart]:
    """Yield the payoff matrix of a duel, numbered as the standings of the overview `variant`."""
    if not summary.is_duel or len(summary.players) < 2:
        return
    style, numbers = MetricStyle.from_game(summary.variant.game), number_players(variant)
    is_swept = any(player.swept for player in summary.player_records)
    names = summary.players if is_swept else list(numbers)
    indices = [summary.players.index(name) for name in names]
    cells = np.ix_(indices, indices)
    caption = f"Each cell is the row player's {style.payoff_label} against the column player"
    caption += ", in seat 0." if summary.distinct_seat_count == 2 else "."
    caption += " A published player never meets itself." if summary.published.any() else ""
    caption += (
        " A star marks the significant best reply in a column; = or a dot marks replies that are "
        "not significantly different from the best."
    )
    yield HeatMap(
        "heat-map",
        style.format_heading("payoff", "and best replies"),
        caption,
        rows=names,
        cells=summary.estimate_matrix().mean[cells],
        marked=summary.rank_responses().is_top[cells] & (len(summary.candidates) > 1),
        measure=style.payoff_label,
        numbers=[numbers[name] for name in names],
    )


def build_interval_chart(summary: Summary) -> Iterator[Chart]:
    """Yield each player's payoff and loss with their intervals, as in the standings."""
    indices = summary.ranking.sort_players()[:MAX_ROWS]
    style = MetricStyle.from_game(summary.variant.game)
    estimates = [("payoff", describe_opponents(summary), summary.estimate_overall())]
    if summary.has_rivals and style.has_solo_payoff:
        estimates.append(("payoff", "solo", summary.estimate_solo()))
    estimates.append(("loss", "", style.convert_estimate("loss", summary.estimate_overall("loss"))))
    panels = [
        Panel(
            style.format_heading(metric, context),
            [Series.from_estimate("", range(len(indices)), estimate[indices])],
            metric,
        )
        for metric, context, estimate in estimates
    ]
    caption = (
        "Bars are 95% intervals. Players share their test rows, so two whose bars overlap may "
        "still differ significantly: the findings and claims use paired differences."
    ) + describe_truncation(len(indices), len(summary.players), _TOP_PLAYERS)
    title = f"Players, by mean {style.payoff_label}"
    yield Chart("intervals", title, caption, panels, summary.get_names(indices))


def build_head_to_head_chart(summary: Summary, rows: Sequence[Row]) -> Iterator[Chart]:
    """Yield one player's lead on each segment of `summary`, from its head-to-head `rows`."""
    if not rows:
        return
    rivals = list(dict.fromkeys(row["rival"] for row in rows))
    rows = [row for row in rows if row["lead"] is not None]
    segments = list(dict.fromkeys(row["segment"] for row in sorted(rows, key=itemgetter("lead"))))
    names = sorted(sample_evenly(segments, MAX_ROWS), key=get_natural_sort_key)
    panels = []
    for rival in rivals[:MAX_RIVALS]:
        selected = [row for row in rows if row["rival"] == rival and row["segment"] in names]
        lead, high = (np.array([row[key] for row in selected], float) for key in ("lead", "high"))
        dots = Series("", [names.index(row["segment"]) for row in selected], lead, high - lead)
        series = [Series.from_constant(0), dots]
        panels.append(Panel(f"Lead over {quote_name(rival)}", series, "payoff"))
    caption = (
        f"Each dot is the difference in {MetricStyle.from_game(summary.variant.game).payoff_label} "
        "on one segment. It is significant where its 95% interval doesn't cross the line."
    )
    caption += describe_truncation(len(names), len(segments), "segments, from worst to best")
    caption += describe_truncation(len(panels), len(rivals), "rivals")
    title = f"Where {quote_name(rows[0]['player'])} wins and loses"
    yield Chart("head-to-head", title, caption, panels, names)


def build_calibration_chart(summary: Summary) -> Iterator[Chart]:
    """Yield the reliability diagram of class probabilities, or the coverage of quantiles."""
    classes, levels = summary.variant.classes, summary.variant.game["quantiles"]
    if not (classes or levels) or (table := compute_calibration(summary)).empty:
        return
    ranked_names = summary.get_names(summary.ranking.sort_players())
    players = [name for name in ranked_names if name in table.index.unique(0)]
    copies = group_copies(players)
    series = [Series("", [0, 1], np.array([0, 1]), mark="faint")]
    for name, (first_index, *_) in list(copies.items())[:MAX_SERIES]:
        bins = table.loc[players[first_index]]
        bins = bins[bins.points >= min(MIN_BIN_SIZE * summary.repetitions, bins.points.max())]
        series.append(Series(name, list(bins.stated), bins.observed.to_numpy()))
    if classes:
        event = f"the class {classes[1]}" if len(classes) == 2 else "the most probable class"
        title, x_label, y_label = "Calibration", "predicted probability", f"Frequency of {event}"
        caption = (
            f"Each dot is a bin of predictions that gave {event} a similar probability. Bins with "
            f"under {MIN_BIN_SIZE} rows per repetition are omitted."
        )
    else:
        title, x_label, y_label = "Coverage", "quantile level", "Targets at or below the quantile"
        caption = "A quantile of level 0.9 should be at or above 90% of the targets, and so on."
    caption += " A calibrated player lies on the diagonal."
    caption += describe_truncation(len(series) - 1, len(copies), _TOP_PLAYERS)
    yield Chart(title.lower(), title, caption, [Panel(y_label, series, "", Axis(x_label))])


def build_segment_chart(summaries: SummaryCache, summary: Summary) -> Iterator[Chart]:
    """Yield each player's payoff and loss on each segment of `summary`, if there are few."""
    if not 0 < len(summary.segments) <= MAX_SEGMENTS:
        return
    indices = summary.ranking.sort_players()[: MAX_ROWS // 2]
    style = MetricStyle.from_game(summary.variant.game)
    segment_summaries = {"all rows": summary} | {
        name: summaries.get_summary(summary.index, name)
        for name in sorted(summary.segments, key=get_natural_sort_key)
    }
    panels = []
    for metric, context in (("payoff", describe_opponents(summary)), ("loss", "")):
        estimates = {
            name: style.convert_estimate(metric, segment.estimate_overall(metric)[indices])
            for name, segment in segment_summaries.items()
        }
        series = [Series.from_estimate(n, range(len(indices)), e) for n, e in estimates.items()]
        panels.append(Panel(style.format_heading(metric, context), series, metric))
    caption = "Bars are 95% intervals."
    caption += describe_truncation(len(indices), len(summary.players), _TOP_PLAYERS)
    yield Chart("segments", "Results by segment", caption, panels, summary.get_names(indices))


def build_decomposition_chart(summary: Summary) -> Iterator[Chart]:
    """Yield payoff against bias² and variance, if the run logged a fixed test set."""
    try:
        table = decompose_error(summary)
    except InputError:
        return
    notes = [format_assignments(player.swept) or player.name for player in summary.player_records]
    rankings = {"solo": summary.solo_ranking}
    if summary.has_rivals:
        rankings[describe_opponents(summary)] = summary.ranking
    panels = []
    for column in (next(name for name in table if name.startswith("bias²")), "variance"):
        order = table.sort_values(column).index
        positions = list(table[column][order])
        series = [
            Series(context, positions, -ranking.lead.mean[order]).mark_leaders(ranking, order)
            for context, ranking in rankings.items()
        ]
        if len(order) <= MAX_SERIES:
            series[0] = replace(series[0], notes=[notes[index] for index in order])
        panels.append(Panel("Payoff minus the highest", series, "payoff", Axis(column)))
    caption = (
        "Each dot is a player. Its bias² and variance are over training sets, on one fixed test "
        f"set. {LEADER_MARKS}"
    )
    yield Chart("bias-variance", "Payoff against bias and variance", caption, panels)
