"""The charts that span the variants of a run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from outpredict.analysis.claims import evaluate_claims
from outpredict.analysis.results import Results
from outpredict.analysis.summary_cache import SummaryCache
from outpredict.reporting.figures.chart import (
    MAX_PANELS,
    MAX_ROWS,
    MAX_SERIES,
    Axis,
    Chart,
    Panel,
    Series,
    average_groups,
    choose_axis_key,
    describe_truncation,
    group_copies,
    group_indices,
    sample_evenly,
)
from outpredict.reporting.metrics import MetricStyle
from outpredict.scenario.claims import Claim
from outpredict.scenario.grids import format_assignments, format_value

MAX_AXIS_VALUES, MAX_METRICS = 40, 3
_CHOICES = ("best in competition", "best solo", "best reply to best solo", "equilibrium")

type ValuesByVariant = Mapping[int, Mapping[str, tuple[float, float]]]
"""A mean and its margin of error, by variant index and then by series label."""


class _VariantLayout:
    """The position of each played variant of `summaries` in a chart.

    If a numeric setting `key` is varied, it is the x axis, with a facet for each combination of
    the other settings. Otherwise each variant has one of `rows`.
    """

    def __init__(self, summaries: SummaryCache) -> None:
        played = summaries.list_played_variants()
        varied = [summaries.directory.manifest.variants[index].varied for index in played]
        self.key = choose_axis_key(varied)
        self.facets: dict[str, dict[int, float]] = {}
        if self.key is None:
            self.facets[""] = {i: row for row, i in enumerate(sample_evenly(played, MAX_ROWS))}
            self.rows, self.axis = [summaries.names[index] for index in self.facets[""]], Axis()
        else:
            positions = [settings[self.key] for settings in varied]
            groups = group_indices(_format_facet(settings, self.key) for settings in varied)
            for facet in sample_evenly(list(groups), MAX_PANELS):
                steps = sorted(groups[facet], key=positions.__getitem__)
                self.facets[facet] = {
                    played[step]: positions[step] for step in sample_evenly(steps, MAX_AXIS_VALUES)
                }
            self.rows, self.axis = [], Axis.from_values(self.key, positions)
        self.variant_indices = [index for facet in self.facets.values() for index in facet]
        self.truncation = describe_truncation(len(self.variant_indices), len(played), "variants")

    def build_panels(self, title: str, values: ValuesByVariant, **options: Any) -> list[Panel]:
        """Return a panel for each facet that has `values`, or one if each has a single line.

        `options` are further fields of each `Panel`.
        """
        labels = list(dict.fromkeys(label for by_label in values.values() for label in by_label))
        is_merged = 1 in (len(labels), len(self.facets))
        panels: dict[str, list[Series]] = {}
        for facet, positions in self.facets.items():
            for label in labels:
                # NaN breaks the line at a variant without a value.
                points = [values[index].get(label, (np.nan, np.nan)) for index in positions]
                means, margins = np.array(points).T
                if not np.isnan(means).all():
                    name = ", ".join(filter(None, [label, facet] if is_merged else [label]))
                    series = Series(name, list(positions.values()), means, margins)
                    panels.setdefault(title if is_merged else f"{title}: {facet}", []).append(
                        series
                    )
        return [
            Panel(n, series, position_axis=self.axis, **options) for n, series in panels.items()
        ]


def build_variant_chart(summaries: SummaryCache) -> Iterator[Chart]:
    """Yield each player's results by variant, in the metrics that `expect:` names most often."""
    layout, manifest = _VariantLayout(summaries), summaries.directory.manifest
    style = MetricStyle.from_games(variant.game for variant in manifest.variants)
    claimed = Counter(claim.get("metric", "payoff") for claim in manifest.expect).most_common()
    metrics = [*("loss" if metric == "rmse" else metric for metric, _ in claimed), "payoff", "loss"]
    values: dict[str, Any] = {metric: {} for metric in list(dict.fromkeys(metrics))[:MAX_METRICS]}
    best_ranks: dict[str, int] = {}
    for summary in map(summaries.get_summary, layout.variant_indices):
        copies = group_copies(summary.players)
        for metric, by_variant in values.items():
            estimate = average_groups(summary.estimate_overall(metric), copies.values())
            estimate = style.convert_estimate(metric, estimate)
            points = zip(estimate.mean, estimate.compute_margin(), strict=True)
            by_variant[summary.index] = dict(zip(copies, points, strict=True))
        for rank, name in enumerate(
            group_copies(summary.get_names(summary.ranking.sort_players()))
        ):
            best_ranks[name] = min(rank, best_ranks.get(name, rank))
    names = sorted(best_ranks, key=best_ranks.__getitem__)[:MAX_SERIES]
    panels: list[Panel] = []
    for metric, by_variant in values.items():
        selected = {i: {n: v[n] for n in v if n in names} for i, v in by_variant.items()}
        metric_panels = layout.build_panels(style.format_heading(metric), selected, metric=metric)
        panels += metric_panels if len(panels) + len(metric_panels) <= MAX_PANELS else []
    caption = "Dots are means over each variant's matches, with 95% intervals." + layout.truncation
    caption += describe_truncation(len(names), len(best_ranks), "players, those that rank highest")
    title = f"Results against {layout.key}" if layout.key else "Results by variant"
    if panels:
        yield Chart("variants", title, caption, panels, layout.rows)


def build_choice_chart(run: Results) -> Iterator[Chart]:
    """Yield the best value of a parameter by variant, if all of `run` are duels that sweep it."""
    records = [run.manifest.variants[index] for index in run.summaries.list_played_variants()]
    swept = [player.swept for record in records for player in record.players]
    key = choose_axis_key(swept)
    if not key or any(r.cells != "pair" for r in records) or any(list(s) != [key] for s in swept):
        return
    layout, values = _VariantLayout(run.summaries), {}
    for summary in map(run.summaries.get_summary, layout.variant_indices):
        parameters = {player.name: player.swept[key] for player in summary.player_records}
        rankings = {"best in competition": summary.ranking}
        if (solo := summary.solo_ranking).is_significant:
            rankings["best solo"] = solo
            rankings["best reply to best solo"] = summary.rank_responses().select_column(
                solo.leader
            )
        choices = {
            label: parameters[summary.players[ranking.leader]]
            for label, ranking in rankings.items()
            if ranking.is_significant
        }
        for row in (row for row in run.equilibrium_rows(summary)[:1] if row["sure"]):
            choices["equilibrium"] = sum(p * parameters[name] for name, p in row["row"].items())
        values[summary.index] = {name: (choices.get(name, np.nan), np.nan) for name in _CHOICES}
    axis = Axis.from_values("", (settings[key] for settings in swept))
    caption = (
        f"The {key} that leads the standings, the one that earns most solo, the best reply to "
        "that, and the one that seat 0 picks in the first equilibrium (the mean of a mixture). "
        "A dot is omitted where no value is significantly best. The series are shifted slightly, "
        "so that none is hidden."
    ) + layout.truncation
    if panels := layout.build_panels(key, values, value_axis=axis, is_dodged=True):
        title = f"The best {key}, solo and in competition"
        yield Chart("choices", title, caption, panels, layout.rows)


def build_published_chart(summaries: SummaryCache) -> Iterator[Chart]:
    """Yield measured against published values, for claims with a range and a published number."""
    labels, percentages = [], []
    for claim in map(Claim.model_validate, summaries.directory.manifest.expect):
        if claim.between and isinstance(claim.published, float) and claim.published:
            for row in (r for r in evaluate_claims(summaries, [claim]) if r["value"] is not None):
                variant = row["variant"] != "default" and row["variant"]
                subject = ", ".join(
                    filter(None, [claim.player or claim.label, claim.segment, variant])
                )
                labels.append(f"{subject or claim.metric}: {format_value(claim.published)}")
                values = np.array([row["value"], row["high"], *claim.between])
                percentages.append(100 * (values - claim.published) / abs(claim.published))
    if not labels:
        return
    measured, high, lower_bound, upper_bound = np.array(percentages[:MAX_ROWS]).T
    rows, half_width = range(len(measured)), (upper_bound - lower_bound) / 2
    series = [
        Series("claimed range", rows, lower_bound + half_width, half_width, "range"),
        Series.from_constant(0, "published"),
        Series("measured", rows, measured, high - measured),
    ]
    caption = (
        "Each label ends in the published value. A claim holds if the measured 95% interval lies "
        "inside its range."
    ) + describe_truncation(len(rows), len(labels), "published values")
    panels = [Panel("Difference from the published value, %", series)]
    yield Chart("published", "Published and measured values", caption, panels, labels[:MAX_ROWS])


def _format_facet(varied: Mapping[str, Any], key: str) -> str:
    """Return a label for the `varied` settings other than `key`."""
    others = {name: value for name, value in varied.items() if name not in (key, "variant")}
    return ", ".join(filter(None, [varied.get("variant"), format_assignments(others)]))
