"""Render sections as HTML that needs no other file or network request."""

import base64
import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from outpredict.analysis.rows import Row
from outpredict.reporting.blocks import Section, Table
from outpredict.reporting.console import escape_text

MAX_STATIC_ROWS = 12
"""A longer table can be sorted and filtered."""

_BREAKPOINTS = (680, 860, 1030)
"""Window widths in pixels. A table becomes a list of cards below the first at which it fits."""

_CHARACTER_PIXELS, _PHONE_PIXELS, _PAGE_MARGIN_PIXELS = 8.2, 360, 32
_MAX_WORD_LENGTH, _MIN_TEXT_WIDTH = 24, 12
_WORD_BOUNDARY = r"(?<=[(_/])|(?<=[=.-])(?=[^\W\d])|(?<=[a-z])(?=[A-Z])|$"
_WORD_PART = re.compile(rf".{{1,{_MAX_WORD_LENGTH}}}?(?:{_WORD_BOUNDARY})|.{{{_MAX_WORD_LENGTH}}}")


def render_html(
    sections: Iterable[Section], overview: Row | None = None, is_page: bool = False
) -> str:
    """Render `sections`, under the name and status of `overview` if given.

    With `is_page` the result is a whole document with navigation, and otherwise a fragment.
    """
    shown = [section for section in sections if section.blocks]
    tables = (block for section in shown for block in section.blocks if isinstance(block, Table))
    has_script = is_page and any(len(table.rows) > MAX_STATIC_ROWS for table in tables)
    script = (files(__package__) / "templates/tables.js").read_text("utf-8") if has_script else ""
    return _load_template().render(
        run=overview, sections=shown, is_page=is_page, script=Markup(script)
    )


@cache
def _load_template() -> jinja2.Template:
    """Return the report's template, which escapes HTML and control characters in every value."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("outpredict.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else escape_text(value).plain,
    )
    environment.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "sha256": lambda text: hashlib.sha256(text.encode()).digest(),
        "type_name": lambda block: type(block).__name__,
        "slug": lambda title: re.sub(r"\W+", "-", title.lower()),
        "table_classes": _choose_table_classes,
        "breakable": lambda cell: Markup("<wbr>").join(_split_long_words(escape_text(cell).plain)),
    }
    return environment.get_template("report.html", globals={"breakpoints": _BREAKPOINTS})


def _split_long_words(text: str) -> list[str]:
    """Split `text` where a line may break within a long word: between its parts, not its digits."""
    parts = [""]
    for word in re.split(r"( )", text):
        first, *others = _WORD_PART.findall(word) if len(word) > _MAX_WORD_LENGTH else [word]
        parts[-1:] = [parts[-1] + first, *others]
    return parts


def _choose_table_classes(table: Table) -> str:
    """Return the CSS classes of `table`, from its length and its estimated minimum width."""
    width = 0
    for index, (header, *cells) in enumerate(zip(table.headers, *table.rows, strict=True)):
        texts = list(map(str, cells))
        if index < table.text_column_count:
            words = (w for text in texts for part in _split_long_words(text) for w in part.split())
            texts = [*words, *(text[:_MIN_TEXT_WIDTH] for text in texts)]
        width += 2 + max(map(len, [*header.split(), *texts]), default=0)
    pixels = width * _CHARACTER_PIXELS + _PAGE_MARGIN_PIXELS
    breakpoint = next((limit for limit in _BREAKPOINTS if pixels <= limit), _BREAKPOINTS[-1])
    classes = {
        f"cards-{breakpoint}": pixels > _PHONE_PIXELS,
        "oversized": pixels > _BREAKPOINTS[-1],
        "long": len(table.rows) > MAX_STATIC_ROWS,
    }
    return " ".join(name for name, applies in classes.items() if applies)
