"""Instructions for repeating a run. They contain no absolute path, so a report can be shared."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from outpredict.core.errors import InputError
from outpredict.core.text import format_command, format_list, get_file_name
from outpredict.reporting.blocks import Block, Download, Paragraph
from outpredict.scenario.document import list_shipped_scenarios, read_document
from outpredict.scenario.resolve import apply_overrides
from outpredict.store.manifest import Manifest

RERUN_FILE_NAME = "rerun.yaml"


def build_rerun_blocks(manifest: Manifest) -> Iterator[Block]:
    """Yield the command that repeats the run of `manifest`, and its settings as a file."""
    path = manifest.path  # a file or a shipped scenario's name, unless it was given in Python
    is_shipped = path in list_shipped_scenarios()
    file_name = get_file_name(path) if path and not is_shipped else None
    directory = f"the directory {f'that holds {file_name}' if file_name else 'in which Python ran'}"
    if path and _is_reproducible_from_file(manifest, path):
        changes = [f"{key}={format_inline_yaml(value)}" for key, value in manifest.changes.items()]
        arguments = [file_name or path, *(word for change in changes for word in ("--set", change))]
        yield Paragraph(f"In {directory}, run:" if file_name else "Run:")
    else:
        arguments = [RERUN_FILE_NAME]
        location = "" if is_shipped else f" in {directory}, where their relative paths start"
        yield Paragraph(f"Save the settings below as {RERUN_FILE_NAME}{location}, and run:")
    yield Paragraph(format_command(["outpredict", "run", *arguments]), "code")
    if not path:
        text = "The scenario was given in Python. A DataFrame or other object is only described."
        yield Paragraph(text, "quiet")
    yield Download(RERUN_FILE_NAME, format_yaml(manifest.scenario))
    if manifest.plugins:
        text = f"It needs {format_list(list(manifest.plugins))}, whose hashes are in run.json."
        yield Paragraph(text, "quiet")


def format_yaml(settings: Any) -> str:
    """Return `settings` as a YAML document, with its keys in their given order."""
    writer, stream = YAML(typ="safe", pure=True), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.width = 80
    writer.dump(settings, stream)
    return stream.getvalue()


def _is_reproducible_from_file(manifest: Manifest, path: str) -> bool:
    """Return whether the scenario at `path` still gives the settings in `manifest`."""
    file = Path(list_shipped_scenarios().get(path, path))
    try:
        settings = (
            file.is_file() and apply_overrides(read_document(file), manifest.changes).settings
        )
    except InputError:
        return False
    return settings == manifest.scenario


def format_inline_yaml(value: Any) -> str:
    """Return `value` as one line of YAML: a plain word as it is, and anything else as JSON."""
    is_word = isinstance(value, str) and re.fullmatch(r"[a-zA-Z][\w./-]*", value)
    return value if is_word and format_yaml(value).startswith(value) else json.dumps(value)
