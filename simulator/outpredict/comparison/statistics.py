"""The result tables of a comparison, as lists of rows."""

from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, cast

import numpy as np

from outpredict.analysis.estimates import Estimate
from outpredict.analysis.rows import Row, to_json_lists, to_rows
from outpredict.analysis.significance import (
    TIE_TOLERANCE,
    Ranking,
    compute_significance_sign,
    count_pairs,
)
from outpredict.analysis.summary import encode_categories
from outpredict.analysis.summary_cache import SummaryCache
from outpredict.comparison import DUEL, MARKET
from outpredict.comparison.skill import GroupSkill, PooledSkill
from outpredict.comparison.summary import PairwiseSummary
from outpredict.core.points import Floats, Ints, Mask


class ComparisonStatistics:
    """The accuracy, market and duel results in `summaries`, on all units or on one `segment`.

    Attributes:
        data: what the manifest records about the table.
        aggregate: "pooled" or "group"; how each pair's loss ratio is aggregated.
    """

    def __init__(self, summaries: SummaryCache, segment: str | None = None) -> None:
        self.summaries, self.segment = summaries, segment
        self.market = cast(PairwiseSummary, summaries.get_summary(MARKET, segment))
        self.duel = cast(PairwiseSummary, summaries.get_summary(DUEL, segment))
        self.names, self.data = self.duel.players, self.duel.variant.data
        self.aggregate = self.data.get("aggregate", "pooled")
        is_grouped = self.aggregate == "group" and len(self.names) > 1
        self.skill = (GroupSkill if is_grouped else PooledSkill)(self.duel)

    @cached_property
    def unit_count(self) -> int:
        """The number of scored units."""
        if self.segment is None:
            return int(self.market.scales["points"].sum())
        table = self.market.read_table("segments", MARKET, ["segment", "points"])
        row_index = encode_categories(table["segment"], {self.segment: 0}).argmax()
        return int(table["points"][row_index].as_py())

    @property
    def common_unit_count(self) -> int:
        """The number of units in the whole table that every player covers."""
        return int(self.market.scales["common_points"].sum())

    @cached_property
    def covered_counts(self) -> Ints:
        """The units with a known truth that each player forecast; in a segment, the scored ones."""
        if self.segment is not None:
            return self.sum_coverage("market_units").astype(np.int64)
        return np.asarray(self.market.coverage["units"][: len(self.names)])

    @property
    def has_missing_forecasts(self) -> bool:
        """Whether some player's `covered_counts` differs from the number of scored units."""
        return bool((self.covered_counts != self.unit_count).any())

    @property
    def has_intervals(self) -> bool:
        """Whether any market payoff has a confidence interval."""
        return bool(np.isfinite(self.market.estimate_overall().compute_margin()).any())

    @cached_property
    def over_chance(self) -> Estimate:
        """Each player's market wins, divided by its expected wins under random winners."""
        share_totals, _ = self.market.compute_test_sums("share")
        wins = [totals[:, -len(self.names) :] for totals in share_totals]
        expected_wins = self.market.get_coverage("expected_wins")
        return self.market.estimate_statistic(np.divide, wins, expected_wins)

    @cached_property
    def max_shares(self) -> Floats:
        """The fraction of the market that each player covers, which bounds its share."""
        column = "weight" if self.data.get("weight") else "market_units"
        return self.sum_coverage(column) / self.sum_coverage("expected_wins").sum()

    @cached_property
    def player_order(self) -> list[int]:
        """The ranked players by accuracy, and then the others by the units that they cover."""
        by_coverage = np.argsort(-self.covered_counts, kind="stable")
        unranked = by_coverage[~self.skill.ranking.is_ranked[by_coverage]]
        return [*self.skill.ranking.sort_players(), *unranked.tolist()]

    def sum_coverage(self, column: str) -> Floats:
        """Return each player's total of `column` in the log table `coverage`."""
        return np.asarray(self.market.get_coverage(column)[0].sum(axis=0))

    def find_perfect_players(self) -> Mask:
        """Return the players that have no loss on any shared unit, and therefore no loss ratio."""
        losses = self.duel.compute_pair_means("loss")
        is_lossless = (losses == 0).any(axis=1) & ~(abs(losses) > 0).any(axis=1)
        return np.asarray(is_lossless & ~self.skill.ranking.is_ranked)

    def select_top_players(self, max_count: int) -> list[int]:
        """Return the first `max_count` players of both rankings together, in accuracy order."""
        pairs = zip_longest(self.player_order, self.market.ranking.sort_players())
        alternating = dict.fromkeys(index for index in chain(*pairs) if index is not None)
        selected = set(list(alternating)[:max_count])
        return [index for index in self.player_order if index in selected]

    def compute_duel_signs(self, players: Any, rivals: Any) -> Ints:
        """Return 1 where `players` earn significantly more than `rivals`, −1 for less, or 0."""
        duel = self.duel
        difference = duel.estimate_pairs(players, rivals) - duel.estimate_pairs(rivals, players)
        comparison_count = count_pairs(int(duel.ranking.is_ranked.sum()))
        return np.asarray(compute_significance_sign(difference, comparison_count))

    @np.errstate(over="ignore")
    def build_skill_rows(self) -> list[Row]:
        """Return the rows of `Comparison.skill`."""
        ranking, log_skill = self.skill.ranking, self.skill.log_skill
        rows = to_rows(
            {
                "player": self.names,
                "relative_skill": np.exp(log_skill.mean),
                **{key: np.exp(bound) for key, bound in log_skill.compute_interval().items()},
                "behind": _mask_unranked(ranking, ~ranking.is_top),
                "units": self.covered_counts,
            }
        )
        return [rows[index] for index in self.player_order]

    def build_player_rows(self) -> list[Row]:
        """Return the rows of `Comparison.comparison`."""
        accuracy, market = self.skill.ranking, self.market.ranking
        shares = self.market.estimate_overall("share")
        payoffs = self.duel.compute_pair_means("payoff")
        payoff_bounds = (0, self.max_shares) if self.is_payoff_share else (-np.inf, np.inf)
        rows = to_rows(
            {
                "accuracy_rank": compute_ranks(accuracy),
                "accuracy_level": _mask_unranked(accuracy, accuracy.is_top),
                "loss": self.market.estimate_solo("loss").mean,
                "market_rank": compute_ranks(market),
                **_build_interval_columns("share", shares, 0, self.max_shares),
                "market_level": _mask_unranked(market, market.is_top),
                "wins": shares.mean * self.sum_coverage("expected_wins").sum(),
                "expected_wins": self.sum_coverage("expected_wins"),
                **_build_interval_columns("over_chance", self.over_chance, 0, np.inf),
                "duels_won": (payoffs > payoffs.T + TIE_TOLERANCE).sum(axis=1),
                "duels_lost": (payoffs < payoffs.T - TIE_TOLERANCE).sum(axis=1),
                "duels_met": (~np.isnan(payoffs)).sum(axis=1),
                **_build_interval_columns("payoff", market.estimates, *payoff_bounds),
            }
        )
        return [
            {key: value for key, value in skill_row.items() if key != "behind"} | rows[index]
            for skill_row, index in zip(self.build_skill_rows(), self.player_order, strict=True)
        ]

    @property
    def is_payoff_share(self) -> bool:
        """Whether each won unit pays 1, so that a payoff is a share."""
        return self.market.variant.game["prize"] == "constant" and not self.market.is_auction

    def build_duel_matrix(self, max_count: int) -> Row:
        """Return the shares, unit counts and test signs of the top `max_count` players' duels."""
        indices = self.select_top_players(max_count)
        players, rivals = np.ix_(indices, indices)
        return {
            "players": self.duel.get_names(indices),
            "shares": to_json_lists(self.duel.estimate_pairs(players, rivals, "share").mean),
            "units": self.duel.shared_unit_counts[players, rivals].tolist(),
            "verdicts": self.compute_duel_signs(players, rivals).tolist(),
        }

    def build_leader_row(self) -> Row:
        """Return both rankings' leaders, each with the players not significantly behind it."""
        accuracy, market = self.skill.ranking, self.market.ranking
        return {
            "segment": self.segment,
            "units": self.unit_count,
            "accuracy": self.duel.get_names(accuracy.list_top_players()),
            "relative_skill": np.exp(self.skill.log_skill.mean[accuracy.leader]),
            "market": self.duel.get_names(market.list_top_players()),
            "share": self.market.estimate_overall("share").mean[market.leader],
        }

    @cached_property
    def segment_rows(self) -> list[Row]:
        """The leader row of each segment."""
        segments = (ComparisonStatistics(self.summaries, name) for name in self.market.segments)
        return [statistics.build_leader_row() for statistics in segments]

    @np.errstate(all="ignore")
    def build_period_rows(self, max_count: int) -> list[Row]:
        """Return the units, share and skill of the top `max_count` players in each time block."""
        if not (periods := self.data["periods"]):
            return []
        players = self.select_top_players(max_count)
        (wins, *_), (weights, *_) = self.market.get_sums("share")
        unit_counts = self.market.get_coverage("market_units")[0]
        log_skill = next(self.skill.iter_cluster_skill(leave_out=False))
        return [
            {"period": periods[name]} | row
            for block, name in enumerate(self.duel.variant.sampling.stretches)
            if name in periods
            for row in to_rows(
                {
                    "player": self.duel.get_names(players),
                    "units": unit_counts[block, players].astype(int),
                    "share": (wins[block] / weights[block])[-len(self.names) :][players],
                    "relative_skill": np.exp(log_skill[block, players]),
                }
            )
        ]


def _build_interval_columns(name: str, estimate: Estimate, lower: Any, upper: Any) -> Row:
    """Return the column `name` of `estimate`, and its bounds clipped to [`lower`, `upper`]."""
    bounds = estimate.compute_interval().items()
    return {name: estimate.mean} | {f"{name}_{key}": end.clip(lower, upper) for key, end in bounds}


def _mask_unranked(ranking: Ranking, values: Any) -> Any:
    """Return `values`, with None for the players that `ranking` doesn't rank."""
    return np.where(ranking.is_ranked, values, cast(Any, None))


def compute_ranks(ranking: Ranking) -> Any:
    """Return each player's rank in `ranking`, from 1. Equal values share a rank."""
    keys = -ranking.estimates.mean.round(12)
    return _mask_unranked(ranking, np.searchsorted(np.sort(keys[ranking.is_ranked]), keys) + 1)
