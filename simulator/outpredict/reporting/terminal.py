"""Render sections and blocks for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Column
from rich.table import Table as RichTable

from outpredict.analysis.rows import Row
from outpredict.reporting.blocks import Block, Bullets, Detail, Facts, Paragraph, Table
from outpredict.reporting.console import escape_text
from outpredict.reporting.glossary import add_definitions
from outpredict.reporting.presenter import RunPresenter

_HEADER_WIDTH = 8
_LABEL_HEADERS = ("#", "verdict", "equilibrium")
"""A first column with one of these headers doesn't identify a row without the second."""

_TABLE_OPTIONS: dict[str, Any] = {
    "box": box.SIMPLE_HEAD,
    "show_edge": False,
    "pad_edge": False,
    "collapse_padding": True,
}
_STYLES = {
    **dict.fromkeys(("strong", "best"), "bold"),
    **dict.fromkeys(("quiet", "not run"), "dim"),
    **dict.fromkeys(("alarm", "fails"), "bold red"),
    "holds": "green",
    "undecided": "yellow",
}


def render_summary(
    presenter: RunPresenter, overview: Row, detail: Detail
) -> Iterator[RenderableType]:
    """Yield the sections that `presenter` makes of `overview` at this `detail`, block by block."""
    yield escape_text(f"{overview['name']}: {overview['status']}", "bold")
    sections = [
        *presenter.build_opening_sections(overview),
        *presenter.build_result_sections(overview, (), detail),
    ]
    for section in add_definitions(s for s in sections if s.blocks and s.min_detail <= detail):
        first, *others = map(render_block, section.blocks)
        yield Group(escape_text(section.title, "bold underline"), first) if section.title else first
        yield from others


def render_block(block: Block) -> RenderableType:
    """Render `block`, which must be text or a table."""
    match block:
        case Paragraph(text, "quote"):
            return Padding.indent(escape_text(text, "italic"), 4)
        case Paragraph(text, style):
            return escape_text(text, _STYLES.get(style, ""))
        case Bullets(sentences):
            return _build_hanging_list(("•", sentence) for sentence in sentences)
        case Facts(items):
            return _build_hanging_list(items)
        case Table(note=note):
            return (
                Group(_SplitTable(block), escape_text(note, "dim")) if note else _SplitTable(block)
            )
    raise TypeError(
        f"`block` must be text or a table for a terminal, not a {type(block).__name__}."
    )


@dataclass(frozen=True)
class _SplitTable:
    """Renders `table` in parts that repeat its first columns, if it is wider than the console.

    Rich would otherwise break names and numbers in the middle.
    """

    table: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        title, headers, rows = self.table.title, self.table.headers, self.table.rows
        columns = [self._build_column(index, options.max_width) for index in range(len(headers))]
        keys = [0, 1] if headers[0] in _LABEL_HEADERS and len(headers) > 1 else [0]
        parts = [keys]  # the column indices of each part
        for index in range(len(keys), len(headers)):
            width = sum((columns[i].min_width or 0) + 2 for i in (*parts[-1], index)) - 2
            if width > options.max_width and parts[-1] != keys:
                parts.append(keys)
            parts[-1] = [*parts[-1], index]
        yield from [escape_text(title, "bold")] if title else []
        for part in parts:
            grid = RichTable(*(columns[i].copy() for i in part), **_TABLE_OPTIONS)
            for cells in ([row[index] for index in part] for row in rows):
                grid.add_row(
                    *(escape_text(c, _STYLES.get(getattr(c, "style", ""), "")) for c in cells)
                )
            yield grid if part is parts[0] else Group("", grid)

    def _build_column(self, index: int, console_width: int) -> Column:
        """Return the column at `index`. Its minimum width is that of its longest word or number."""
        header, is_text = self.table.headers[index], index < self.table.text_column_count
        texts = [escape_text(row[index]).plain for row in self.table.rows]
        if not is_text:
            header = textwrap.fill(
                header, max([_HEADER_WIDTH, *map(len, texts)]), break_long_words=False
            )
        words = " ".join([header, *texts]).split() if is_text else [*header.split("\n"), *texts]
        width = min(max(map(cell_len, words), default=1), console_width // 2)
        justify: Any = "left" if is_text else "right"
        return Column(
            escape_text(header),
            justify=justify,
            overflow="fold",
            min_width=width,
            no_wrap=not is_text,
        )


def _build_hanging_list(items: Iterable[tuple[str, str]]) -> RichTable:
    """Return a grid of `items`, each a heading and a text that wraps beside it."""
    grid = RichTable.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for item in items:
        grid.add_row(*map(escape_text, item))
    return grid
