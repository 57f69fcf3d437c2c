"""Build the tables of one variant from its overview."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from outpredict.analysis.rows import Row
from outpredict.core.text import format_list, quote_name
from outpredict.reporting.blocks import Cell, Table
from outpredict.reporting.findings import SEGMENT_VERDICTS, format_equilibrium
from outpredict.reporting.formatting import (
    MISSING,
    abbreviate_names,
    format_column,
    format_field,
    format_interval_columns,
    format_percent,
)
from outpredict.reporting.metrics import MetricStyle

MAX_ROWS, MAX_COLUMNS, MAX_SEGMENTS = 100, 8, 12


def build_table(
    title: str,
    columns: Mapping[str, Sequence[Any]],
    text_column_count: int = 1,
    note: str = "",
    max_rows: int = MAX_ROWS,
) -> Table:
    """Return a table of the `columns` that aren't empty, cut to `max_rows` rows.

    The first `text_column_count` of `columns` hold text. A cut is mentioned after `note`.
    """
    headers = [name for name in columns if any(cell not in ("", MISSING) for cell in columns[name])]
    rows = list(zip(*map(columns.__getitem__, headers), strict=True))
    if len(rows) > max_rows:
        note += f" These are the first {max_rows:,} of {len(rows):,} rows; an export has them all."
    text_column_count = len({*headers} & {*list(columns)[:text_column_count]})
    return Table(title, headers, rows[:max_rows], text_column_count, note.strip())


def build_interval_columns(
    header: str, rows: Sequence[Row], key: str, min_digits: int = 1
) -> dict[str, list[str]]:
    """Return the field `key` of `rows` as the column `header`, and then its 95% intervals."""
    return dict(
        zip((header, "95% CI"), format_interval_columns(rows, key, min_digits), strict=True)
    )


def number_players(variant: Row) -> dict[str, int]:
    """Return each player's position in the standings of `variant`: its number in every table."""
    names = (row["player"] for row in variant["standings"] if not row["forfeit"])
    return {name: number for number, name in enumerate(names, 1)}


def build_standings_table(variant: Row, style: MetricStyle, segment: str | None = None) -> Table:
    """Return the standings of `variant`, on all test rows or on one `segment`."""
    rows = variant["segments"][segment] if segment else variant["standings"]
    rows, numbers = [row for row in rows if not row["forfeit"]], number_players(variant)
    published, has_rivals = variant["published"], variant["rivalled"]

    def format_losses(key: str) -> list[str]:
        return format_column(style.convert("loss", [row[key] for row in rows]))

    def describe_gap(row: Row) -> str:
        """Return whether the player of `row` is significantly behind the leader."""
        if row["rank"] == 1:
            return "tie" if rows[1]["rank"] == 1 else "leader"
        return {True: "yes", False: "no", None: MISSING}[row["behind"]]

    columns: dict[str, list[Any]] = {
        "#": [numbers[row["player"]] for row in rows],
        "player": [
            row["player"] + (" (published)" if row["player"] in published else "") for row in rows
        ],
        **build_interval_columns(style.payoff_label, rows, "payoff", min_digits=4),
        "signif. gap": [describe_gap(row) for row in rows if len(rows) > 1],
        "share": [format_percent(row["share"]) for row in rows if has_rivals],
        style.loss_label: format_losses("loss"),
    }
    if "profits" in variant and not segment:
        profits = [variant["profits"][row["player"]] for row in rows]
        columns["loss ratio"] = [format_percent(row["loss_ratio"]) for row in profits]
        columns["expected profit"] = format_field(profits, "expected_profit")
    if has_rivals and style.has_solo_payoff:
        columns[f"solo {style.payoff_label}"] = format_field(rows, "payoff_alone")
    # Unless players learn or reply, their predictions don't depend on their rivals.
    if has_rivals and variant["reacting"] and "profits" not in variant:
        columns[f"solo {style.loss_label}"] = format_losses("loss_alone")
    rivals = "the published players" if published else "all rivals"
    notes = {
        f"Values are means against {rivals}.": "payoffs" in variant,
        "Values are for a player's first seat, averaged over the others' choices.": (
            "deviations" in variant
        ),
        "Signif. gap: whether it is significantly below the leader, by a paired test at 5%.": (
            len(rows) > 1
        ),
    }
    note = " ".join(sentence for sentence, applies in notes.items() if applies)
    return build_table(f"Segment {segment}" if segment else "Standings", columns, 2, note)


def build_detail_tables(variant: Row, style: MetricStyle) -> Iterator[Table]:
    """Yield every table that the overview `variant` has rows for, except its standings."""
    if variant.get("head_to_head"):
        yield _build_head_to_head_table(variant["head_to_head"], style)
    if "payoffs" in variant and len(variant["players"]) <= MAX_COLUMNS:
        yield _build_matrix(variant, "payoffs", style.format_heading("payoff"))
        yield from [_build_matrix(variant, "shares", "Share")] if "shares" in variant else []
    elif rows := variant.get("best_replies"):
        columns = {
            "against": [row["rival"] for row in rows],
            "play": [format_leaders([row["best_reply"], *row["level"]]) for row in rows],
            **build_interval_columns("lead over the runner-up", rows, "lead"),
        }
        yield build_table("Best replies", columns, 2)
    if "dominance" in variant:
        yield _build_dominance_table(variant)
        yield from (
            [_build_equilibrium_table(variant["equilibria"], style)]
            if variant["equilibria"]
            else []
        )
    segments = sorted(variant.get("segments", {}), key=get_natural_sort_key)
    yield from (build_standings_table(variant, style, name) for name in segments[:MAX_SEGMENTS])


def build_equilibrium_tables(variant: Row, style: MetricStyle) -> Iterator[Table]:
    """Yield the equilibria of a normal-form `variant`, and what each seat loses by leaving them."""
    if rows := variant.get("deviations"):
        yield _build_equilibrium_table(variant["equilibria"], style)
        columns = {
            "equilibrium": [row["equilibrium"] + 1 for row in rows],
            "seat": [str(row["seat"]) for row in rows],
            "plays": [row["plays"] for row in rows],
            "best alternative": [row["alternative"] for row in rows],
            style.payoff_label: format_field(rows, "payoff"),
            **build_interval_columns("loss by leaving", rows, "loss"),
        }
        note = "A loss whose interval is above 0 is significant. A seat with no choice is omitted."
        if (count := rows[-1]["equilibrium"] + 1) < len(variant["equilibria"]):
            note += f" These are the first {count} equilibria."
        yield build_table("What each seat loses by leaving an equilibrium", columns, 4, note)


def format_leaders(players: Sequence[str], tie: bool = False, max_names: int = 3) -> str:
    """Format a significant leader, or up to `max_names` top `players` that `tie` or may be best."""
    if len(players) < 2:
        return "".join(players) or MISSING
    return f"{'tie' if tie else 'inconclusive'}: {format_list(players, max_names)}"


def get_natural_sort_key(name: str) -> list[Any]:
    """Return a sort key for `name` under which `size=17` comes before `size=113`."""
    parts = re.split(r"((?:(?<==)-)?\d[\d,]*(?:\.\d+)?)", name)
    return [float(part.replace(",", "")) if i % 2 else part for i, part in enumerate(parts)]


def _build_matrix(variant: Row, key: str, label: str) -> Table:
    """Return the matrix `key` of `variant`, titled by `label`. Payoffs mark the best replies."""
    players, values = variant["players"], np.array(variant[key], float)
    marks = np.full(values.shape, "")
    for row in variant.get("best_replies", []) if key == "payoffs" else []:
        top = [players.index(name) for name in (row["best_reply"], *row["level"])]
        marks[top, players.index(row["rival"])] = (
            "=" if row["level"] else "*" if "next_best" in row else ""
        )
    texts = (
        format_column(values.flat) if key == "payoffs" else list(map(format_percent, values.flat))
    )
    cells = marks + np.reshape(texts, values.shape)
    is_numbered = abbreviate_names(players)[0] == "#1"
    names = list(number_players(variant)) if is_numbered else players
    headers, order = abbreviate_names(names), [players.index(name) for name in names]
    rows = [
        [
            f"{header} {players[i]}" if is_numbered else players[i],
            *(Cell(str(cells[i, j]), "best" if marks[i, j] == "*" else "") for j in order),
        ]
        for header, i in zip(headers, order, strict=True)
    ]
    notes = {
        "* marks the significant best reply to a rival.": "*" in marks,
        "= marks replies not significantly different from the best.": "=" in marks,
        "A published player never meets itself.": variant["published"],
    }
    note = " ".join(sentence for sentence, applies in notes.items() if applies)
    title = f"{label} of each player against each rival"
    return Table(title, ["player \\ rival", *headers], rows, note=note)


def _build_head_to_head_table(rows: Sequence[Row], style: MetricStyle) -> Table:
    """Return one player's result on each segment, from its head-to-head `rows`."""
    rows = sorted(rows, key=lambda row: (row["rival"], get_natural_sort_key(row["segment"])))
    if len(rows) > MAX_ROWS:  # the segments that it loses must not be cut
        rows.sort(key=lambda row: list(SEGMENT_VERDICTS).index(row["verdict"]))
    columns = {
        "segment": [row["segment"] for row in rows],
        "against": [row["rival"] for row in rows],
        "result": [SEGMENT_VERDICTS[row["verdict"]] for row in rows],
        "share": [format_percent(row["share"]) for row in rows],
        **build_interval_columns(f"lead in {style.payoff_label}", rows, "lead"),
    }
    note = "Intervals are adjusted for the number of segments."
    note += f" {MISSING} means too few rows for one." if MISSING in columns["95% CI"] else ""
    return build_table(f"Where {quote_name(rows[0]['player'])} wins and loses", columns, 3, note)


def _build_dominance_table(variant: Row) -> Table:
    """Return each player's regret, dominance and evolutionary share in the duel `variant`."""
    rows = sorted(variant["dominance"], key=lambda row: row["regret"])
    columns: dict[str, list[Any]] = {
        "player": [row["player"] for row in rows],
        "regret": format_field(rows, "regret", 3),
        "dominates": [len(row["dominates"]) for row in rows],
    }
    if "replicator" in variant:
        columns["survives iteration"] = ["yes" if row["survives"] else "no" for row in rows]
        columns["replicator"] = [format_percent(variant["replicator"][r["player"]]) for r in rows]
    if "alpha_rank" in variant:
        masses = {row["player"]: row["mass"] for row in variant["alpha_rank"] if row["seat"] == 0}
        columns["α-rank"] = [format_percent(masses[row["player"]]) for row in rows]
    return build_table("Dominance, and evolution by the mean payoffs", columns)


def _build_equilibrium_table(rows: Sequence[Row], style: MetricStyle) -> Table:
    """Return a table of the equilibrium `rows`, which are numbered in a normal form."""
    is_normal_form = "profile" in rows[0]
    columns = {
        "equilibrium": [str(number) for number in range(1, len(rows) + 1) if is_normal_form],
        "firms pick": [format_equilibrium(row) for row in rows],
        style.payoff_label + (" of seat 0" if is_normal_form else ""): format_field(rows, "payoff"),
        "regret": format_field(rows, "regret", 2),
        "survives resampling": [format_percent(row["survival"], 0) for row in rows],
        "significant": ["yes" if row["sure"] else "no" for row in rows],
    }
    return build_table("Equilibria of the mean payoffs", columns, 2)
