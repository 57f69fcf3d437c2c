"""Grouped means of the log's tables `timeline`, `rounds`, `calibration` and `diagnostics`."""

from collections.abc import Iterable, Iterator

lazy import pandas as pd

from outpredict.analysis.summary import Summary

TIMELINE_METRICS = ["share", "payoff", "loss", "winner_loss"]


def compute_timeline_means(summary: Summary) -> pd.DataFrame:
    """Return the means over repetitions and rivals, by `player` and the `start` of each period."""
    return _compute_metric_means(summary, "timeline", ["player", "start"])


def compute_round_means(summary: Summary) -> pd.DataFrame:
    """Return the means by `player`, `rival` and `round` of best responses. No rival is ""."""
    return _compute_metric_means(summary, "rounds", ["player", "rival", "round"])


def compute_calibration(summary: Summary) -> pd.DataFrame:
    """Return, by `player` and `bin`, the `points` and their mean `stated` and `observed`."""
    frames = (
        rows.assign(stated=rows.stated * rows.points, observed=rows.observed * rows.points)
        for rows in _iter_frames(summary, "calibration")
    )
    sums = _sum_groups(frames, ["player", "bin"], ["points", "stated", "observed"])["sum"]
    sums = sums.assign(stated=sums.stated / sums.points, observed=sums.observed / sums.points)
    return sums.sort_index()


def compute_arm_frequencies(summary: Summary) -> pd.DataFrame:
    """Return the mean of each diagnostic named `played ARM`, as arms × players."""
    frames = _iter_frames(summary, "diagnostics", ["player", "name", "value"])
    arms = (rows[rows.name.str.startswith("played ")] for rows in frames)
    sums = _sum_groups(arms, ["name", "player"], ["value"])
    means = (sums["sum"] / sums["count"])["value"].unstack().reindex(sums.index.unique(0))
    return means.rename(index=lambda name: name.removeprefix("played "))


def _compute_metric_means(summary: Summary, table: str, keys: list[str]) -> pd.DataFrame:
    """Return the means of `TIMELINE_METRICS` in `table` by `keys`.

    A duel of more than two firms counts only seat 0, as its `Summary` does.
    """
    frames = _iter_frames(summary, table, ["seat", *keys, *TIMELINE_METRICS])
    if summary.firms > 2 and not summary.is_normal_form:
        frames = (rows[rows.seat == 0] for rows in frames)
    sums = _sum_groups(frames, keys, TIMELINE_METRICS)
    return (sums["sum"] / sums["count"]).sort_index()


def _iter_frames(
    summary: Summary, table: str, columns: list[str] | None = None
) -> Iterator[pd.DataFrame]:
    """Yield `columns` of each part of `table`, with text as strings and "" for missing text."""
    for part in summary.directory.iter_part_tables(table, summary.index, columns):
        rows = part.to_pandas()
        text = rows.select_dtypes("category")
        yield rows.assign(**text.astype("string").fillna(""))


def _sum_groups(
    frames: Iterable[pd.DataFrame], keys: list[str], columns: list[str]
) -> pd.DataFrame:
    """Return the `sum` and `count` of `columns` by `keys`, holding one of `frames` at a time."""
    totals = None
    for rows in frames:
        groups = rows.groupby(keys, sort=False)[columns]
        sums = pd.concat({"sum": groups.sum(), "count": groups.count()}, axis=1)
        totals = pd.concat([totals, sums]).groupby(level=keys, sort=False).sum()
    return totals
