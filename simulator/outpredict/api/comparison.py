"""`outpredict.compare`, and the `Comparison` that it returns."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NoReturn, override

import pandas as pd

from outpredict.analysis.results import VariantKey
from outpredict.api.results import Run
from outpredict.comparison import DUEL, MARKET
from outpredict.comparison.statistics import ComparisonStatistics
from outpredict.comparison.summary import PairwiseSummary
from outpredict.core.errors import InputError
from outpredict.reporting.comparison import ComparisonPresenter
lazy from outpredict.comparison.runner import run_comparison
lazy from outpredict.reporting.console import Progress
lazy from outpredict.scenario.document import Document

type Names = str | Sequence[str]


class Comparison(Run):
    """The results of `compare`: a `Run` with the variants `market` and `duel`.

    In `market` all forecasters compete for each unit. In `duel` each pair competes for the units
    that both cover. `outpredict.compare` and `outpredict.load` create it.

    Args:
        path: the run directory.
        resolved: unused, since a comparison has no scenario.
    """

    summary_class = PairwiseSummary
    presenter_class = ComparisonPresenter
    presenter: ComparisonPresenter

    def comparison(self, segment: str | None = None) -> pd.DataFrame:
        """Return each forecaster's accuracy and market share, most accurate first.

        Args:
            segment: use only the units of this segment.
        """
        rows = self._get_statistics(segment).build_player_rows()
        dtypes = dict.fromkeys(("accuracy_rank", "market_rank"), "Int64")
        dtypes |= dict.fromkeys(("accuracy_level", "market_level"), "boolean")
        return pd.DataFrame(rows).astype(dtypes)

    def skill(self, segment: str | None = None) -> pd.DataFrame:
        """Return each forecaster's relative skill, most accurate first.

        A forecaster's `relative_skill` is the geometric mean of its loss ratios to all
        forecasters, its own ratio of 1 included (Cramer and others, 2022). `low` and `high` are
        its 95% confidence interval, and `behind` is true if it is significantly less accurate than
        the leader. Forecasters with too few `units` to be ranked come last.

        Args:
            segment: use only the units of this segment.
        """
        rows = self._get_statistics(segment).build_skill_rows()
        return pd.DataFrame(rows).astype({"behind": "boolean"})

    def over_time(self) -> pd.DataFrame:
        """Return each forecaster's units, share and relative skill in up to 20 time blocks."""
        statistics = self._get_statistics()
        rows = statistics.build_period_rows(len(statistics.names))
        return pd.DataFrame(rows, columns=["period", "player", "units", "share", "relative_skill"])

    @override
    def standings(self, variant: VariantKey = None, segment: str | None = None) -> pd.DataFrame:
        """Return `Run.standings` of `variant` and `segment`.

        If payoffs are shares, their intervals are clipped to [0, 1], and in the market to the
        fraction of the units that the forecaster covers.
        """
        table, statistics = super().standings(variant, segment), self._get_statistics(segment)
        if statistics.is_payoff_share:
            limits = table["player"].map(
                dict(zip(statistics.names, statistics.max_shares, strict=True))
            )
            limits = limits.where(table["variant"] == self.variants[MARKET], 1).to_numpy(float)
            table[["low", "high"]] = table[["low", "high"]].to_numpy().clip(0, limits[:, None])
        return table

    @override
    def payoffs(
        self,
        variant: VariantKey = None,
        metric: str = "payoff",
        seat: int = 0,
        segment: str | None = None,
    ) -> pd.DataFrame:
        """Return `Run.payoffs` for `metric`, `seat` and `segment`. `variant` defaults to `duel`."""
        return super().payoffs(DUEL if variant is None else variant, metric, seat, segment)

    @override
    def fit(self, player: str, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise `InputError`: `player` has no model to fit, whatever `args` and `kwargs` are."""
        raise InputError(
            f"player {player!r} can't be fitted: a comparison has only its published forecasts. "
            "To train a model on the same table, use `outpredict.run`."
        )

    def _get_statistics(self, segment: str | None = None) -> ComparisonStatistics:
        if segment is None:
            return self.presenter.statistics
        return ComparisonStatistics(self.summaries, segment)


def compare(
    table: Any,
    truth: str | None = None,
    forecasts: Names | Mapping[str, Names] | None = None,
    *,
    model: str | None = None,
    prediction: Names | None = None,
    unit: Names | None = None,
    quantile: str | None = None,
    observations: Any = None,
    group: str | Literal[False] | None = None,
    time: str | Literal[False] | None = None,
    by: Names = (),
    weight: str | None = None,
    aggregate: Literal["pooled", "group"] | None = None,
    game: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    data: Mapping[str, Any] | None = None,
    plugins: Collection[object] = (),
    progress: bool | None = None,
) -> Comparison:
    """Rank existing forecasts by accuracy and by market share. Nothing is trained.

    A Nixtla cross-validation table, a hubverse table or directory, and a scoringutils table need
    no other arguments. Otherwise a wide table has a column for each forecaster, and a long one
    has a row for each forecast and needs `model` and `prediction`. See docs/guide/compare.md.

    Args:
        table: a CSV, TSV, Parquet or xlsx file, a DataFrame, or a directory that has a
            subdirectory of files for each model.
        truth: the column of observed values. A known layout supplies it.
        forecasts: the forecasters' columns. By default they are inferred, and a doubtful column
            is an error. If each has a column per class or level, a mapping from names to lists.
        model: the column that names the forecaster.
        prediction: the column of forecasts, or a list with one column per class or level.
        unit: the columns that identify what is forecast. By default, in a long table, those
            without another role; in a wide table, each row is a unit.
        quantile: the column of levels, if a forecast has a row for each quantile.
        observations: a file or DataFrame that holds `truth`. It is joined to `table` on the
            columns that the two share. The default for a hub's directory is its target data.
        group: the column whose units have correlated errors, such as a series. By default it is
            inferred; False means that there is none.
        time: the column that orders the units, inferred likewise. If it is given, the latest of a
            forecaster's several forecasts of one unit is scored.
        by: columns whose values, or quartiles, each get their own results.
        weight: a column of finite numbers ≥ 0, by which all means over units are weighted.
        aggregate: "pooled" takes each pair's ratio of mean losses over all units, and "group" the
            geometric mean over groups of that ratio. The default is "group" for point forecasts
            that have both a group and a time, and otherwise "pooled".
        game: any of `loss`, `scale`, `prize`, `choice`, `ties`, `quantiles`, `resolution`,
            `auction` and `reserve`, as in a scenario. The default `prize` is `constant`.
        out: a new or empty directory. By default `runs/NAME`, numbered if that exists.
        data: how to read the table, as in a scenario (`sheet`, `separator`, `decimal`, `dates`,
            `missing`, `classes`, `positive` and others), and a hub's `output_type`.
        plugins: the plugins that define the rules in `game`.
        progress: whether to print what was inferred. By default only in a terminal.

    Returns:
        The results. Start with `advice()`, `comparison()` and `skill()`.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"sold": [10, 20, 30], "ann": [11, 21, 33], "bo": [12, 18, 30]})
        >>> run = compare(table, "sold", game={"loss": "absolute"})
        >>> run.skill().relative_skill.round(3).tolist()
        [0.894, 1.118]
        >>> float(run.shares("duel").loc["ann", "bo"].round(3))
        0.667
    """
    arguments = {
        "truth": truth,
        "forecasts": forecasts,
        "model": model,
        "prediction": prediction,
        "unit": unit,
        "quantile": quantile,
        "group": group,
        "time": time,
        "by": by if len(by) else None,
        "weight": weight,
        "aggregate": aggregate,
    }
    options = {name: value for name, value in arguments.items() if value is not None}
    tables = {"table": table} | ({} if observations is None else {"observations": observations})
    with Progress(progress) as observer, Document({}).locate_errors():
        path = run_comparison(tables, options, data or {}, game or {}, plugins, out, observer)
    return Comparison(path)
