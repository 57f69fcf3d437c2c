"""Word the recommendation for a variant: what to deploy, its lead, and the lead's significance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape

from outpredict.core.text import format_count, format_names, quote_name
lazy from outpredict.analysis.recommendation import Difference, Outcome, Recommendation
lazy from outpredict.analysis.summary import Summary
lazy from outpredict.reporting.description import describe_source
lazy from outpredict.reporting.formatting import format_interval, format_number, format_percent
lazy from outpredict.reporting.metrics import MetricStyle

_MAX_LISTED_RIVALS = 3
_MAX_DATA_FACTOR = 100


@dataclass(frozen=True)
class Advice:
    """What a run says to deploy. `str(advice)` says it in a few sentences.

    Attributes:
        text: the sentences.
        deploy: the advised player, among those that a firm could choose. None if there is no such
            player, they are all copies, their seats are unequal, the leader is no more accurate
            than a constant, or every choice loses money.
        level: the other choices that are not significantly different from `deploy`. If there are
            any, the result is inconclusive or a tie.
        next_best: the runner-up, if there is one.
        gain: the payoff per row of `deploy` minus that of `next_best`; NaN without them.
        interval: the 95% confidence interval of `gain`, adjusted for the selection of the leader.
    """

    text: str = field(repr=False)
    deploy: str | None = None
    level: list[str] = field(default_factory=list)
    next_best: str | None = None
    gain: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return f'<p class="tex2jax_ignore mathjax_ignore">{escape(self.text)}</p>'


def build_advice(summary: Summary, result: Recommendation) -> Advice:
    """Return `result`, the recommendation for the variant of `summary`, with its sentences."""
    if not summary.repetitions:
        cause = "no repetition has been played" if summary.players else "every player forfeited"
        return Advice(f"There is no advice, because {cause}.")
    style = MetricStyle.from_game(summary.variant.game)
    sentences = [
        _describe_run(summary),
        _describe_outcome(summary, result, style),
        *_describe_profit(result),
        *_describe_published_rivals(summary, result, style),
        *_describe_drawbacks(summary, result, style),
    ]
    text, (gain, low, high) = " ".join(sentences), result.gain
    if result.deploy is None:
        return Advice(text)
    return Advice(text, result.deploy, result.level, result.next_best, gain, (low, high))


def _describe_run(summary: Summary) -> str:
    """Return a sentence on who played `summary`, on what data, and how often."""
    verbs = {"pair": "met in duels", "player": "met in one market", "alone": "played solo"}
    default = f"met in a game of {summary.firms} firms"
    verb = verbs.get(summary.variant.cells, default) if len(summary.players) > 1 else "played"
    players, source = format_count(len(summary.players), "player"), describe_source(summary.variant)
    repetitions = f", over {summary.repetitions:,} repetitions" if summary.repetitions > 1 else ""
    scope = ""
    if _has_unequal_seats(summary):
        seat = next(i for i, p in enumerate(summary.seat_players) if not summary.published[p].all())
        scope = f" The seats differ, and this advice is for the choice in seat {seat}."
    return f"{players} {verb} on {source}{repetitions}.{scope}"


def _describe_outcome(summary: Summary, result: Recommendation, style: MetricStyle) -> str:
    """Return what `result` advises for `summary`, or why it advises nothing."""
    name, top_names = quote_name(str(result.player)), [str(result.player), *result.level]
    runner_up = quote_name(str(result.next_best))
    match result.outcome:
        case Outcome.ONLY_PUBLISHED:
            return (
                "Only published forecasts took part, so there is nothing to deploy."
                + _describe_leader(summary, style)
            )
        case Outcome.UNEQUAL_SEATS:
            return (
                "Their training sets differ in size, so this doesn't say what to deploy."
                + _describe_leader(summary, style)
            )
        case Outcome.COPIES:
            return "The choices are all copies of one player, so there is nothing to choose."
        case Outcome.NO_SKILL:
            return (
                f"No player is advised. {name} leads the standings, but is not significantly more "
                "accurate than the best constant prediction. It wins because each row goes to the "
                "closest prediction, however large its errors are on the other rows. The rules "
                "`game.choice: lottery` and `game.format: solo` reward accuracy."
            )
        case Outcome.UNPROFITABLE:
            scope = "At the equilibrium" if result.equilibrium else "On average"
            return f"No player is advised. {scope}, no choice makes a profit; the best is {name}."
        case Outcome.ONLY_CHOICE:
            return f"The only player that you could deploy is {name}."
        case Outcome.TIE:
            return f"{format_names(top_names)} tie exactly, so this run can't rank them."
        case Outcome.NO_INTERVAL:
            return (
                "The result is inconclusive: there is no confidence interval, so "
                f"{format_names(top_names)} can't be compared. Play more repetitions."
            )
        case Outcome.INCONCLUSIVE:
            lead = f"Its lead over {runner_up} is {style.format_difference(*result.gain)}. "
            return (
                f"The result is inconclusive: {name} leads, but is not significantly different "
                f"from {format_names(result.level)}. "
                + (lead if result.next_best in result.level else "")
                + _describe_data_needed(result)
            )
    return (
        f"Deploy {name}: {'at the equilibrium ' if result.equilibrium else ''}it has "
        f"{style.describe_gain(*result.gain)} than {runner_up}, the runner-up. "
        "The difference is statistically significant at 5%."
    )


def _has_unequal_seats(summary: Summary) -> bool:
    """Return whether the seats of `summary` that choose a player differ in options or in data."""
    options = {tuple(p) for p in summary.seat_players if not summary.published[p].all()}
    return summary.is_normal_form and (
        len(options) > 1 or (len(options) == 1 and not summary.variant.symmetric)
    )


def _describe_data_needed(result: Recommendation) -> str:
    """Return how much more data would decide the inconclusive `result`."""
    data = "rows of data" if result.needs_rows else "repetitions"
    if result.data_factor > _MAX_DATA_FACTOR:
        return (
            f"The lead is too small to resolve, even with {_MAX_DATA_FACTOR} times as many {data}."
        )
    factor = format_number(max(result.data_factor, 1.1), 2)
    return f"If the lead is real, about {factor} times as many {data} would decide it."


def _describe_leader(summary: Summary, style: MetricStyle) -> str:
    """Return a sentence, after a space, on who leads the standings; empty without two players."""
    ranking = summary.ranking
    order, names = ranking.sort_players(), summary.get_names(ranking.list_top_players())
    if len(order) < 2:
        return ""
    if not ranking.is_significant:
        verb = "tie" if ranking.is_tie else "are not significantly different"
        return f" At the top, {format_names(names)} {verb}."
    gain = style.describe_gain(*ranking.lead[order[1]].to_interval(ranking.comparison_count))
    runner_up = quote_name(summary.players[order[1]])
    return f" The leader is {quote_name(names[0])}, with {gain} than {runner_up}."


def _describe_profit(result: Recommendation) -> Iterator[str]:
    """Yield the realised and the expected profit of the player of `result`, in an auction."""
    if not (row := result.profit):
        return
    verb, sign = ("loses", -1) if row["profit"] < 0 else ("makes a profit of", 1)
    low, high = sorted([sign * row["low"], sign * row["high"]])
    profit = format_interval(sign * row["profit"], low, high, " per customer")
    is_uncertain = row["profit"] > 0 and not row["low"] > 0  # `low` is NaN without an interval
    doubt = ", which is not significantly above 0" if is_uncertain else ""
    yield f"{quote_name(str(result.player))} {verb} {profit}{doubt}."
    if row["share"] > 0:
        yield (
            f"It wins {format_percent(row['share'])} of the customers, at a loss ratio of "
            f"{format_percent(row['loss_ratio'])}. Its own predictions gave an expected profit of "
            f"{format_number(row['expected_profit'], 3)} per customer."
        )


def _describe_published_rivals(
    summary: Summary, result: Recommendation, style: MetricStyle
) -> Iterator[str]:
    """Yield a sentence on the player of `result` against each of the best published rivals."""
    contexts = {"pair": "Head to head", "alone": "Solo"}
    verdicts = {
        "ahead": "significantly ahead of",
        "behind": "significantly behind",
        "level": "not significantly different from",
    }
    for row in result.published_rivals[:_MAX_LISTED_RIVALS]:
        share, rival_share = format_percent(row["share"]), format_percent(row["rival_share"])
        shares = f"it wins {share} of the {style.row_noun}s to the rival's {rival_share}, and "
        yield (
            f"{contexts.get(summary.variant.cells, 'In this market')}, {quote_name(row['player'])} "
            f"is {verdicts[row['verdict']]} the published {quote_name(row['rival'])}: "
            f"{shares if summary.has_rivals else ''}the difference is "
            f"{style.format_difference(row['lead'], row['low'], row['high'])}"
            + (
                ", with the interval adjusted for multiple comparisons."
                if len(summary.players) > 2
                else "."
            )
        )


def _describe_drawbacks(
    summary: Summary, result: Recommendation, style: MetricStyle
) -> Iterator[str]:
    """Yield a sentence on each reason to hesitate before deploying the player of `result`."""
    name = quote_name(str(result.player))
    if response := result.best_response:
        leader = quote_name(str(result.standings_leader))
        rivals = (
            "its equilibrium rivals" if _has_unequal_seats(summary) else "rivals that play it too"
        )
        yield (
            f"{leader} leads the standings, but against {rivals}, {quote_name(response.player)} "
            f"has {style.describe_gain(*response.interval)}."
        )
    if result.equilibrium:
        yield (
            "The standings average over all entrants, so the advice follows the equilibrium in "
            f"which the seats play {format_names(result.equilibrium, len(result.equilibrium))}: "
            "there, each seat's choice is significantly its best reply."
        )
    if cost := result.accuracy_cost:
        yield (
            f"The most accurate choice is {quote_name(cost.player)}: the {style.loss_label} of "
            f"{name} is significantly higher, by {_format_loss_difference(summary, cost, style)}."
        )
    if result.deploy and summary.variant.game["loss"] == "zero-one" and not result.beats_constant:
        yield (
            f"{name} is not significantly more accurate than always predicting the most frequent "
            "class. Try `loss: brier`, which scores probabilities."
        )


def _format_loss_difference(summary: Summary, cost: Difference, style: MetricStyle) -> str:
    """Format how much higher the advised player's loss is than that of `cost.player`.

    `cost.interval` is that positive difference in mean solo loss. It is converted to the unit of
    `style` by way of the two losses, since a difference of RMSEs is not the root of a difference.
    """
    base = summary.estimate_solo("loss").mean[summary.get_player_index(cost.player)]
    losses = style.convert("loss", [base + difference for difference in cost.interval])
    return format_interval(*(losses - style.convert("loss", base)))
