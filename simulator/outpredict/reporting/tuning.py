"""The sentences and terminal tables that report a tuning."""

from collections.abc import Iterator, Sequence

import pandas as pd
from rich.console import RenderableType

from outpredict.analysis.significance import TIE_TOLERANCE
from outpredict.core.text import format_count, format_names, quote_name
from outpredict.reporting.blocks import Table
from outpredict.reporting.console import escape_text
from outpredict.reporting.formatting import format_column, format_interval_columns
from outpredict.reporting.metrics import MetricStyle
from outpredict.reporting.terminal import render_block
from outpredict.tuning.search import Stage, TuningResult

MAX_CANDIDATES_SHOWN = 15


def describe_stage(stage: Stage, names: Sequence[str]) -> str:
    """Return the progress message for the start of `stage`, which concerns these `names`."""
    return {
        "data": names[0],
        "rival": "Finding the strongest candidate, to be the rival.",
        "search": f"Searching {format_count(len(names), 'candidate')}.",
        "iterate": f"Finding the best response to {format_names(names)}.",
        "replies": f"Searching replies to the rivals: {format_names(names)}.",
        "confirm": f"Testing {format_names(names)} on held-out data.",
        "counter": f"Letting {format_names(names)} reply in turn.",
    }[stage]


def describe_tuning(result: TuningResult) -> str:
    """Return the verdict of `result`: the player to deploy, its gain, and the cost of that gain."""
    return " ".join(_iter_sentences(result, MetricStyle.from_game(result.game)))


def _iter_sentences(result: TuningResult, style: MetricStyle) -> Iterator[str]:
    """Yield the sentences of the verdict on `result`, with metrics in the units of `style`."""
    choice, baseline = quote_name(result.choice), quote_name(result.baseline)
    rivals, payoffs = format_names(result.rivals), result.search["payoff"]
    is_auction, (min_profit, max_profit) = result.game.get("auction"), result.payoff_interval
    if is_auction and max_profit < 0:
        yield f"Against {rivals}, deploy nothing: even the best candidate, {choice}, loses money."
    elif result.choice == result.baseline:
        yield f"Against {rivals}, keep the baseline {baseline}: no other candidate earned more."
    elif result.confirmed:
        gain = style.describe_gain(result.gain, *result.interval)
        yield f"Against {rivals}, deploy {choice}: it has {gain} than {baseline}."
    else:
        yield (
            f"No gain is confirmed: against {rivals} the search selected {choice}, but on held-out "
            f"data its difference from {baseline} is "
            f"{style.format_difference(result.gain, *result.interval)}."
        )
    if is_auction:
        profit = result.confirmation.loc[result.choice, "payoff"]
        text = style.format_difference(profit, min_profit, max_profit)
        yield f"Its profit on held-out data is {text}."
    if result.gain_if_countered is not None and result.interval_if_countered:
        low, high = result.interval_if_countered
        subject = "rivals reply" if len(result.rivals) > 1 else "rival replies"
        outcome = (
            "it is uncertain whether any" if low <= 0 < high else "some" if low > 0 else "none"
        )
        difference = style.format_difference(result.gain_if_countered, low, high)
        yield f"If the {subject} in turn, {outcome} of the gain is left: {difference}."
    if result.confirmed and not is_auction:
        costs = (_compare_metric(result, metric, style) for metric in ("loss", "winner_loss"))
        yield "Its {}, and the {}.".format(*costs)
    if payoffs.iloc[0] > payoffs[result.choice] + TIE_TOLERANCE:
        yield f"The reply {quote_name(payoffs.index[0])} led the search, but not significantly."


def _compare_metric(result: TuningResult, metric: str, style: MetricStyle) -> str:
    """Compare the choice with the baseline, as in `RMSE is 12% higher (0.34 against 0.30)`."""
    means = result.confirmation.loc[[result.choice, result.baseline], metric]
    choice, baseline = values = style.convert(metric, means)
    text = " against ".join(format_column(values, 3))
    if baseline > 0 and abs(change := choice / baseline - 1) >= 0.005:
        text = f"{abs(change):,.0%} {'higher' if change > 0 else 'lower'} ({text})"
    return f"{style.get_label(metric)} is {text}"


def render_tuning(result: TuningResult) -> Iterator[RenderableType]:
    """Yield the tables of the search and the confirmation of `result`, and then its verdict."""
    style, search = MetricStyle.from_game(result.game), result.search[:MAX_CANDIDATES_SHOWN]
    counts = f"the best {len(search)} of " if len(result.search) > len(search) else ""
    counts += format_count(len(result.search), "candidate")
    solo = {"payoff": "payoff_alone"} if style.has_solo_payoff else {}
    columns = {
        f"{style.get_label(metric)} alone": format_column(style.convert(metric, search[column]))
        for metric, column in (solo | {"loss": "loss_alone"}).items()
    }
    title = f"Search against {format_names(result.rivals)}: {counts}"
    yield _render_player_table(title, search, columns, style)

    finalists = result.confirmation
    roles = {"choice": result.choice, "baseline": result.baseline, "best alone": result.best_alone}
    gains, intervals = format_interval_columns(finalists[1:].to_dict("records"), "gain")
    columns = {
        style.get_label("loss"): format_column(style.convert("loss", finalists["loss"])),
        "role": [
            ", ".join(role for role, name in roles.items() if name == player) or "best non-reply"
            for player in finalists.index
        ],
        "the choice's gain": ["", *gains],
        "95% CI": ["", *intervals],
    }
    data = f"{result.held_out:,} held-out rows" if result.held_out else "newly generated data"
    yield _render_player_table(f"Confirmation on {data}", finalists, columns, style)

    if result.replies:
        path, cycle = " → ".join(map(quote_name, result.replies)), result.cycle
        ending = (
            f"converge to {quote_name(cycle[0])}"
            if len(cycle) == 1
            else f"cycle with period {len(cycle)}"
        )
        yield escape_text(f"Iterated best responses in the search {ending}: {path}.")
    yield escape_text(describe_tuning(result), "bold")


def _render_player_table(
    title: str, scores: pd.DataFrame, extra_columns: dict[str, list[str]], style: MetricStyle
) -> RenderableType:
    """Return a table of the payoffs and shares in `scores`, followed by `extra_columns`."""
    columns = {
        "player": list(scores.index),
        style.get_label("payoff"): format_column(scores["payoff"]),
        "share": format_column(scores["share"], 3),
        **extra_columns,
    }
    return render_block(Table(title, list(columns), list(zip(*columns.values(), strict=True))))
