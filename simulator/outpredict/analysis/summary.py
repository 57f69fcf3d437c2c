"""One pass over a variant's log, which yields the estimates that all analysis starts from."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outpredict.analysis.estimates import MIN_CLUSTER_COUNT, Estimate, SampleKind, Samples
from outpredict.analysis.significance import (
    Ranking,
    count_pairs,
    count_secondary_comparisons,
    rank_players,
)
from outpredict.analysis.sums import (
    ClusterSums,
    MetricSums,
    compute_sample_means,
    restore_share_variance,
)
from outpredict.core.errors import InputError, suggest
from outpredict.core.format import SOLO_FORMAT
from outpredict.core.points import Floats, Ints, Mask
from outpredict.core.source import format_sample_name
from outpredict.scenario.lookup import find_player_index
from outpredict.store.directory import RunDirectory
from outpredict.store.manifest import VariantRecord

METRICS = ("payoff", "share", "loss", "rmse", "winner_loss", "concentration")
AUCTION_METRICS = ("revenue", "expected_profit")

_COLUMNS = ["repetition", "format", "seat", "player", "rival", "payoff", "share", "winner_loss"]
_MAX_BATCH_CELLS = 1_000_000
"""The limit on batches × cells. Above it repetitions share batches, of which at least 8 remain."""
_MIN_SEGMENT_UNITS = 10
"""A segment with fewer independent rows or groups has no interval: they may agree by chance."""


class Summary:
    """The estimates and rankings of one variant.

    A cell is one mean that the log is reduced to. The first cells are the players' solo matches.
    They are followed by one for each player in a market, or each (seat, player, rival) in a duel.
    A duel's symmetric seats are pooled, and with more than two firms only seat 0 counts. Losses
    are over the points on which no player abstained.

    Args:
        directory: the run.
        index: the variant's index.
        segment: use only the points of this segment.
        first_seat: report seat 0 without pooling it with the others, even if they are symmetric.
    """

    is_normal_form = False

    def __init__(
        self,
        directory: RunDirectory,
        index: int,
        segment: str | None = None,
        first_seat: bool = False,
    ) -> None:
        self.directory, self.index, self.segment = directory, index, segment
        self.variant = variant = directory.manifest.variants[index]
        self.name, self.repetitions = variant.name, directory.played[index]
        self.format, self.firms = variant.game["format"], variant.game["firms"]
        self.has_rivals, self.is_duel = variant.cells != "alone", variant.cells == "pair"
        self.is_auction = bool(variant.game.get("auction"))
        self.is_weighted = variant.is_weighted
        self._metrics: tuple[str, ...] = (
            (*METRICS, *AUCTION_METRICS) if self.is_auction else METRICS
        )
        forfeited = directory.excluded[index]
        self.player_records = [p for p in variant.players if p.name not in forfeited]
        self.players = [player.name for player in self.player_records]
        self.published = np.array([player.published for player in self.player_records], bool)
        self.candidates: list[int] = np.flatnonzero(~self.published).tolist()
        """The indices of the players that a firm can choose."""
        # A duel of two firms always keeps seat 1, whose losses `restore_share_variance` needs.
        self._drops_other_seats = self.firms > 2 if self.is_duel else first_seat
        is_pooled = variant.symmetric and not first_seat
        self.distinct_seat_count = 1 if is_pooled or self._drops_other_seats else 2
        contested_count = self.distinct_seat_count * len(self.players) if self.is_duel else 1
        self.cell_count = len(self.players) * (1 + contested_count if self.has_rivals else 1)
        self._estimates: dict[str, Estimate] = {}
        self._overall: dict[tuple[str, int | None], Estimate] = {}
        self._responses: dict[int, Ranking] = {}

    @property
    def can_verify_equilibria(self) -> bool:
        """Whether the log has every seat's deviations from the profiles that it could report.

        In a duel of more than two firms only seat 0 deviates, which suffices if seats are equal.
        """
        return self.is_normal_form or (self.is_duel and (self.firms == 2 or self.variant.symmetric))

    def get_player_index(self, player: str) -> int:
        """Return the index of the name `player`. Raise InputError if it has no results."""
        if player in self.directory.excluded[self.index]:
            raise InputError(f"{player} forfeited.")
        return find_player_index(self.players, player)

    def get_names(self, indices: Sequence[int]) -> list[str]:
        """Return the names of the players with these `indices`."""
        return [self.players[index] for index in indices]

    def estimate_solo(self, metric: str = "payoff") -> Estimate:
        """Return each player's `metric` without a rival."""
        return self._estimate_cells(metric)[: len(self.players)]

    def estimate_matrix(self, metric: str = "payoff", seat: int | None = 0) -> Estimate:
        """Return a duel's `metric` as players × rivals, with NaN for pairs that never meet.

        `seat` is the player's seat. None averages both seats.
        """
        if not self.is_duel:
            raise InputError(f"only a duel has results by rival; `game.format` is {self.format!r}.")
        if seat is None and self.distinct_seat_count == 2:
            total = self.estimate_matrix(metric, 0) + self.estimate_matrix(metric, 1)
            return total.map(lambda values: values / 2)
        if seat not in (None, 0, 1) or (seat and self.firms > 2):
            raise InputError(
                f"`seat` must be {'0' if self.firms > 2 else '0 or 1'} in a duel of {self.firms} "
                f"firms; got {seat!r}."
            )
        count = len(self.players)
        start = count + min(seat or 0, self.distinct_seat_count - 1) * count**2
        cells = self._estimate_cells(metric)[start : start + count**2]
        return cells.map(lambda values: values.reshape(count, count, *values.shape[1:]))

    def estimate_overall(self, metric: str = "payoff", seat: int | None = None) -> Estimate:
        """Return each player's `metric` in the run's format.

        In a duel it is the mean over rivals, in `seat` or by default in both seats.
        """
        if not self.is_duel:
            return self._estimate_cells(metric)[-len(self.players) :]
        if (metric, seat) not in self._overall:
            matrix = self.estimate_matrix(metric, seat)
            self._overall[metric, seat] = matrix.average(1, self._standings_mask)
        return self._overall[metric, seat]

    @cached_property
    def seat_players(self) -> list[list[int]]:
        """For each seat, the indices of the players that take it in some profile."""
        return [list(range(len(self.players)))] * self.firms

    def estimate_profiles(self, seat: int, metric: str = "payoff", index: Any = ()) -> Estimate:
        """Return the `metric` of `seat` in every profile, or in those that `index` selects.

        The result has one axis for each seat, which runs over that seat's `seat_players`.
        """
        if not self.is_duel or self.firms > 2:
            raise InputError(
                f"`format: {self.format}` with `firms: {self.firms}` doesn't play every profile "
                "of players. Use `format: normal-form`, or a duel of two firms."
            )
        matrix = self.estimate_matrix(metric, seat)
        return matrix.map(lambda values: values.swapaxes(0, seat)[index])

    def estimate_constant_loss(self) -> Estimate:
        """Return the loss of the best constant, paired with the players' where it varies."""
        losses, (totals, partitions) = self.scales["constant_loss"], self._sums
        sums, samples = partitions[0]
        if sums is not totals:  # it is logged by repetition only, so clusters can't pair it
            return Estimate(losses.mean())
        batch = self.scales["repetition"] % totals.shape[0]
        constant = MetricSums(totals.shape[0], cell_count=1, player_count=1)
        weights = totals.weights[batch] / samples.weights[batch]
        constant.add_rows(batch, np.zeros_like(batch), weights, {"loss": losses})
        means = compute_sample_means(*constant.get_totals_and_weights("loss"), samples.weights)
        return Estimate(constant.compute_mean("loss"), (samples.replace_means(means),))[0]

    @cached_property
    def ranking(self) -> Ranking:
        """The standings: the players by mean payoff in the run's format."""
        comparison_count = self.count_comparisons(len(self.players), is_primary=True)
        return rank_players(self.estimate_overall(), comparison_count)

    @cached_property
    def solo_ranking(self) -> Ranking:
        """The players by mean payoff without a rival."""
        if not self.has_rivals:
            return self.ranking
        return rank_players(self.estimate_solo(), self.secondary_comparison_count)

    def rank_responses(self, seat: int = 0) -> Ranking:
        """Rank the candidates in `seat` by their payoff against each rival of a duel."""
        if seat not in self._responses:
            count: Any = self.secondary_comparison_count
            if self.published.sum() == 1:  # its column is the standings, and must agree with them
                count = np.where(self.published, self.ranking.comparison_count, count)
            payoffs = self.estimate_matrix(seat=seat)
            self._responses[seat] = rank_players(payoffs, count, ~self.published)
        return self._responses[seat]

    @property
    def secondary_comparison_count(self) -> int:
        """The Bonferroni family size of every test but that of the standings on all points."""
        # Once the standings have a significant leader, no other test can be the first false one.
        is_primary = self.segment is None and self.ranking.is_significant
        return self.count_comparisons(len(self.players), is_primary=is_primary)

    def count_comparisons(self, player_count: int, *, is_primary: bool) -> int:
        """Return the Bonferroni family size of a ranking of `player_count` players.

        On all points, a test that `is_primary` counts only the pairs of players.
        """
        if self.segment is not None:
            return count_secondary_comparisons(player_count, len(self.segments))
        return (count_pairs if is_primary else count_secondary_comparisons)(player_count)

    @cached_property
    def segments(self) -> list[str]:
        """The names of the variant's segments, excluding the clusters that intervals use."""
        tables = self.directory.iter_part_tables("segments", self.index, ["segment"])
        names = {name for table in tables for name in pc.unique(table[0]).to_pylist()}
        clusters = {*self.variant.sampling.groups, *self.variant.sampling.stretches}
        return sorted(name for name in names if name.partition(" ")[0] not in clusters)

    @cached_property
    def scales(self) -> dict[str, Any]:
        """The numeric columns of the log's table `scales`, which has a row for each repetition."""
        table = pa.concat_tables(self.directory.iter_part_tables("scales", self.index))
        return {name: table[name].to_numpy() for name in table.column_names if name != "variant"}

    def count_training_rows(self) -> dict[str, tuple[int, int]]:
        """Return the minimum and maximum number of training rows of each candidate."""
        read_parts = partial(self.directory.iter_part_tables, variant=self.index)
        seats = pa.concat_tables(read_parts("seats", columns=["seat", "rows"]))
        seat, rows = (column.to_numpy() for column in seats.columns)
        if not len(rows):
            return {}
        if self.variant.symmetric:
            return dict.fromkeys(
                self.get_names(self.candidates), (int(rows.min()), int(rows.max()))
            )
        matches = next(read_parts("matches", columns=["player", "seat"])).to_pandas()
        taken = matches.groupby("player").seat.unique()[self.get_names(self.candidates)]
        sizes = {name: rows[np.isin(seat, indices)] for name, indices in taken.items()}
        return {name: (int(n.min()), int(n.max())) for name, n in sizes.items() if len(n)}

    def count_degrees_of_freedom(self, segment_fraction: float) -> float:
        """Return the cap on the degrees of freedom, from the number of independent units.

        `segment_fraction` is the fraction of the points in the segment. The result is 0, which
        gives no confidence interval, for a segment of fewer than `_MIN_SEGMENT_UNITS` units.
        """
        unit_count = (self.variant.sampling.units or np.inf) * segment_fraction
        return 0 if self.segment and unit_count < _MIN_SEGMENT_UNITS else unit_count - 1

    def get_sums(self, metric: str) -> tuple[list[Floats], list[Floats]]:
        """Return the sums of `metric` and their weights, as samples × cells for each partition."""
        if metric not in self._metrics:
            raise InputError(f"unknown metric {metric!r}. {suggest(metric, self._metrics)}")
        pairs = [sums.get_totals_and_weights(metric) for sums, _ in self._sums[1]]
        return [totals for totals, _ in pairs], [weights for _, weights in pairs]

    def compute_test_sums(self, metric: str) -> tuple[ClusterSums, ClusterSums]:
        """Return `get_sums(metric)`, with `restore_share_variance` for wins in few clusters."""
        totals, weights = self.get_sums(metric)
        repetition_sums, partitions = self._sums
        counts_wins = metric == "share" or (metric == "payoff" and not self.is_auction)
        for index, (sums, samples) in enumerate(partitions):
            # Repetitions resample the clusters, so only the degrees of freedom show their number.
            count = np.inf if sums is repetition_sums else np.count_nonzero(samples.weights)
            if counts_wins and min(count, samples.max_degrees_of_freedom + 1) < MIN_CLUSTER_COUNT:
                losses, _ = sums.get_totals_and_weights("loss")
                totals[index] = restore_share_variance(
                    self._match_cells, totals[index], weights[index], losses
                )
        return totals, weights

    @cached_property
    def _match_cells(self) -> Ints:
        """Matches × seats; the cells of the players that compete with each other.

        A duel of more than two firms has only seat 0, so the reverse match stands for the rivals.
        """
        count = len(self.players)
        cells = np.arange(count, self.cell_count)
        if not self.is_duel:
            return cells[None]
        by_seat = cells.reshape(-1, count, count)
        return np.column_stack([by_seat[0].ravel(), by_seat[-1].T.ravel()])

    @cached_property
    def _standings_mask(self) -> Any:
        """The cells of a duel that the standings average: all, or those with a published rival.

        A published player is also scored against the leading candidate, but against no other:
        beating weak candidates must not rank it above the one that a firm would deploy.
        """
        if not self.published.any():
            return True
        mask = np.tile(self.published, (len(self.players), 1))
        if self.candidates:
            payoffs = self.estimate_matrix(seat=None).average(1, mask)
            mask[self.published, rank_players(payoffs, among=~self.published).leader] = True
        return mask

    def _estimate_cells(self, metric: str) -> Estimate:
        """Return the mean of `metric` in every cell."""
        if metric not in self._estimates:
            totals, partitions = self._sums
            test_sums = zip(partitions, *self.compute_test_sums(metric), strict=True)
            samples = tuple(
                template.replace_means(compute_sample_means(sums, weights, template.weights))
                for (_, template), sums, weights in test_sums
            )
            self._estimates[metric] = Estimate(totals.compute_mean(metric), samples)
        return self._estimates[metric]

    @cached_property
    def _sums(self) -> tuple[MetricSums, list[tuple[MetricSums, Samples]]]:
        """The result of reading the log: `(totals, partitions)`.

        `totals` has the sums by batch of repetitions, from which all means come. `partitions` has
        an entry for each source of sampling error (time blocks, clusters, repetitions): its sums,
        and a `Samples` whose `means` are filled in for each metric.
        """
        if not self.repetitions:
            raise InputError(f"no repetition of the variant {self.name!r} has been played.")
        sampling, batch_count = self.variant.sampling, _count_batches(self.directory)
        totals, segment_points = MetricSums(batch_count, self.cell_count, len(self.players)), 0.0
        for rows in self._iter_log_columns(None if self.segment is None else {self.segment: 0}):
            batch, metrics = rows["repetition"] % batch_count, {m: rows[m] for m in self._metrics}
            totals.add_rows(batch, rows["cell"], rows.get("weight", 1.0), metrics)
            segment_points += rows["points"].sum(where=rows["cell"] == 0) if self.segment else 0
        if not totals.weights.any() and not (self.is_weighted and self.segment in self.segments):
            raise InputError(f"no point is in a segment named {self.segment!r}.")
        fraction = segment_points / self.scales["points"].sum() if segment_points else 1.0
        max_df = self.count_degrees_of_freedom(fraction)
        partitions: list[tuple[SampleKind, MetricSums]] = []
        if sampling.stretches:
            partitions.append(("stretches", self._sum_by_sample(sampling.stretches)))
        if sampling.groups:
            # Without a unit count, a cluster's variance is taken to be inverse to its size.
            kind: SampleKind = "groups" if sampling.units or self.is_weighted else "repetitions"
            partitions.append((kind, self._sum_by_sample(sampling.groups)))
        if sampling.refits or not partitions:
            partitions.append(("repetitions", totals))
            max_df = min(max_df, (sampling.windows or np.inf) - 1)
        return totals, [
            (sums, self._build_samples(kind, sums, max_df)) for kind, sums in partitions
        ]

    def _build_samples(self, kind: SampleKind, sums: MetricSums, max_df: float) -> Samples:
        """Return the `Samples` of the partition that `sums` is over, without their means."""
        weights, row_weights = sums.weights, sums.weights if self.is_weighted else None
        if self.is_weighted and kind == "repetitions":
            # Repetitions count equally, whatever their total weight. With skewed weights, about
            # a quarter as many rows determine the variance as Kish's effective sample size.
            batch = self.scales["repetition"] % len(weights)
            weights = np.bincount(batch, minlength=len(weights)).astype(float)
            max_df = min(max_df, max(max_df / 4, 1))
        overlap = self.variant.sampling.overlap
        return Samples(kind, np.empty(0), weights, overlap, max_df, row_weights)

    def _sum_by_sample(self, names: Sequence[str]) -> MetricSums:
        """Return the sums over each of the clusters or time blocks with these `names`."""
        sums = MetricSums(len(names), self.cell_count, len(self.players))
        indices = {format_sample_name(name, self.segment): i for i, name in enumerate(names)}
        for rows in self._iter_log_columns(indices):
            weight = rows.get("weight", rows["points"]).astype(float)
            sums.add_rows(
                rows["segment"], rows["cell"], weight, {m: rows[m] for m in self._metrics}
            )
        return sums

    def _iter_log_columns(self, segments: Mapping[str, int] | None) -> Iterator[dict[str, Any]]:
        """Yield `_index_cells` of each part of `matches`, or of these `segments` if given."""
        columns = [*_COLUMNS, "common_loss" if self.directory.manifest.format > 1 else "loss"]
        columns += ["weight"] if self.is_weighted else []
        columns += AUCTION_METRICS if self.is_auction else ()
        table, extra = ("matches", []) if segments is None else ("segments", ["segment", "points"])
        prepare = partial(self._index_cells, segments=segments)
        parts = self.directory.iter_part_tables(table, self.index, columns + extra, prepare)
        return filter(None, parts)

    def _index_cells(self, table: pa.Table, segments: Mapping[str, int] | None) -> dict[str, Any]:
        """Return the rows of `table` as arrays, with every metric and each row's `cell`.

        With `segments`, a mapping of names to indices, only the rows of those segments are kept.
        The result is empty if no row remains.
        """
        if segments is not None and len(table):
            table = table.filter(encode_categories(table["segment"], segments) >= 0)
        if not len(table):
            return {}
        rows = {
            name.removeprefix("common_"): column.to_numpy()
            for name, column in zip(table.column_names, table.columns, strict=True)
            if not pa.types.is_dictionary(column.type)
        }
        indices = {name: index for index, name in enumerate(self.players)}
        player = encode_categories(table["player"], indices)
        rival = encode_categories(table["rival"], indices) if self.is_duel else player
        is_solo = encode_categories(table["format"], {SOLO_FORMAT: 0}) == 0
        starts_match = is_solo | (rows["seat"] == 0)  # a solo match may use any seat
        rows["rmse"] = np.sqrt(np.abs(rows["loss"]))
        rows["concentration"] = _compute_herfindahl(rows["share"], starts_match)
        contested = self._index_contested_cells(rows["seat"], player, rival, is_solo)
        rows["cell"] = np.where(is_solo, player, len(indices) + contested)
        if segments is not None:
            rows["segment"] = encode_categories(table["segment"], segments)
        return {k: v[starts_match] for k, v in rows.items()} if self._drops_other_seats else rows

    def _index_contested_cells(self, seat: Ints, player: Ints, rival: Ints, is_solo: Mask) -> Ints:
        """Return each log row's index among the cells that follow the solo cells."""
        if not self.is_duel:
            return player
        count = len(self.players)
        return player * count + rival + (seat * count**2 if self.distinct_seat_count == 2 else 0)


def encode_categories(column: pa.ChunkedArray, codes: Mapping[str, int]) -> Ints:
    """Map the dictionary-encoded `column` through `codes`. Other values and nulls become −1."""
    chunks = []
    for chunk in column.chunks:
        lookup = np.array([*(codes.get(value, -1) for value in chunk.dictionary.to_pylist()), -1])
        indices = chunk.indices.fill_null(len(lookup) - 1) if chunk.null_count else chunk.indices
        chunks.append(lookup.take(indices.to_numpy()))
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)


def _count_batches(directory: RunDirectory) -> int:
    """Return the number of batches, which all variants share so that their repetitions pair."""
    cell_count = max(map(_estimate_cell_count, directory.manifest.variants))
    max_batch_count = min(max(_MAX_BATCH_CELLS // cell_count, 8), 1000)
    return int(min(max_batch_count, max(part.stop for part in directory.parts)))


def _estimate_cell_count(variant: VariantRecord) -> int:
    """Return the order of magnitude of the number of cells of `variant`."""
    if variant.cells == "profile":
        seats = [seat for player in variant.players for seat in player.seats or ()]
        return int(np.bincount(seats).prod())
    return int(len(variant.players) ** (2 if variant.cells == "pair" else 1))


@np.errstate(invalid="ignore")
def _compute_herfindahl(share: Floats, starts_match: Mask) -> Floats:
    """Return the HHI of each row's match: 1/n for n equal shares, and 1 for a monopoly."""
    match = np.cumsum(starts_match)
    return (np.bincount(match, share**2) / np.bincount(match, share) ** 2).take(match)
