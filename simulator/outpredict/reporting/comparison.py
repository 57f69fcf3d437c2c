"""The sections and tables that present a comparison."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, override

from outpredict.analysis.results import VariantKey
from outpredict.analysis.rows import Row, to_json_rows
from outpredict.comparison.statistics import ComparisonStatistics
from outpredict.core.text import (
    format_command,
    format_count,
    format_names,
    get_file_name,
    quote_name,
)
from outpredict.reporting.advice import Advice
from outpredict.reporting.blocks import (
    Block,
    Bullets,
    Detail,
    Facts,
    Figure,
    Paragraph,
    Section,
    Table,
)
from outpredict.reporting.formatting import (
    MISSING,
    abbreviate_names,
    format_column,
    format_field,
    format_percent,
)
from outpredict.reporting.metrics import MetricStyle
from outpredict.reporting.presenter import RunPresenter
lazy from outpredict.reporting import comparison_text, description, tables
lazy from outpredict.reporting.figures.chart import Chart
lazy from outpredict.reporting.figures.comparison import build_comparison_charts
lazy from outpredict.reporting.figures.within_variant import build_calibration_chart
lazy from outpredict.reporting.rerun import format_inline_yaml, format_yaml

_MAX_TABLE_ROWS, _MAX_CHART_ROWS, _MAX_MATRIX_SIZE, _MAX_LINES = 30, 20, 24, 8
"""How many forecasters the main table, the main chart, the heat map and the time chart show."""


class ComparisonPresenter(RunPresenter):
    """Presents both variants of the comparison `results` together, ignoring any `variant`."""

    @cached_property
    def statistics(self) -> ComparisonStatistics:
        """The statistics of all units."""
        return ComparisonStatistics(self.results.summaries)

    @override
    def describe_status(self) -> str:
        return format_count(self.statistics.unit_count, "unit")

    @override
    def build_advice(self, variant: VariantKey = None) -> Advice:
        return Advice(comparison_text.describe_verdict(self.statistics))

    @override
    def describe_findings(self, variant: VariantKey = None) -> list[str]:
        return comparison_text.describe_findings(self.statistics)

    @override
    def build_overview(self, variant: VariantKey = None, thorough: bool = True) -> Row:
        statistics = self.statistics
        overview = {"name": self.results.name, "status": self.describe_status()}
        return (super().build_overview(variant) if thorough else overview) | {
            "comparison": {
                "advice": str(self.build_advice()),
                "findings": self.describe_findings(),
                "caveats": list(comparison_text.describe_caveats(statistics)),
                "command": self._format_command(),
                "gaps": statistics.has_missing_forecasts,
                "players": to_json_rows(statistics.build_player_rows()),
                "head_to_head": statistics.build_duel_matrix(_MAX_MATRIX_SIZE),
                "segments": to_json_rows(statistics.segment_rows),
                "over_time": to_json_rows(statistics.build_period_rows(_MAX_LINES)),
            }
        }

    @override
    def build_opening_sections(self, overview: Row, figure: Figure | None = None) -> list[Section]:
        data, game = self.statistics.data, self.statistics.market.variant.game
        weight = (
            f" Units are weighted by {quote_name(data['weight'])}." if data.get("weight") else ""
        )
        facts = {
            "Data": f"{overview['status']} of {data['path']}, scored against the column "
            f"{quote_name(data['target'])}. A unit is one thing that was forecast.{weight}",
            "Forecasters": f"{format_names(self.statistics.names, description.MAX_NAMES)}.",
            "Matches": "In the market, all compete for each unit. In a duel, two compete for the "
            "units that both cover.",
            "Rules": " ".join(description.describe_rules(game, row_noun="unit")),
        }
        return [
            Section("What was compared", [Facts(list(facts.items()))]),
            Section("Verdict", [Paragraph(overview["comparison"]["advice"], "strong")]),
            Section("Why", [figure] if figure else []),
        ]

    @override
    def build_result_sections(
        self, overview: Row, figures: Sequence[Figure], detail: Detail
    ) -> Iterator[Section]:
        content = overview["comparison"]
        all_rows, top_rows = content["players"], self._select_rows(content, _MAX_TABLE_ROWS)
        findings = [Bullets(content["findings"])] if content["findings"] else []
        yield Section("Findings", [self._build_standings(top_rows), *findings])
        details = (*_build_segment_table(content["segments"]), *_build_duel_table(content))
        yield Section("Details", [*figures, *details])
        yield Section("Uncertainty", list(map(Paragraph, content["caveats"])))
        if detail is Detail.PAGE and len(top_rows) < len(all_rows):
            yield Section("All forecasters", [self._build_standings(all_rows)])

    @override
    def build_charts(self, overview: Row) -> Iterator[Chart]:
        content = overview["comparison"]
        # The lines of the time chart come first, so that no two of them share a colour.
        rows = [*content["over_time"], *content["players"]]
        palette = list(dict.fromkeys(row["player"] for row in rows))
        charts = chain(
            build_comparison_charts(content, self._select_rows(content, _MAX_CHART_ROWS)),
            build_calibration_chart(self.statistics.market),
        )
        return (replace(chart, palette=palette) for chart in charts)

    @override
    def build_rerun_blocks(self, overview: Row) -> Iterator[Block]:
        if command := overview["comparison"]["command"]:
            yield Paragraph(command, "code")
        else:
            yield Paragraph("It was made in Python, by outpredict.compare with these arguments:")
            yield Paragraph(format_yaml(self._arguments), "code")

    @override
    def get_export_tables(self) -> dict[str, Callable[[], Any]]:
        return {name: getattr(self.results, name) for name in ("comparison", "skill", "over_time")}

    @property
    def _arguments(self) -> dict[str, Any]:
        """The arguments that `compare` was given, with only the name of any absolute path."""
        arguments = dict(self.results.manifest.scenario["compare"])
        for key in ("table", "observations"):
            path = arguments.get(key) or ""
            if PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute():
                arguments[key] = get_file_name(path)
        return arguments

    def _format_command(self) -> str | None:
        """Return the command that repeats the comparison; None if an argument needs Python."""
        arguments = self._arguments
        if None in arguments.values() or isinstance(arguments.get("forecasts"), dict):
            return None
        words = ["outpredict", "compare", arguments.pop("table")]
        for option, value in arguments.items():
            if isinstance(value, dict):
                for key, item in value.items():
                    words += ["--set", f"{option}.{key}={format_inline_yaml(item)}"]
            else:
                for item in value if isinstance(value, list) else [value]:
                    words += [f"--{option}", "false" if item is False else str(item)]
        for name in self.results.manifest.plugins:
            words += ["--plugin", name]
        return format_command(words)

    def _select_rows(self, content: Row, max_count: int) -> list[Row]:
        """Return the rows in `content` of the top `max_count` forecasters of both rankings."""
        names = self.statistics.duel.get_names(self.statistics.select_top_players(max_count))
        return [row for row in content["players"] if row["player"] in names]

    def _build_standings(self, rows: Sequence[Row]) -> Table:
        """Return the table of accuracy and market share for these forecasters' `rows`."""
        statistics = self.statistics
        has_gaps, total_count = statistics.has_missing_forecasts, len(statistics.names)
        style = MetricStyle.from_game(statistics.market.variant.game)
        scope = f" on {statistics.common_unit_count:,} common units" if has_gaps else ""
        columns = {
            "#": _format_ranks(rows, "accuracy"),
            "forecaster": [row["player"] for row in rows],
            "units": [f"{row['units']:,}" for row in rows if has_gaps],
            **tables.build_interval_columns("relative skill", rows, "relative_skill", 3),
            style.loss_label + scope: format_column(
                style.convert("loss", [row["loss"] for row in rows])
            ),
            "market share": [format_percent(row["share"]) for row in rows],
            f"market {style.payoff_label}": (
                [] if statistics.is_payoff_share else format_field(rows, "payoff")
            ),
            "market rank": _format_ranks(rows, "market"),
            "wins over chance": format_field(rows, "over_chance", 2) if has_gaps else [],
            "duels won": [
                f"{row['duels_won']} of {row['duels_met']}" for row in rows if total_count > 1
            ],
        }
        ranks = columns["#"] + columns["market rank"]
        notes = {
            f"Shown: the {len(rows)} of {total_count:,} that are highest in either ranking.": (
                len(rows) < total_count
            ),
            "# is the rank in accuracy.": True,
            "ns: not significantly different from rank 1.": any("ns" in rank for rank in ranks),
            f"{MISSING}: too little data for a rank or an interval.": MISSING in ranks,
            "A duel counts as won however small the lead.": total_count > 1,
        }
        note = " ".join(sentence for sentence, applies in notes.items() if applies)
        return tables.build_table("Standings", columns, 2, note, max_rows=len(rows))


def _format_ranks(rows: Sequence[Row], ranking: str) -> list[str]:
    """Format the ranks of `rows` in `ranking`, which is "accuracy" or "market".

    A rank that is not significantly behind rank 1 is marked `ns`.
    """
    cells = ((row[f"{ranking}_rank"], row[f"{ranking}_level"]) for row in rows)
    return [
        f"{rank}{' ns' if is_top and rank > 1 else ''}" if rank else MISSING
        for rank, is_top in cells
    ]


def _build_segment_table(rows: Sequence[Row]) -> Iterator[Table]:
    """Yield a table of the leaders on each segment in `rows`, if there are any."""
    if rows := sorted(rows, key=lambda row: tables.get_natural_sort_key(row["segment"])):
        columns = {
            "segment": [row["segment"] for row in rows],
            "most accurate": [tables.format_leaders(row["accuracy"]) for row in rows],
            "market leader": [tables.format_leaders(row["market"]) for row in rows],
            "units": [f"{row['units']:,}" for row in rows],
            "best skill": format_field(rows, "relative_skill", 3),
            "top share": [format_percent(row["share"]) for row in rows],
        }
        yield tables.build_table("Leaders by segment", columns, 3)


def _build_duel_table(content: Row) -> Iterator[Table]:
    """Yield the matrix of duel shares in the overview's comparison `content`, if it is small."""
    duels = content["head_to_head"]
    if 1 < len(names := duels["players"]) <= tables.MAX_COLUMNS:
        headers = abbreviate_names(names)
        rows = [
            [
                f"{header} {name}" if header.startswith("#") else name,
                *(
                    ("*" if sign > 0 else "") + format_percent(share)
                    for share, sign in zip(shares, signs, strict=True)
                ),
            ]
            for header, name, shares, signs in zip(
                headers, names, duels["shares"], duels["verdicts"], strict=True
            )
        ]
        note = "* marks a lead that is statistically significant at 5%."
        yield Table("Share of each duel", ["forecaster \\ rival", *headers], rows, note=note)
