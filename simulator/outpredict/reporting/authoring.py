"""The terminal output of the commands `list`, `new` and `check`."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from rich.console import Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from outpredict.core.strategy import Strategy
from outpredict.core.text import format_command, format_count, format_list
from outpredict.plugins.registry import Entry, Registry
from outpredict.reporting.console import escape_text
from outpredict.scenario.grids import format_value
lazy from outpredict.authoring.scaffolding import Scaffold
lazy from outpredict.execution.job import Job
lazy from outpredict.scenario.resolve import ResolvedScenario


def render_catalog(catalog: Mapping[str, Sequence[Entry]]) -> Group:
    """Return a summary of each entry in `catalog`, grouped by kind and by origin."""
    parts: list[Any] = []
    for heading, entries in catalog.items():
        for origin in dict.fromkeys(entry.origin for entry in entries):
            rows = [
                (escape_text(entry.name, "cyan"), _render_summary(entry))
                for entry in entries
                if entry.origin == origin
            ]
            title = escape_text(heading.capitalize(), "bold") + escape_text(f" from {origin}")
            parts += [title, _render_grid(rows)]
    return Group(*parts, escape_text("`outpredict list NAME` explains each setting."))


def render_entry(entry: Entry) -> Group:
    """Return the full description of `entry`, with each setting and its default."""
    needs = ", ".join(getattr(entry.value, "needs", ()))
    rows = [
        (escape_text(f"{name}: {_format_default(field)}", "cyan"), _describe_field(field))
        for name, field in getattr(entry.value, "model_fields", {}).items()
    ]
    return Group(
        escape_text(entry.name, "bold") + escape_text(f": a {entry.kind} from {entry.origin}"),
        escape_text(_format_description(entry) + (f"\nNeeds: {needs}." if needs else "") + "\n"),
        _render_grid(rows),
    )


def render_scaffold(scaffold: Scaffold) -> Text:
    """Return the notes of a `scaffold` that has been written, and the commands to run next."""
    commands = [f"  {format_command(command)}" for command in scaffold.next_commands]
    return escape_text("\n".join([*scaffold.notes, f"Wrote {scaffold.path}. Next:", *commands]))


def render_check_results(name: str, failures: Mapping[str, str | None]) -> Group:
    """Return the results of the strategy `name`, showing each distinct failure only once.

    `failures` maps the name of each check to its failure message, or to None if it passed.
    """
    rows, first_check = [], dict[str | None, str]()
    for check, failure in failures.items():
        first = first_check.setdefault(failure, check)
        reason = f": {failure}" if first == check else f": as for {first}"
        status = escape_text("FAILED", "red") if failure else escape_text("ok", "green")
        rows.append((status, escape_text(check + reason if failure else check)))
    counts = f" passes {list(failures.values()).count(None)} of {len(failures)}"
    return Group(escape_text(name, "bold") + escape_text(counts), _render_grid(rows))


def render_valid_scenario(resolved: ResolvedScenario, job: Job) -> Text:
    """Return the notes on the data of `job`, its players, and the size of a run of it."""
    notes = dict.fromkeys(note for variant_notes in job.notes for note in variant_notes)
    players = list(dict.fromkeys(p.name for variant in job.variants for p in variant.players))
    counts = [
        format_count(len(players), "player"),
        format_count(len(job.variants), "variant"),
        format_count(sum(variant.repetitions for variant in job.variants), "repetition"),
        format_count(len(resolved.scenario.expect), "claim"),
    ]
    status = f"{resolved.scenario.name} is ready to run: {', '.join(counts)}."
    return escape_text("\n".join([*notes, f"players: {format_list(players, 20)}", status]))


def _render_grid(rows: Sequence[tuple[Text, Text]]) -> Padding:
    table = Table.grid(padding=(0, 2))
    table.add_column(overflow="fold", max_width=32)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    return Padding(table, (0, 0, 1, 2), expand=False)


def _render_summary(entry: Entry) -> Text:
    """Return the first paragraph of the description of `entry`, and its default settings."""
    fields = getattr(entry.value, "model_fields", {}).items()
    defaults = ", ".join(f"{name}={_format_default(field)}" for name, field in fields)
    summary = _format_description(entry).partition("\n")[0]
    return escape_text("\n").join(
        filter(None, [escape_text(summary), escape_text(defaults, "dim")])
    )


def _format_description(entry: Entry) -> str:
    """Return the description of `entry` with each paragraph on one line."""
    text = entry.value if entry.kind == "scenario" else entry.value.__doc__ or ""
    return re.sub(r"(?<!\n)\n(?=\S)", " ", inspect.cleandoc(text))


def _format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "(required)"
    default = field.get_default(call_default_factory=True, validated_data={})
    if isinstance(default, Strategy):  # its own defaults are listed under its name
        name = Registry([]).get_name(type(default))
        parameters = default.model_dump(exclude_defaults=True)
        default = {"strategy": name, "params": parameters} if parameters else name
    return format_value(default)


def _describe_field(field: FieldInfo) -> Text:
    """Return the description of `field`, its allowed values and its alias."""
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    parts = [
        field.description,
        choices and f"({' | '.join(map(format_value, choices))})",
        field.alias and f"Also written `{field.alias}`.",
    ]
    return escape_text(" ".join(part for part in parts if isinstance(part, str)))
