"""The sentences about a comparison. They name a leader only if its lead is significant."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from outpredict.analysis.estimates import MIN_CLUSTER_COUNT, Estimate
from outpredict.analysis.significance import Ranking, count_pairs, rank_players
from outpredict.comparison.clusters import MIN_UNIT_COUNT
from outpredict.comparison.statistics import ComparisonStatistics, compute_ranks
from outpredict.core.text import format_count, format_list, format_names, quote_name
from outpredict.reporting.findings import describe_rule_caveats
from outpredict.reporting.formatting import format_interval, format_number, format_percent

_MAX_LISTED_RIVALS, _MAX_SEGMENT_CLAUSES = 3, 6
_FEW_CLUSTERS = 10
"""Below this number of groups or periods, a caveat says that they limit the intervals."""


def describe_verdict(statistics: ComparisonStatistics) -> str:
    """Return what was compared, and who leads in accuracy and in the market."""
    names, data = statistics.names, statistics.data
    loss = statistics.duel.variant.game["loss"]
    loss = loss if loss.isidentifier() or "-" in loss else "custom"
    units = f"{format_count(statistics.unit_count, 'unit')} of {data['path']}"
    if len(names) == 1:
        return (
            f"{quote_name(names[0])} is the only forecaster, so there is nothing to rank. On "
            f"{units}, its mean {loss} loss is "
            f"{_format_estimate(statistics.duel.estimate_solo('loss')[0])}."
        )
    sentences = [f"{len(names):,} forecasters were compared on {units}, by {loss} loss."]
    if not statistics.has_intervals:
        return f"{sentences[0]} That is too little data for a test, so the result is inconclusive."
    sentences += [_describe_accuracy(statistics), _describe_market(statistics)]
    if statistics.market.is_auction and statistics.market.ranking.estimates.mean.max() <= 0:
        sentences.append("No forecaster makes a profit.")
    if period := data.get("single_period"):
        sentences.append(f"All units have {period}, so this holds for that period alone.")
    return " ".join(sentences)


def _describe_accuracy(statistics: ComparisonStatistics) -> str:
    """Return a sentence on who leads in relative skill, and on anyone who made no error."""
    ranking, names = statistics.skill.ranking, statistics.names
    is_perfect = statistics.find_perfect_players()
    if ranking.is_ranked.any():
        is_perfect &= statistics.covered_counts >= MIN_UNIT_COUNT
    opening = f"In accuracy, {_describe_ranked_count(ranking)}"
    if is_perfect.any():
        perfect = format_names(statistics.duel.get_names(np.flatnonzero(is_perfect).tolist()))
        opening = f"In accuracy, {perfect} made no error; of the others, "
    if not ranking.is_ranked.any():
        return f"{opening}no pair has the two positive losses that a ratio needs."
    if not ranking.is_significant:
        return f"{opening}{_describe_top_players(ranking, names)}."
    second = ranking.sort_players()[1]
    value, low, high = (-100 * math.expm1(-log_ratio) for log_ratio in ranking.compute_lead(second))
    return (
        f"{opening}{quote_name(names[ranking.leader])} leads significantly: its relative skill, "
        f"{format_number(math.exp(-ranking.estimates.mean[ranking.leader]), 3)}, is "
        f"{format_interval(value, low, high, '%')} below that of {quote_name(names[second])}, "
        "the runner-up."
    )


def _describe_market(statistics: ComparisonStatistics) -> str:
    """Return a sentence on who leads the market, and on the most accurate if it is behind there."""
    ranking, accuracy, names = statistics.market.ranking, statistics.skill.ranking, statistics.names
    shares, order = statistics.market.estimate_overall("share").mean, ranking.sort_players()
    first, second = order[:2]
    if not ranking.is_significant:
        clause = _describe_top_players(ranking, names)
    else:
        label = "profit" if statistics.market.is_auction else "payoff"
        payoff = f" in {label}, with {_format_estimate(ranking.estimates[first])} per unit"
        clause = (
            f"{quote_name(names[first])} leads significantly"
            f"{'' if statistics.is_payoff_share else payoff}: it wins "
            f"{format_percent(shares[first])} of the units, against "
            f"{format_percent(shares[second])} for {quote_name(names[second])}, the runner-up"
        )
    leader = accuracy.leader
    is_behind = (
        accuracy.is_ranked.any() and ranking.is_ranked[leader] and not ranking.is_top[leader]
    )
    if is_behind and not (ranking.is_significant and leader == second):
        clause += (
            f"; {quote_name(names[leader])}, first in accuracy, is only "
            f"{_format_rank(ranking, leader)}, with {format_percent(shares[leader])}"
        )
    return f"In the market, {_describe_ranked_count(ranking)}{clause}."


def _describe_ranked_count(ranking: Ranking) -> str:
    """Return a clause on how many players `ranking` ranks; empty if that is all or none."""
    ranked_count = int(ranking.is_ranked.sum())
    return (
        f"of the {ranked_count:,} that are ranked, "
        if 0 < ranked_count < len(ranking.is_top)
        else ""
    )


def _describe_top_players(ranking: Ranking, names: Sequence[str]) -> str:
    """Return a clause on the leader of `ranking` and the `names` not significantly behind it."""
    top = [names[index] for index in ranking.list_top_players()]
    if ranking.is_tie:
        return f"{format_names(top)} tie"
    return (
        f"no lead is significant: {quote_name(top[0])} ranks first, but is not significantly "
        f"different from {format_names(top[1:])}"
    )


def describe_findings(statistics: ComparisonStatistics) -> list[str]:
    """Return the results of the duels, the coverage and the segments, one to a string."""
    if len(statistics.names) == 1 or not statistics.has_intervals:
        return []
    return [
        *_describe_duels(statistics),
        *_describe_disagreement(statistics),
        *_describe_wins_over_chance(statistics),
        *_describe_segments(statistics),
    ]


def _describe_duels(statistics: ComparisonStatistics) -> Iterator[str]:
    """Yield the duel results of the most accurate player, and of a significant market leader."""
    payoffs, market = statistics.duel.compute_pair_means("payoff"), statistics.market.ranking
    market_leaders = [int(market.leader)] if market.is_significant else []
    relations = {
        1: "significantly ahead of",
        0: "not significantly different from",
        -1: "significantly behind",
    }
    for player in dict.fromkeys([statistics.player_order[0], *market_leaders]):
        rivals = np.flatnonzero(~np.isnan(payoffs[player]))
        signs, clauses = statistics.compute_duel_signs(player, rivals), []
        for sign, relation in relations.items():
            if names := statistics.duel.get_names(rivals[signs == sign].tolist()):
                is_short = len(names) <= _MAX_LISTED_RIVALS
                clauses.append(
                    f"{relation} {format_names(names) if is_short else f'{len(names):,} rivals'}"
                )
        scope = ", on the units that each pair shares" if statistics.has_missing_forecasts else ""
        subject = f"Head to head{scope}, {quote_name(statistics.names[player])}"
        wins_all = (payoffs[player, rivals] > payoffs[rivals, player]).all()
        if len(rivals) > 2 and signs.any() and wins_all:
            subject += f" wins all its {len(rivals):,} duels. It"
        if clauses:
            yield f"{subject} is {'; '.join(clauses)}."


def _describe_disagreement(statistics: ComparisonStatistics) -> Iterator[str]:
    """Yield an explanation if each ranking's leader is significantly behind in the other."""
    accuracy, market = statistics.skill.ranking, statistics.market.ranking
    is_inaccurate = accuracy.is_ranked[market.leader] and not accuracy.is_top[market.leader]
    if is_inaccurate and not market.is_top[accuracy.leader]:
        rank = _format_rank(accuracy, market.leader)
        position = "leads" if market.is_significant else "is among the leaders of"
        cause = (
            "Each unit goes to its best forecast, so similar forecasters divide their wins, and "
            "one that differs keeps its own."
        )
        yield (
            f"{quote_name(statistics.names[market.leader])} {position} the market though it is "
            f"{rank} in accuracy. {cause if statistics.is_payoff_share else ''}"
        ).strip()


def _describe_wins_over_chance(statistics: ComparisonStatistics) -> Iterator[str]:
    """Yield who leads in wins divided by those expected at random, if coverage is unequal."""
    expected_wins = statistics.sum_coverage("expected_wins")
    if np.allclose(expected_wins, expected_wins[0]):  # the ranking would be the one by share
        return
    has_interval = ~np.isnan(statistics.over_chance.compute_margin())
    if has_interval.sum() > 1:
        ranking = rank_players(statistics.over_chance, among=has_interval)
        if not ranking.is_significant:
            clause = _describe_top_players(ranking, statistics.names)
        else:
            clause = (
                f"{quote_name(statistics.names[ranking.leader])} leads, with "
                f"{_format_estimate(statistics.over_chance[ranking.leader])} times as many"
            )
        yield (
            "Market share grows with the units covered. In wins relative to those expected by "
            f"chance on the same units, {clause}."
        )


def _describe_segments(statistics: ComparisonStatistics) -> Iterator[str]:
    """Yield, for accuracy and for the market, who leads significantly on which segments."""
    rows = statistics.segment_rows
    for key, opening in (("accuracy", "In accuracy"), ("market", "In the market")):
        segments_by_leader = defaultdict(list)
        for row in rows:
            if len(row[key]) == 1:
                segments_by_leader[row[key][0]].append(row["segment"])
        clauses = [
            f"{quote_name(name)} leads on "
            + ("every segment" if len(segments) == len(rows) > 1 else format_list(segments))
            for name, segments in segments_by_leader.items()
        ]
        if len(clauses) > _MAX_SEGMENT_CLAUSES:
            remainder = clauses[_MAX_SEGMENT_CLAUSES - 1 :]
            clauses[_MAX_SEGMENT_CLAUSES - 1 :] = [f"{len(remainder)} others lead on some"]
        if len(rows) > sum(map(len, segments_by_leader.values())):
            clauses.append(f"no lead is significant on {'the rest' if clauses else 'any segment'}")
        if clauses:
            yield f"{opening}, {'; '.join(clauses)}."


def describe_caveats(statistics: ComparisonStatistics) -> Iterator[str]:
    """Yield the definitions and the limits that a reader needs to interpret the results."""
    yield from describe_rule_caveats(statistics.market)
    if len(statistics.names) > 1:
        yield (
            "Relative skill is the geometric mean of the ratios of a forecaster's loss to each "
            f"forecaster's, on the units that both cover.{_describe_aggregation(statistics)}"
        )
    if (common_count := statistics.common_unit_count) < statistics.unit_count:
        losses = (
            f"Mean losses use only the {common_count:,} units that every forecaster covers, so "
            "their order can differ from that of relative skill."
            if common_count
            else "No unit has a forecast by every forecaster, so no mean loss is shown."
        )
        yield f"{losses} In the market, a forecaster wins nothing on a unit that it omits."
    yield from _describe_skipped_pairs(statistics)
    rankings = {"accuracy": statistics.skill.ranking, "the market": statistics.market.ranking}
    for name, ranking in rankings.items():
        if unranked_count := int((~ranking.is_ranked).sum()):
            no_ratio = (
                ", or with no rival to compute relative skill from" if name == "accuracy" else ""
            )
            yield (
                f"Not ranked in {name}: {format_count(unranked_count, 'forecaster')}, with under "
                f"{MIN_UNIT_COUNT} scored units, or units in under {MIN_CLUSTER_COUNT} groups or "
                f"time blocks{no_ratio}."
            )
    if statistics.duel.variant.game["loss"] == "zero-one":
        yield "Only the most probable class counts. To score probabilities, set `loss: brier`."
    if statistics.has_intervals:
        yield from _describe_intervals(statistics)


def _describe_aggregation(statistics: ComparisonStatistics) -> str:
    """Return a sentence on how the groups are weighted, or "" if the table has none."""
    if statistics.aggregate == "group":
        return (
            " The ratio is taken within each group, and all groups count equally whatever their "
            "size; `aggregate: pooled` takes one ratio over all units."
        )
    if statistics.data.get("group"):
        return (
            " The ratio is taken over all units, so the groups with the largest losses dominate "
            "it; `aggregate: group` counts all groups equally."
        )
    return ""


def _describe_skipped_pairs(statistics: ComparisonStatistics) -> Iterator[str]:
    """Yield how many pairs of forecasters have no loss ratio, and why, if there are any."""
    pair_count = count_pairs(len(statistics.names))
    has_ratio = np.isfinite(statistics.skill.log_ratios)  # each pair occurs in both orders
    counts = {
        "with no unit in common": pair_count - len(has_ratio) // 2,
        "in which one has no loss": int((~has_ratio).sum()) // 2,
    }
    if clauses := [f"{count:,} {reason}" for reason, count in counts.items() if count]:
        yield f"Of {format_count(pair_count, 'pair')}, relative skill skips {format_list(clauses)}."


def _describe_intervals(statistics: ComparisonStatistics) -> Iterator[str]:
    """Yield the dependence between units that the intervals allow for, and what widens them."""
    counts = statistics.data.get("cluster_counts", {})
    scopes = {"group": "within a group", "time": "within and between periods"}
    allowed = ", and ".join(scopes[setting] for setting in counts)
    yield "Confidence intervals are 95%, and " + (
        f"allow for errors that are correlated {allowed}."
        if counts
        else "treat the units as independent. If they are not, give `group` or `time`."
    )
    for setting, noun in (("group", "groups"), ("time", "periods")):
        if 1 < (count := counts.get(setting, 0)) < _FEW_CLUSTERS:
            yield (
                f"The table has only {count} {noun}, which widens the intervals. If errors are "
                f"independent within them, set `{setting}: false`."
            )
    if statistics.market.variant.sampling.overlap:
        yield (
            "The forecast windows overlap, which widens the intervals. Windows with distinct "
            "target dates give narrower ones."
        )


def _format_estimate(estimate: Estimate) -> str:
    """Format a scalar `estimate` with its 95% confidence interval."""
    return format_interval(*estimate.to_interval())


def _format_rank(ranking: Ranking, player: int) -> str:
    """Format the rank of the index `player` in `ranking` as an ordinal, such as `3rd`."""
    rank = compute_ranks(ranking)[player]
    suffixes = {} if 10 < rank % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{rank}{suffixes.get(rank % 10, 'th')}"
