"""Arrange the overview of a run into sections: what was played, the advice, and the evidence."""

from collections.abc import Iterator, Sequence

from outpredict.analysis.rows import Row
from outpredict.core.text import format_count, format_list, format_names, quote_name
from outpredict.reporting import claims, description, tables
from outpredict.reporting.blocks import Block, Bullets, Detail, Figure, Paragraph, Section
from outpredict.reporting.formatting import format_interval, format_row_interval
from outpredict.reporting.metrics import MetricStyle
from outpredict.reporting.variants import build_variant_table, summarize_variants
from outpredict.scenario.options import format_flag
from outpredict.store.manifest import Manifest

MAX_DETAILED_VARIANTS = 3
"""A run with at most this many variants shows each in full."""

MAX_VARIANT_SECTIONS, MAX_CHARTED_VARIANTS = 40, 20
"""In a run with more variants, how many get a short section, and how many get one chart."""

_VARIANT_TABLE_ANCHOR = "variants"
_MAX_FORFEIT_NAMES, _MAX_REASON_LENGTH = 12, 500


def build_opening_sections(
    overview: Row, manifest: Manifest, figure: Figure | None
) -> list[Section]:
    """Return what was played in `overview`, the advice, and the `figure` that explains it."""
    variants = overview["variants"]
    records = [manifest.variants[variant["index"]] for variant in variants]
    setup = description.describe_changes(manifest.changes) + _describe_setup(variants, manifest)
    if len(variants) > 1:
        setup += description.describe_variants(records)
        style = MetricStyle.from_games(record.game for record in records)
        anchors = {v["index"]: _get_anchor(v) for v in variants[:MAX_VARIANT_SECTIONS]}
        table = build_variant_table(overview, records, style, anchors)
        hint = "The commands analyze and report show one variant in full with --variant NAME."
        hints = [Paragraph(hint, "quiet")] if len(variants) > MAX_DETAILED_VARIANTS else []
        sentences = list(summarize_variants(overview, style))
        sentences += [claims.summarize_verdicts(overview["claims"])] if overview["claims"] else []
        advice = [
            Section("What was found", [Paragraph(" ".join(sentences), "strong")], "advice"),
            Section("", list(claims.summarize_claims(overview["claims"])), min_detail=Detail.PAGE),
            Section("Variants", [table, *hints], _VARIANT_TABLE_ANCHOR),
        ]
    else:
        name = f"{variants[0]['name']}, one of {len(manifest.variants):,}."
        setup = [("Variant", name), *setup] if len(manifest.variants) > 1 else setup
        advice = [Section("Advice", [Paragraph(variants[0]["advice"]["text"], "strong")])]
    min_detail = Detail.FULL if _has_published_rival(overview) else Detail.BRIEF
    return [
        Section("What was played", [description.build_facts(setup)], min_detail=min_detail),
        Section("", list(_build_alarms(overview))),
        *advice,
        Section("Why", [figure] if figure else []),
    ]


def build_result_sections(
    overview: Row, manifest: Manifest, figures: Sequence[Figure], detail: Detail
) -> Iterator[Section]:
    """Yield the sections of `overview` after the opening, with its `figures`, at this `detail`."""
    variants = overview["variants"]
    first, style = variants[0], MetricStyle.from_game(manifest.variants[variants[0]["index"]].game)
    claim_section = Section("Claims", list(claims.build_claim_blocks(overview["claims"])))
    caveats = dict.fromkeys(caveat for variant in variants for caveat in variant["caveats"])
    if detail is Detail.BRIEF and _has_published_rival(overview):
        hint = "`outpredict analyze` and the report show the payoff matrix and the other findings."
        notes = [Paragraph(text, "quiet") for text in (*caveats, hint)]
        yield Section("", [tables.build_standings_table(first, style)])
        yield Section("", [*map(Paragraph, first["accuracy"]), *notes])
        yield from (claim_section, Section("Forfeits", _build_forfeit_blocks(overview)))
        return
    if len(variants) == 1:
        yield Section("Findings", _build_finding_blocks(first, style))
        yield claim_section
        yield Section("Details", [*figures, *tables.build_detail_tables(first, style)])
    else:
        yield claim_section
        yield Section("Across the variants", [f for f in figures if f.variant_index is None])
        if detail is Detail.PAGE or len(variants) <= MAX_DETAILED_VARIANTS:
            yield from _build_variant_sections(variants, manifest, figures)
    yield Section("Forfeits", _build_forfeit_blocks(overview))
    yield Section("Uncertainty", [Paragraph(caveat) for caveat in caveats])
    yield Section("The author's description", list(_build_description_blocks(manifest)))


def _has_published_rival(overview: Row) -> bool:
    """Return whether `overview` is of one played variant, with a choice and a published rival."""
    first, *others = overview["variants"]
    is_played = first["repetitions"] and not others
    return bool(is_played and 0 < len(first["published"]) < len(first["players"]))


def _get_anchor(variant: Row) -> str:
    """Return the id of the report's section on `variant`."""
    return f"variant-{variant['index']}"


def _describe_setup(variants: Sequence[Row], manifest: Manifest) -> description.Sentences:
    """Return the setup of the overviews `variants`."""
    return description.describe_setup([manifest.variants[v["index"]] for v in variants], variants)


def _build_alarms(overview: Row) -> Iterator[Paragraph]:
    """Yield a warning if the run of `overview` is incomplete, and one if players forfeited."""
    if not overview["complete"]:
        text = f"This run is {overview['status']}; {format_flag('resume')} plays the rest."
        yield Paragraph(text, "alarm")
    if names := list(dict.fromkeys(row["player"] for row in overview["forfeits"])):
        scope = (
            "all the matches of a variant" if len(overview["variants"]) > 1 else "all the matches"
        )
        text = (
            f"Forfeited, and so excluded from {scope}: {format_names(names, _MAX_FORFEIT_NAMES)}."
        )
        yield Paragraph(text, "alarm")


def _build_finding_blocks(variant: Row, style: MetricStyle) -> list[Block]:
    """Return the standings and the findings of `variant`."""
    sentences = list(variant["findings"])
    if not variant["repetitions"]:
        return [Bullets(sentences)]
    if variant["rivalled"]:
        winner_loss, concentration = variant["welfare"]
        loss = style.convert("loss", [winner_loss[key] for key in ("value", "low", "high")])
        sentences.append(
            f"Over all matches, the {style.get_label('winner_loss')} is {format_interval(*loss)}, "
            f"and the HHI is {format_row_interval(concentration, 'value')}."
        )
    standings = tables.build_standings_table(variant, style)
    return [*tables.build_equilibrium_tables(variant, style), standings, Bullets(sentences)]


def _build_variant_sections(
    variants: Sequence[Row], manifest: Manifest, figures: Sequence[Figure]
) -> Iterator[Section]:
    """Yield a section on each of the first `variants`, with those of `figures` that show it."""
    common_setup = _describe_setup(variants, manifest)
    if is_brief := len(variants) > MAX_DETAILED_VARIANTS:
        text = "Open a variant for its standings, its findings and its main figure."
        limits = {"sections": MAX_VARIANT_SECTIONS, "figures": MAX_CHARTED_VARIANTS}
        text += "".join(
            f" Only the first {n} have {noun}." for noun, n in limits.items() if n < len(variants)
        )
        yield Section("Variant by variant", [Paragraph(text)])
    for variant in variants[:MAX_VARIANT_SECTIONS]:
        style = MetricStyle.from_game(manifest.variants[variant["index"]].game)
        setup = [item for item in _describe_setup([variant], manifest) if item not in common_setup]
        blocks = [
            *([description.build_facts(setup)] if setup else []),
            Paragraph(variant["advice"]["text"], "strong"),
            *_build_finding_blocks(variant, style),
            *(figure for figure in figures if figure.variant_index == variant["index"]),
            *(() if is_brief else tables.build_detail_tables(variant, style)),
        ]
        title, anchor = f"Variant {variant['name']}", _get_anchor(variant)
        yield Section(
            title, blocks, anchor, parent_anchor=_VARIANT_TABLE_ANCHOR, is_collapsed=is_brief
        )


def _build_forfeit_blocks(overview: Row) -> list[Block]:
    """Return a list of the forfeits in `overview` with their reasons, if there are any."""
    rows = overview["forfeits"]
    sentences = [
        f"{quote_name(row['player'])}, in repetition {row['repetition']}"
        + (f" of {row['variant']}" if len(overview["variants"]) > 1 else "")
        + f": {row['reason'][:_MAX_REASON_LENGTH]}"
        for row in rows[: tables.MAX_ROWS]
    ]
    if omitted_count := len(rows) - len(sentences):
        sentences.append(f"An export has these and {format_count(omitted_count, 'other')}.")
    return [Bullets(sentences)] if sentences else []


def _build_description_blocks(manifest: Manifest) -> Iterator[Block]:
    """Yield the scenario's own description and paper from `manifest`, marked as unmeasured."""
    if manifest.description:
        text = "It comes from the scenario, and was not measured in this run."
        if manifest.changes:
            text += f" It doesn't allow for the change of {format_list(list(manifest.changes))}."
        yield from (Paragraph(text, "quiet"), Paragraph(manifest.description.strip(), "quote"))
    if manifest.paper:
        yield Paragraph(f"After: {manifest.paper}", "quiet")
