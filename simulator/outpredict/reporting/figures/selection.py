"""Choose the charts that apply to a run, and the colour of each player."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from outpredict.analysis.results import Results
from outpredict.analysis.rows import Row
from outpredict.core.text import strip_copy_number
from outpredict.reporting.figures import across_variants, over_time, sweeps, within_variant
from outpredict.reporting.figures.chart import MAX_SERIES, Chart, choose_axis_key
from outpredict.reporting.sections import MAX_CHARTED_VARIANTS, MAX_DETAILED_VARIANTS


def build_charts(run: Results, overview: Row) -> Iterator[Chart]:
    """Yield the charts of `run` for the variants in `overview` that have at least one repetition.

    They are in order of importance: the report shows the first one beside the advice.
    """
    played = [variant for variant in overview["variants"] if variant["repetitions"]]
    if not played:
        return
    charts = chain(
        across_variants.build_choice_chart(run) if len(played) > 1 else (),
        across_variants.build_variant_chart(run.summaries) if len(played) > 1 else (),
        _iter_variant_charts(
            run, played, is_detailed=len(overview["variants"]) <= MAX_DETAILED_VARIANTS
        ),
        across_variants.build_published_chart(run.summaries)
        if len(overview["variants"]) == len(run.variants)
        else (),
    )
    palette = _build_palette(run, played[0])
    yield from (replace(chart, palette=palette) for chart in charts)


def _iter_variant_charts(
    run: Results, variants: Sequence[Row], is_detailed: bool
) -> Iterator[Chart]:
    """Yield all charts of each of `variants` if `is_detailed`, and otherwise its first."""
    for variant in variants[:MAX_CHARTED_VARIANTS]:
        summary = run.summaries.get_summary(index := variant["index"])
        charts = chain(
            within_variant.build_deviation_chart(summary, variant),
            over_time.build_timeline_chart(summary),
            sweeps.build_sweep_chart(summary),
            within_variant.build_difference_chart(summary, variant),
            within_variant.build_winners_curse_chart(summary),
            over_time.build_round_chart(summary),
            within_variant.build_share_chart(summary),
            within_variant.build_head_to_head_chart(summary, variant["head_to_head"]),
            within_variant.build_calibration_chart(summary),
            within_variant.build_heat_map(summary, variant),
            over_time.build_arm_chart(summary),
            within_variant.build_decomposition_chart(summary),
            within_variant.build_interval_chart(summary),
            within_variant.build_segment_chart(run.summaries, summary),
        )
        for chart in islice(charts, None if is_detailed else 1):
            if len(run.variants) > 1:
                chart = replace(
                    chart, name=f"{chart.name}-{index}", title=f"{chart.title}: {summary.name}"
                )
            yield replace(chart, variant_index=index)


def _build_palette(run: Results, first_variant: Row) -> list[str]:
    """Return the names of the sweeps' curves, and then of the players.

    If the players outnumber the colours, those that lead in `first_variant` come first.
    """
    curve_names: list[str] = []
    for record in run.manifest.variants:
        key = choose_axis_key([player.swept for player in record.players])
        names = dict.fromkeys(sweeps.get_curve_name(p, key) for p in record.players if key)
        curve_names += names if len(names) > 1 else ()
    players = [strip_copy_number(p.name) for v in run.manifest.variants for p in v.players]
    if len(set(players)) > MAX_SERIES:
        players = [strip_copy_number(row["player"]) for row in first_variant["standings"]] + players
    return list(dict.fromkeys([*curve_names, *players]))
