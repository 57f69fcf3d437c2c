"""Define each technical term where a summary first uses it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from outpredict.reporting.blocks import Block, Bullets, Figure, Paragraph, Section, Table

_DEFINITIONS = {
    r"payoffs?": "Payoff is a player's mean earnings per prediction, won or lost.",
    r"shares?": "Share is market share: the fraction of all predictions on which a player wins.",
    r"runner-up|its lead over": (
        "The interval of a difference is adjusted for the number of pairs of players (Bonferroni)."
    ),
    r"solo": "Solo means without a rival.",
    r"best repl(y|ies)": "The best reply to a rival is the player that earns most against it.",
    r"dominant": "A player is dominant if it is the best reply to every rival.",
    r"dominates": "A player dominates another if it earns more against every rival.",
    r"equilibri(um|a)": "In an equilibrium, no firm would gain by picking another player.",
    r"regret": "Regret is the most that a firm could gain by picking another player.",
    r"survives iteration": "Iteration repeatedly removes the dominated players.",
    r"survives resampling": "Resampling is a bootstrap of the payoffs.",
    r"replicator": "Replicator is a player's share of a population under replicator dynamics.",
    r"α-rank": "α-rank is the fraction of the time that evolution spends on a player.",
    r"loss ratio": "The loss ratio is what a player pays out over what it takes in, where it wins.",
    r"expected profit": "Expected profit is what a player's own predictions promised where it won.",
    r"HHI": "HHI is the sum of the squared market shares: 1 for a monopoly.",
    r"segments?": "A segment is a named subset of the data.",
    r"relative skill": (
        "Relative skill compares a forecaster's loss with the others' on the same units: lower is "
        "better, and 1 is average."
    ),
    r"wins over chance": "Wins over chance is 1 for a forecaster that wins as often as at random.",
}


def add_definitions(sections: Iterable[Section]) -> Iterator[Section]:
    """Yield `sections`, with the definitions of new terms after the block that first uses them."""
    undefined = dict(_DEFINITIONS)
    for section in sections:
        # A reader may skip a collapsed section, so its definitions don't count for later ones.
        remaining = dict(undefined) if section.is_collapsed else undefined
        blocks: list[Block] = []
        for block in section.blocks:
            text = " ".join(_list_texts(block))
            terms = [term for term in remaining if re.search(rf"\b({term})\b", text, re.IGNORECASE)]
            definitions = Paragraph(" ".join(map(remaining.pop, terms)), "quiet")
            blocks += [block, definitions] if terms else [block]
        yield replace(section, blocks=blocks)


def _list_texts(block: Block) -> Iterable[str]:
    """Return the texts of `block` that may use a term. The setup and quotations are skipped."""
    match block:
        case Paragraph(text, "" | "strong"):
            return [text]
        case Bullets(sentences):
            return sentences
        case Table(title, headers, _, _, note):
            return [title, *headers, note]
        case Figure(title, caption):
            return [title, caption]
    return []
