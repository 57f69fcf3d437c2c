"""The Solara components of the live page: the buttons, the scoreboard and the settings."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

import solara

from outpredict.core.text import quote_name
from outpredict.execution.match_worker import (
    MAX_PARAMETERS,
    MatchScores,
    MatchSpec,
    MatchWorker,
    Parameter,
)
from outpredict.execution.playback import Playback, PlaybackState
from outpredict.reporting.blocks import Block, Paragraph, Section
from outpredict.reporting.figures.drawing import draw_chart, encode_figure
from outpredict.reporting.glossary import add_definitions
from outpredict.reporting.live import scoreboard, server
from outpredict.reporting.markup import render_html
from outpredict.reporting.metrics import MetricStyle
from outpredict.scenario.grids import format_value

POLL_INTERVAL_SECONDS = 0.1

_CSS = """
.live { display: flex; flex-wrap: wrap; gap: 0 2rem; width: 100%; max-width: 76rem;
  margin: 0 auto; padding: 0 1rem 2rem; }
.live > * { min-width: 0; }
.live .header { flex: 1 1 100%; }
.live .scores { flex: 3 1 26rem; }
.live .settings { flex: 1 1 18rem; margin-top: .5rem; overflow-wrap: anywhere; }
.live .outpredict { max-width: none; margin: 0; padding: 0; }
.live .buttons, .live .charts { display: flex; flex-wrap: wrap; gap: .5rem; margin: .5rem 0; }
.live .charts > * { flex: 1 1 18rem; min-width: 0; max-width: 27rem; align-self: flex-start; }
.live .control { margin-bottom: .8rem; }
.live .control > * { display: block; width: 100%; }
.live .control select { padding: .4rem; border: 1px solid #888; appearance: auto; }
"""


# These are native inputs, because Vuetify's have no accessible name.
@solara.component_vue("dropdown.vue")  # type: ignore[untyped-decorator]
def Dropdown(
    label: str, options: list[str], selected: str, on_selected: Callable[[str], None]
) -> None:
    """A labelled choice among `options`."""


@solara.component_vue("slider.vue")  # type: ignore[untyped-decorator]
def Slider(label: str, texts: list[str], index: int, on_index: Callable[[int], None]) -> None:
    """A labelled slider over the values that are shown as `texts`."""


@solara.component  # type: ignore[untyped-decorator]
def Page() -> None:
    """The whole page. It has its own worker, which another page's hanging player can't block."""
    job, manifest, first_match, workers = server.page_contexts[-1]
    playback = solara.use_memo(
        lambda: Playback(workers.enter_context(closing(MatchWorker(job))), first_match), []
    )
    state, set_state = solara.use_state(playback.state)
    restart_notes = solara.use_memo(
        lambda: [*scoreboard.describe_edited_files(job)], [state.steps > 0, state.match]
    )

    def poll_playback(is_closed: threading.Event) -> None:
        with closing(playback.worker):
            while not is_closed.wait(POLL_INTERVAL_SECONDS):
                set_state(playback.poll_state())

    solara.use_thread(poll_playback, [], intrusive_cancel=False)
    record = manifest.variants[state.match.variant]
    solara.Title(f"{manifest.name} · Outpredict")
    solara.Style(_CSS)
    with solara.Div(classes=["live"]):
        with solara.Div(classes=["header"]):
            setup = scoreboard.describe_match(
                manifest, state.scored_match or state.match, state.scores
            )
            title = manifest.name + (f": {record.name}" if len(manifest.variants) > 1 else "")
            _show_blocks([setup, *restart_notes], title)
        with solara.Div(classes=["scores"]):
            Controls(playback, state)
            if state.scored_match:
                Scoreboard(state.scored_match, state.scores, MetricStyle.from_game(record.game))
        with solara.Div(classes=["settings"]):
            Settings(playback, state.match, state.parameters)


@solara.component  # type: ignore[untyped-decorator]
def Controls(playback: Playback, state: PlaybackState) -> None:
    """The buttons of `playback`, and what `state` is waiting for."""
    with solara.Div(classes=["buttons"]):
        label = "❚❚ Pause" if state.is_playing else "▶ Play"
        solara.Button(label, playback.toggle_playing, color="primary", disabled=state.is_stopped)
        solara.Button("Step", playback.step_forward, disabled=state.is_playing or state.is_stopped)
        solara.Button("Reset", playback.reset_match)
    solara.ProgressLinear(state.scored_match != state.match or bool(state.awaited_player))
    if state.awaited_player:
        _show_blocks([Paragraph(f"Waiting for {quote_name(state.awaited_player)}.", "alarm")])
    elif not state.scored_match:
        _show_blocks([Paragraph("The players are being fitted.", "strong")])


@solara.component  # type: ignore[untyped-decorator]
def Scoreboard(match: MatchSpec, scores: MatchScores, style: MetricStyle) -> None:
    """The headline, charts and table of the `scores` of `match`. Redrawn only when they change."""
    headline, *details = scoreboard.build_score_blocks(match, scores, style)
    _show_blocks([headline])
    with solara.Div(classes=["charts"]):
        for chart in scoreboard.build_score_charts(match, scores, style):
            solara.Image(encode_figure(draw_chart(chart, narrow=True), "svg"), format="svg+xml")
    _show_blocks(details)


@solara.component  # type: ignore[untyped-decorator]
def Settings(playback: Playback, match: MatchSpec, parameters: Sequence[Parameter]) -> None:
    """The inputs for the variant, the players, the repetition and the `parameters` of `match`."""
    job = playback.worker.job
    variant, names = job.variants[match.variant], [variant.name for variant in job.variants]

    def select_variant(name: str) -> None:
        playback.select_match(server.create_match(job, names.index(name)))

    def select_player(seats: Sequence[int], name: str) -> None:
        if name in player_names:
            playback.set_player(seats, name)

    if len(names) > 1:
        Dropdown(label="variant", options=names, selected=variant.name, on_selected=select_variant)
    player_names, all_seats = [player.name for player in variant.players], range(len(match.players))
    selectors = {
        "alone": {"player": all_seats},
        "pair": {"player": all_seats[:1], "rival": all_seats[1:]},
        "profile": {f"seat {seat}": all_seats[seat : seat + 1] for seat in all_seats},
    }
    for label, seats in selectors.get(variant.format.cells, {}).items():
        # A changed player is an option of its own, so that choosing the original resets it.
        value = scoreboard.format_seat_name(match, seats[0])
        value += " (changed)" if match.get_seat_changes(seats[0]) else ""
        allowed = [p.name for p in variant.players if seats[0] in (p.seats or all_seats)]
        options, on_selected = list(dict.fromkeys([*allowed, value])), partial(select_player, seats)
        Dropdown(label=label, options=options, selected=value, on_selected=on_selected)
    solara.InputInt(
        "repetition", match.repetition, lambda n: playback.set_repetition(max(n or 0, 0))
    )
    for parameter in parameters:
        ParameterSlider(playback, match, parameter).key(f"{parameter.seat} {parameter.key}")
    if len(parameters) == MAX_PARAMETERS:
        solara.Text(f"At most {MAX_PARAMETERS} parameters have a slider.")


@solara.component  # type: ignore[untyped-decorator]
def ParameterSlider(playback: Playback, match: MatchSpec, parameter: Parameter) -> None:
    """A labelled slider that changes `parameter` in `match` through `playback`."""
    seat, key, default, values = parameter
    # The slider keeps its own index: one that followed `match` would lag behind a drag.
    index, set_index = solara.use_state(
        values.index(match.get_seat_changes(seat).get(key, default))
    )

    def move_slider(new_index: int) -> None:
        set_index(new_index)
        playback.set_parameter(
            seat, key, None if values[new_index] == default else values[new_index]
        )

    label = f"{scoreboard.format_seat_names(match)[seat]}: {key.rpartition('.')[2]}"
    Slider(label=label, texts=list(map(format_value, values)), index=index, on_index=move_slider)


def _show_blocks(blocks: Sequence[Block], title: str = "") -> None:
    """Show `blocks` under `title`. The report's template escapes all their text."""
    solara.HTML(unsafe_innerHTML=render_html(add_definitions([Section(title, blocks)])))
