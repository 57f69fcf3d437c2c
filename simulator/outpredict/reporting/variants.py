"""Compare the variants of a run: who leads in each, and which one pays a player most."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from outpredict.analysis.rows import Row
from outpredict.core.text import (
    format_list,
    format_names,
    quote_name,
    strip_copy_number,
)
from outpredict.reporting.blocks import Cell, Table
from outpredict.reporting.description import find_differences
from outpredict.reporting.findings import format_equilibrium
from outpredict.reporting.formatting import (
    format_column,
    format_interval_columns,
    format_row_interval,
)
from outpredict.reporting.metrics import MetricStyle
from outpredict.reporting.tables import build_interval_columns, build_table, format_leaders
from outpredict.store.manifest import Manifest, VariantRecord

_PAYOFF_RULES = ("loss", "scale", "prize", "auction")


def choose_focal_player(manifest: Manifest, variants: Sequence[Row]) -> str | None:
    """Return the player whose payoff to compare across the overviews `variants`.

    It is in all of them, and is not swept. One whose strategy varies comes first, then the one in
    most claims, then the first leader. There is none if payoffs differ in meaning between the
    variants, or if the scenario's claims are about other metrics.
    """
    records = [manifest.variants[variant["index"]] for variant in variants]
    claims = [c for c in manifest.expect if c.get("metric", "payoff") in ("payoff", "share")]
    rules = {str([record.game.get(rule) for rule in _PAYOFF_RULES]) for record in records}
    if len(variants) < 2 or len(rules) > 1 or (manifest.expect and not claims):
        return None
    first, *others = (
        dict.fromkeys(
            strip_copy_number(row["player"]) for row in variant["standings"] if row["rank"]
        )
        for variant in variants
    )
    differences = find_differences(records)[0]
    claim_counts = Counter(claim.get("player") for claim in claims)
    unswept = {strip_copy_number(player.name) for player in records[0].players if not player.swept}
    return max(
        (name for name in first if name in unswept and all(name in o for o in others)),
        key=lambda name: (f"players.{name}" in differences, claim_counts[name]),
        default=None,
    )


def summarize_variants(overview: Row, style: MetricStyle) -> Iterator[str]:
    """Yield which variant of `overview` pays its focal player most, and who leads in how many."""
    if ranking := overview.get("variant_ranking"):
        best, *others = ranking["variants"]
        payoffs = [format_row_interval(row, "payoff") for row in (best, others[-1])]
        similar = [row["variant"] for row in others if not row["behind"]]
        comparison = (
            f"not significantly more than in {format_names(similar)}"
            if similar
            else "significantly more than in every other variant"
        )
        yield (
            f"{quote_name(ranking['player'])} earns most in the variant "
            f"{quote_name(best['variant'])}: {payoffs[0]} per {style.row_noun}, which is "
            f"{comparison}. It earns least in {quote_name(others[-1]['variant'])}: {payoffs[1]}."
        )
    variants = overview["variants"]
    wins = defaultdict(list)
    for variant in (variant for variant in variants if len(_list_leaders(variant)) == 1):
        wins[quote_name(*_list_leaders(variant))].append(variant["name"])
    remainder = len(variants) - sum(map(len, wins.values()))
    if all(variant["copies"] for variant in variants):
        yield "Within a variant all players are copies, so only the variants can be compared."
    elif not wins:
        yield f"None of the {len(variants):,} variants has a significant winner."
    elif len(wins) == 1 and not remainder:
        (name,), is_advised = wins, all(variant["advice"]["deploy"] for variant in variants)
        subject = f"Deploy {name}: it" if is_advised else name
        yield f"{subject} is significantly best in all {len(variants):,} variants."
    else:
        parts = [
            f"{name} in {format_names(names) if len(names) == 1 else f'{len(names)} variants'}"
            for name, names in sorted(wins.items(), key=lambda item: -len(item[1]))
        ]
        rest = f"other {remainder:,} variants have" if remainder > 1 else "remaining variant has"
        yield f"The significant winner is {format_list(parts, 6)}."
        yield from [f"The {rest} none."] if remainder else []


def build_variant_table(
    overview: Row, records: Sequence[VariantRecord], style: MetricStyle, anchors: Mapping[int, str]
) -> Table:
    """Return a row for each variant of `overview`, linked to its section if it is in `anchors`."""
    variants, ranking = overview["variants"], overview.get("variant_ranking")
    focal_player = ranking and ranking["player"]
    means = [_average_player_metrics(variant, focal_player) for variant in variants]
    columns: dict[str, list[Any]] = {
        "variant": [Cell(v["name"], anchor=anchors.get(v["index"], "")) for v in variants],
        "settings": list(map(_format_settings, records, find_differences(records), strict=True)),
        "best player": [
            _format_leader(v) for v in variants if not all(v["copies"] for v in variants)
        ],
        "best solo": [_format_solo_leader(v) for v in variants if style.has_solo_payoff],
        "equilibrium": [_format_first_equilibrium(variant) for variant in variants],
    }
    text_column_count = len(columns)
    subject = f" of {quote_name(focal_player)}" if focal_player else ""
    if ranking:
        by_name = {row["variant"]: row for row in ranking["variants"]}
        rows = [by_name.get(variant["name"], {}) for variant in variants]
        columns |= build_interval_columns(style.payoff_label + subject, rows, "payoff", 3)
        note = ""
    else:
        columns[style.payoff_label] = format_column(row["payoff"] for row in means)
        advice = [variant["advice"] for variant in variants]
        rows = [
            dict(zip(("lead", "low", "high"), (a["gain"], *a["interval"]), strict=True))
            for a in advice
        ]
        columns["lead"], columns["95% CI of lead"] = format_interval_columns(rows, "lead")
        note = "Values are those of the best player or, among copies, their mean."
        note += (
            " The lead is over the runner-up."
            if any(row["lead"] is not None for row in rows)
            else ""
        )
    if not any(columns["equilibrium"]):  # a duel's table is wide enough without the losses
        for metric, suffix in (("loss", subject), ("winner_loss", "")):
            values = style.convert(metric, [row[metric] for row in means])
            columns[style.get_label(metric) + suffix] = format_column(values)
    return build_table("", columns, text_column_count, note)


def _list_leaders(variant: Row) -> list[str]:
    """Return the advised or leading player of `variant`, and those not significantly worse."""
    advice = variant["advice"]
    if advice["deploy"]:
        return [advice["deploy"], *advice["level"]]
    return (
        list(variant["top"]["players"])
        if advice["outcome"] in ("only_published", "unequal_seats")
        else []
    )


def _format_leader(variant: Row) -> str:
    """Format the leaders of `variant`, or say that none is advised."""
    if leaders := _list_leaders(variant):
        return format_leaders(leaders, variant["top"]["tie"], max_names=2)
    if variant["copies"]:
        return "all are copies"
    return "none advised" if variant["repetitions"] else "not played"


def _format_solo_leader(variant: Row) -> str:
    """Format who earns most solo in `variant`, if it is a duel with a choice of players."""
    if "equilibria" not in variant or variant["copies"]:
        return ""
    top = variant["top_alone"]
    return "tie" if top["tie"] else "inconclusive" if len(top["players"]) > 1 else top["players"][0]


def _format_first_equilibrium(variant: Row) -> str:
    """Format the first equilibrium of `variant` if it is significant; empty if it has no game."""
    if not (rows := variant.get("equilibria")):
        return "" if rows is None else "none found"
    return format_equilibrium(rows[0]) if rows[0]["sure"] else "inconclusive"


def _format_settings(record: VariantRecord, differences: Mapping[str, str]) -> str:
    """Format the `differences` of `record` from other variants that its name doesn't show."""
    return "; ".join(
        f"{key.removeprefix('players.')}={value}"
        for key, value in sorted(differences.items(), key=lambda item: "players." not in item[0])
        if "variant" in record.varied and not any(name.startswith(key) for name in record.varied)
    )


def _average_player_metrics(variant: Row, focal_player: str | None) -> Row:
    """Return the payoff and losses in `variant` of `focal_player`, or its leader, or all copies."""
    rows = [row for row in variant["standings"] if row["rank"]]
    names = (
        [focal_player]
        if focal_player
        else _list_leaders(variant)[:1] or variant["top"]["players"][:1]
    )
    if not variant["copies"]:
        rows = [row for row in rows if {row["player"], strip_copy_number(row["player"])} & {*names}]
    values = np.array([[row["payoff"], row["loss"]] for row in rows] or [[None, None]], float)
    winner_loss = variant["welfare"][0]["value"] if rows and variant["rivalled"] else None
    return dict(
        zip(("payoff", "loss", "winner_loss"), (*values.mean(axis=0), winner_loss), strict=True)
    )
