"""Word a variant's findings and their caveats. A winner is named only if significant."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from outpredict.analysis import duels, games
from outpredict.analysis.results import Results
from outpredict.analysis.rows import Row
from outpredict.analysis.significance import TIE_TOLERANCE, Ranking, rank_players
from outpredict.analysis.summary import Summary
from outpredict.core.text import format_list, format_names, quote_name
from outpredict.reporting.formatting import format_column, format_number, format_row_interval
from outpredict.reporting.metrics import MetricStyle

SEGMENT_VERDICTS = {
    "behind": "significantly behind",
    "ahead": "significantly ahead",
    "level": "not significantly different",
}

_CONTEXTS = {
    "Best solo": "Solo",
    "Most accurate": "In accuracy",
    "Best in competition": "In competition",
}
"""The words that replace a ranking's title if it has no significant leader."""

_MAX_NAMES, _MAX_MIXTURE_NAMES, _MAX_TIED_GROUPS = 8, 6, 3


def describe_findings(run: Results, summary: Summary) -> list[str]:
    """Return the findings of `summary`, which is of a variant of `run`."""
    if not summary.repetitions:
        return ["No repetition has been played." if summary.players else "Every player forfeited."]
    style = MetricStyle.from_game(summary.variant.game)
    if len(summary.players) == 1:
        payoff = format_number(summary.estimate_solo().mean[0])
        loss = format_number(style.convert("loss", summary.estimate_solo("loss").mean[0]))
        earnings = f"{style.payoff_label} {payoff} and " if style.has_solo_payoff else ""
        return [f"Solo, {quote_name(summary.players[0])} has {earnings}{style.loss_label} {loss}."]
    sentences = [*_describe_leaders(summary, style), *_describe_segments(run.segment_rows(summary))]
    if summary.is_duel and len(summary.candidates) > 1:
        equilibria = run.equilibrium_rows(summary)
        sentences += _describe_dominance(summary, style)
        sentences += _describe_equilibria(summary, equilibria)
        sentences += _describe_competition_cost(summary, equilibria, style)
    elif summary.is_normal_form:
        sentences += _describe_equilibria(summary, run.equilibrium_rows(summary))
    return sentences


def describe_accuracy(summary: Summary) -> list[str]:
    """Return a sentence on who in `summary` has the lowest loss, if losses can be compared."""
    ranking = rank_players(-summary.estimate_overall("loss"), summary.secondary_comparison_count)
    if ranking.is_ranked.sum() < 2 or summary.is_auction:  # its players may differ only in margin
        return []
    style = MetricStyle.from_game(summary.variant.game)
    losses = style.convert("loss", -ranking.estimates.mean)
    return [_describe_ranking(summary, ranking, "Most accurate", style.loss_label, losses)]


def format_equilibrium(row: Row, quote: Callable[[str], str] = str) -> str:
    """Format who plays what in the equilibrium `row`, applying `quote` to each player's name."""
    mixtures = row["profile"] if "profile" in row else (row["row"], row["column"])
    quoted = ({quote(name): p for name, p in mixture.items()} for mixture in mixtures)
    texts = [duels.format_profile(mixture, mixture, _MAX_MIXTURE_NAMES) for mixture in quoted]
    if len(set(texts)) == 1 or "profile" not in row:
        return " against ".join(dict.fromkeys(texts))
    return format_list([f"{text} in seat {seat}" for seat, text in enumerate(texts)], len(texts))


def _describe_leaders(summary: Summary, style: MetricStyle) -> Iterator[str]:
    """Yield who in `summary` earns most solo, who is most accurate, and who leads the standings."""
    if style.has_solo_payoff:
        solo = summary.solo_ranking
        yield _describe_ranking(summary, solo, "Best solo", style.payoff_label, solo.estimates.mean)
    yield from describe_accuracy(summary)
    ranking = summary.ranking
    # In a normal form, the standings may compare players that never take the same seat.
    if summary.has_rivals and ranking.is_ranked.any() and not summary.is_normal_form:
        title, means = "Best in competition", ranking.estimates.mean
        sentence = _describe_ranking(summary, ranking, title, style.payoff_label, means)
        yield sentence + (
            " This ranking depends on who was entered." if len(summary.players) > 2 else ""
        )


def _describe_ranking(
    summary: Summary, ranking: Ranking, title: str, label: str, values: Sequence[float]
) -> str:
    """Return `title` and the top of `ranking`, with each player's `values` under this `label`."""
    indices = ranking.list_top_players()
    names = format_names(summary.get_names(indices), _MAX_NAMES)
    first, last = format_column([values[indices[0]], values[indices[-1]]])
    if ranking.is_significant:
        return f"{title}: {names}, with {label} {first}."
    if ranking.is_tie:
        return f"{_CONTEXTS[title]}, {names} tie, with {label} {first}."
    return (
        f"{_CONTEXTS[title]}, {names} are not significantly different: the first has {label} "
        f"{first}, and the {'second' if len(indices) == 2 else 'last'} {last}."
    )


def _describe_segments(rows: Sequence[Row]) -> Iterator[str]:
    """Yield, for each rival in the head-to-head `rows`, the segments that are won and lost."""
    for rival, group in groupby(sorted(rows, key=itemgetter("rival")), itemgetter("rival")):
        ordered, clauses = sorted(group, key=lambda row: -abs(row["lead"])), []
        for verdict, text in SEGMENT_VERDICTS.items():
            if segments := [row["segment"] for row in ordered if row["verdict"] == verdict]:
                is_all = len(segments) == len(ordered) > 2
                scope = f"all {len(segments):,} segments" if is_all else format_list(segments)
                clauses.append(f"{text} on {scope}")
        player = quote_name(rows[0]["player"])
        yield f"Against {quote_name(rival)}, {player} is {'; '.join(clauses)}."


def _describe_dominance(summary: Summary, style: MetricStyle) -> Iterator[str]:
    """Yield whether one player of the duel `summary` is the best reply to all or most rivals."""
    responses, rival_count = summary.rank_responses(), len(summary.players)
    counts = responses.is_significant_leader.sum(axis=1)
    second, best = np.argsort(counts)[-2:]
    name = quote_name(summary.players[best])
    name += "" if summary.variant.symmetric else " in seat 0"
    if counts[best] == rival_count:
        # With more firms, only profiles in which all the rivals pick alike were played.
        scope = "every rival, so it is dominant" if summary.firms == 2 else "rivals that pick alike"
        yield f"{name} is the best reply to {scope}."
    elif counts[best] > counts[second] + 1:
        regret = responses.lead[best].compute_interval(responses.comparison_count)["high"].max()
        remainder = f"gives up at most {format_number(regret, 2)} per {style.row_noun} against"
        remainder = remainder if regret > TIE_TOLERANCE else "ties for best against"
        yield (
            f"{name} is the best reply to {counts[best]:,} of {rival_count:,} rivals, and "
            f"{remainder} the others."
        )
    elif not responses.is_top.all(axis=1).any():
        yield "What to play depends on the rival: no player is the best reply to all of them."


def _describe_equilibria(summary: Summary, rows: Sequence[Row]) -> Iterator[str]:
    """Yield the first significant one of the equilibrium `rows`, and a duel's tied players."""
    tied_groups = games.find_tied_players(duels.build_game(summary)) if summary.is_duel else []
    count = sum(row["sure"] for row in rows)
    if not summary.can_verify_equilibria:
        yield (
            "This duel can't show an equilibrium: its seats differ, and only seat 0 deviates. "
            "`format: normal-form` plays every profile."
        )
    elif not rows:
        yield "No equilibrium was found" + (
            " in which all firms pick alike." if summary.is_duel else "."
        )
    elif count:
        mixtures = rows[0].get("profile") or (rows[0]["row"], rows[0]["column"])
        subject = "all firms pick" if all(m == mixtures[0] for m in mixtures) else "firms pick"
        suffix = f" It is one of {count} that are significant." if count > 1 else ""
        yield f"Equilibrium: {subject} {format_equilibrium(rows[0], quote_name)}.{suffix}"
    elif not tied_groups:
        yield "The equilibrium is inconclusive: some best replies are not significant."
    for group in tied_groups[:_MAX_TIED_GROUPS]:
        names = format_names(summary.get_names([summary.candidates[index] for index in group]))
        yield f"{names} tie against every rival, so any mixture of them does as well."


def _describe_competition_cost(
    summary: Summary, equilibria: Sequence[Row], style: MetricStyle
) -> Iterator[str]:
    """Yield what the best solo player of a duel gives up, if it isn't its own best reply."""
    solo = duels.rank_candidates_solo(summary)
    is_stable = summary.rank_responses().is_top[solo.leader, solo.leader]
    if is_stable or not (solo.is_significant and style.has_solo_payoff):
        return
    rows = duels.build_competition_cost_table(summary, [row for row in equilibria if row["sure"]])
    costs = {row["measure"]: row for row in rows}
    name, response = quote_name(costs["forgone"]["best_alone"]), quote_name(costs["forgone"]["to"])
    get_interval = itemgetter("value", "low", "high")
    value, low, high = get_interval(costs["undercut"])
    verb, change = ("gains", (-value, -high, -low)) if value < 0 else ("loses", (value, low, high))
    yield (
        f"Cost of competition: against {name}, {response} has "
        f"{style.describe_gain(*get_interval(costs['forgone']))} than {name} itself. If its rivals "
        f"switch to that, a firm that keeps {name} {verb} {style.format_difference(*change)}."
    )
    if "loss" in costs:
        loss, winner_loss = (
            format_row_interval(costs[m], "value") for m in ("loss", "winner_loss")
        )
        label = "mean squared error" if style.loss_label == "RMSE" else style.loss_label
        yield (
            f"From all firms playing {name} to the equilibrium, a firm's {label} changes by "
            f"{loss}, and that of the winning prediction by {winner_loss}."
        )


def describe_caveats(summary: Summary) -> list[str]:
    """Return what to know before trusting `summary`. The last string is on its intervals."""
    if not summary.repetitions:
        return []
    return [
        *describe_rule_caveats(summary),
        *_describe_abstentions(summary),
        _describe_intervals(summary),
    ]


def describe_rule_caveats(summary: Summary) -> Iterator[str]:
    """Yield a warning for each rule of `summary` that didn't work as intended on its data."""
    if summary.variant.game["prize"] == "floored" and not summary.estimate_solo().mean.any():
        yield (
            "Every payoff is 0, because every loss exceeds `scale` and the prize is floored. "
            "Raise `game.scale`, or use `prize: linear`."
        )
    is_lottery = "lottery" in summary.variant.game["choice"]
    if is_lottery and (clipped := summary.scales["clipped"].mean()) > 0:
        yield (
            f"The lottery clipped {100 * clipped:.2g}% of the scores, whose loss was above "
            "`scale`. It rewards truthful forecasts only if none is clipped."
        )


def _describe_abstentions(summary: Summary) -> Iterator[str]:
    """Yield which rows the losses of `summary` cover, if a player abstained on some."""
    if not (summary.estimate_solo("share").mean < 1 - TIE_TOLERANCE).any():
        return
    row_count, common_count = (summary.scales[name].sum() for name in ("points", "common_points"))
    if common_count < row_count:
        scope = f"Losses are over the {100 * common_count / row_count:.3g}% of test rows that"
        scope = scope if common_count else "No losses are compared, as there is no test row that"
        yield f"{scope} every player predicted. A player earns nothing where it abstains."


def _describe_intervals(summary: Summary) -> str:
    """Return which sources of variation the confidence intervals of `summary` include."""
    sampling = summary.variant.sampling
    if np.isnan(summary.estimate_overall().compute_margin()).all():
        cause = "One repetition" if summary.repetitions == 1 else "One fixed test set"
        return f"{cause} gives no confidence interval, so no difference is significant."
    if sampling.stretches:
        return "Confidence intervals are 95%, over time blocks, and allow for autocorrelation."
    if sampling.overlap or sampling.groups:
        return "Confidence intervals are 95%, and include the sampling error of the table's rows."
    return "Confidence intervals are 95%, over repetitions, and apply to this data source only."
