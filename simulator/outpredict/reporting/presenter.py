"""The content that the terminal, the report and the export show for a run."""

from collections.abc import Callable, Iterable, Sequence

lazy import pandas as pd

from outpredict.analysis.results import Results, VariantKey
from outpredict.analysis.rows import Row
from outpredict.core.text import format_count
from outpredict.reporting.advice import Advice, build_advice
from outpredict.reporting.blocks import Block, Detail, Figure, Section
lazy from outpredict.analysis.recommendation import recommend_player
lazy from outpredict.reporting import sections
lazy from outpredict.reporting.figures.chart import Chart
lazy from outpredict.reporting.figures.selection import build_charts
lazy from outpredict.reporting.findings import describe_findings
lazy from outpredict.reporting.overview import build_run_overview
lazy from outpredict.reporting.rerun import build_rerun_blocks


class RunPresenter:
    """Builds the sentences, sections and charts of `results`, in no particular output format.

    A run of another kind, such as a comparison, has a subclass that supplies its own content.
    """

    def __init__(self, results: Results) -> None:
        self.results = results

    def describe_status(self) -> str:
        """Return how much has been played, such as `540 repetitions over 9 variants`."""
        variants = self.results.manifest.variants
        played_count = sum(self.results.directory.played)
        scope = f" over {len(variants):,} variants" if len(variants) > 1 else ""
        if self.results.complete:
            return format_count(played_count, "repetition") + scope
        total = sum(variant.repetitions for variant in variants)
        return f"partial, {played_count:,} of {total:,} repetitions{scope}"

    def build_advice(self, variant: VariantKey = None) -> Advice:
        """Return the advice for `variant`."""
        summary = self.results.summaries.get_summary(variant)
        return build_advice(summary, recommend_player(summary))

    def describe_findings(self, variant: VariantKey = None) -> list[str]:
        """Return the main results of `variant`, one to a string."""
        return describe_findings(self.results, self.results.summaries.get_summary(variant))

    def build_overview(self, variant: VariantKey = None, thorough: bool = True) -> Row:
        """Return the results of `variant`, or of all variants, as the JSON that `analyze` prints.

        The methods below take it as `overview`; the renderers read only `name` and `status`.
        Without `thorough` it omits the slow tables that only `analyze` shows.
        """
        run = self.results
        variant_index = None if variant is None else run.summaries.get_variant_index(variant)
        return {
            "name": run.name,
            "description": run.manifest.description,
            "path": str(run.path),
            "complete": run.complete,
            "status": self.describe_status(),
        } | build_run_overview(run, variant_index, thorough)

    def build_opening_sections(self, overview: Row, figure: Figure | None = None) -> list[Section]:
        """Return the sections that a notebook shows: the setup, the advice and `figure`."""
        return sections.build_opening_sections(overview, self.results.manifest, figure)

    def build_result_sections(
        self, overview: Row, figures: Sequence[Figure], detail: Detail
    ) -> Iterable[Section]:
        """Return the sections after the opening, with the remaining `figures`, at this `detail`."""
        return sections.build_result_sections(overview, self.results.manifest, figures, detail)

    def build_charts(self, overview: Row) -> Iterable[Chart]:
        """Return the charts of `overview`, with their palettes. The first explains the advice."""
        return build_charts(self.results, overview)

    def build_rerun_blocks(self, overview: Row) -> Iterable[Block]:
        """Return instructions for repeating the run, which contain no absolute path."""
        return build_rerun_blocks(self.results.manifest)

    def get_export_tables(self) -> dict[str, Callable[[], pd.DataFrame]]:
        """Return a builder, by table name, for each table that only this kind of run exports."""
        return {}
