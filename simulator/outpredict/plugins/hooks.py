"""The hooks that a plugin may implement. Each returns a dict from a name to a class or function."""

from collections.abc import Mapping
from typing import Protocol

import pluggy

lazy from outpredict.core.format import Format
lazy from outpredict.core.rule_types import Choice, LossFunction, Prize
lazy from outpredict.core.source import Source
lazy from outpredict.core.strategy import Strategy

hookimpl = pluggy.HookimplMarker("outpredict")
hookspec = pluggy.HookspecMarker("outpredict")


class Hooks(Protocol):
    """The hook specifications. A plugin marks each one that it implements with `hookimpl`."""

    @hookspec
    def outpredict_strategies(self) -> Mapping[str, type[Strategy]]:
        """Strategies, for `players:`."""

    @hookspec
    def outpredict_sources(self) -> Mapping[str, type[Source]]:
        """Sources, for `data.source`."""

    @hookspec
    def outpredict_losses(self) -> Mapping[str, LossFunction]:
        """Elementwise functions of (prediction, truth), or `Loss` objects, for `game.loss`."""

    @hookspec
    def outpredict_prizes(self) -> Mapping[str, Prize]:
        """Elementwise functions of the scaled loss, for `game.prize`."""

    @hookspec
    def outpredict_choices(self) -> Mapping[str, type[Choice]]:
        """Choice rules, for `game.choice`."""

    @hookspec
    def outpredict_formats(self) -> Mapping[str, type[Format]]:
        """Formats, for `game.format`."""
