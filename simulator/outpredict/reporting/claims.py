"""Word a scenario's claims and their verdicts: as a summary, a table or Markdown."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from outpredict.analysis.rows import Row
from outpredict.core.text import format_count, format_names, quote_name
from outpredict.reporting.blocks import Block, Bullets, Cell, Paragraph, Table
from outpredict.reporting.console import escape_text
from outpredict.reporting.formatting import format_interval, to_float
from outpredict.reporting.metrics import MetricStyle
from outpredict.scenario.claims import Claim, MetricSelector
from outpredict.scenario.grids import format_assignments

MAX_CLAIMS, MAX_SUMMARIZED_CLAIMS = 200, 8

_VERDICTS_BY_SEVERITY = ["fails", "undecided", "not run", "holds"]
_STYLE = MetricStyle()
"""A claim is judged on the mean loss itself, which is therefore not shown as RMSE."""


def describe_claim(claim: Claim) -> str:
    """Return `claim` as a sentence without a full stop."""
    metric, conditions = _STYLE.get_label(claim.metric), _describe_conditions(claim)
    by_metric = f" in {metric}" if claim.metric != "payoff" else ""
    tolerance = f", to within {claim.within:g}" if claim.within else ""
    if profile := claim.equilibrium:
        return f"{format_names(profile, len(profile))} are an equilibrium{conditions}{tolerance}"
    if claim.best_player:
        role = (
            "best solo" if claim.best_alone else "dominant" if claim.dominant else "the best reply"
        )
        return f"{quote_name(claim.best_player)} is {role}{by_metric}{conditions}{tolerance}"
    player = quote_name(claim.player) if claim.player else "the average player"
    if claim.between:
        low, high = claim.between
        return f"the {metric} of {player}{conditions} is between {low:g} and {high:g}"
    min_lead = f"{claim.by:g}" if isinstance(claim.by, int | float) else claim.by
    by = f" by {min_lead}" if claim.by else ""
    if not isinstance(other := claim.beats, MetricSelector):
        return f"{player} beats {quote_name(str(other))}{by_metric}{conditions}{by}"
    variant = (
        format_assignments(other.variant) if isinstance(other.variant, dict) else other.variant
    )
    return (
        f"{player}{conditions} beats {quote_name(other.player) if other.player else 'itself'}"
        f"{_describe_conditions(other)}{f' with {variant}' if variant else ''}{by_metric}{by}"
    )


def describe_claim_rows(rows: Sequence[Row]) -> list[Row]:
    """Return the evaluated `rows` with text in place of each `Claim`, and with its `metric`."""
    return [
        row | {"claim": claim.label or describe_claim(claim), "metric": claim.metric}
        for row, claim in zip(rows, map(itemgetter("claim"), rows), strict=True)
    ]


def summarize_verdicts(claims: Sequence[Row]) -> str:
    """Return how many of `claims` have each verdict."""
    counts = Counter(claim["verdict"] for claim in claims)
    if counts["holds"] == len(claims) > 1:
        return f"All {len(claims):,} claims hold." if len(claims) > 2 else "Both claims hold."
    verbs = {
        "holds": "holds" if counts["holds"] == 1 else "hold",
        "fails": "fails" if counts["fails"] == 1 else "fail",
        "undecided": "undecided at this many repetitions",
        "not run": "not run",
    }
    parts = [f"{counts[verdict]:,} {verb}" for verdict, verb in verbs.items() if counts[verdict]]
    return f"{format_count(len(claims), 'claim')}: {', '.join(parts)}."


def summarize_claims(claims: Sequence[Row]) -> Iterator[Block]:
    """Yield a bullet for each distinct statement and verdict in `claims`, with its evidence."""
    if not claims:
        return
    groups = defaultdict(list)
    for claim in sorted(claims, key=lambda claim: (claim["verdict"] != "fails", claim["verdict"])):
        groups[claim["verdict"], claim["claim"]].append(claim)
    sentences = []
    for (verdict, statement), cases in list(groups.items())[:MAX_SUMMARIZED_CLAIMS]:
        tags = [_format_variants(case) for case in cases]
        common = [part for part in tags[0].split(", ") if all(part in t.split(", ") for t in tags)]
        scope = ", ".join([*common, f"{len(cases)} cases"] if len(cases) > 1 else common)
        weakest = min(cases, key=lambda case: case["value"] or 0)
        evidence = ("at the lowest, " if len(cases) > 1 else "") + _format_measurement(weakest)
        sentences.append(f"{verdict.capitalize()}: {statement} [{scope}]; {evidence.rstrip('.')}.")
    yield Bullets(
        sentences + (["The section Claims has the others."] if len(groups) > len(sentences) else [])
    )


def build_claim_blocks(claims: Sequence[Row]) -> Iterator[Block]:
    """Yield the table of one run's `claims`, if it has any."""
    if not claims:
        return
    yield Paragraph(f"The scenario's author expected certain results. {summarize_verdicts(claims)}")
    note = ""
    if len(claims) > MAX_CLAIMS:
        claims = sorted(claims, key=lambda claim: _VERDICTS_BY_SEVERITY.index(claim["verdict"]))
        note = f"These are the first {MAX_CLAIMS}, failures first; an export has them all."
    yield _build_claim_table(claims[:MAX_CLAIMS], "", note)


def build_reproduction_blocks(claims: Sequence[Row]) -> Iterator[Block]:
    """Yield one table of the `claims` of several scenarios, and why any scenario was not run."""
    rows = [
        _shorten_note(claim) | {"claim": f"{claim['scenario']}: {claim['claim']}"}
        for claim in claims
    ]
    yield _build_claim_table(rows, "Claims, and what was published")
    for scenario, note in {c["scenario"]: c["note"] for c in claims if not c["folder"]}.items():
        yield Paragraph(f"{scenario} was not run: {note}")
    yield Paragraph(summarize_verdicts(claims), "strong")


def format_claims_markdown(claims: Sequence[Row]) -> str:
    """Return Markdown with a section for each scenario in `claims`, and no local paths."""
    lines = [summarize_verdicts(claims)]
    for (scenario, paper), group in groupby(claims, itemgetter("scenario", "paper")):
        lines += ["", f"## {_escape_markdown(scenario)}", ""]
        lines += [_escape_markdown(paper), ""] if paper else []
        lines += ["| claim | published | measured | verdict |", "|---|---|---|---|"]
        for claim in map(_shorten_note, group):
            published = "" if claim["published"] is None else claim["published"]
            cells = (_format_claim(claim), published, _format_measurement(claim), claim["verdict"])
            lines.append(f"| {' | '.join(map(_escape_markdown, cells))} |")
    return "\n".join([*lines, ""])


def _describe_conditions(selector: MetricSelector) -> str:
    """Return the rival, seat and segment that `selector` selects, after a space."""
    parts = [
        selector.alone and "solo",
        selector.against and f"against {quote_name(selector.against)}",
        selector.seat is not None and f"in seat {selector.seat}",
        selector.segment and f"on {selector.segment}",
    ]
    return "".join(f" {part}" for part in parts if part)


def _build_claim_table(claims: Sequence[Row], title: str, note: str = "") -> Table:
    """Return a table with a row for each of `claims`, under `title` and above `note`."""
    has_published = any(claim["published"] is not None for claim in claims)
    headers = ["verdict", "claim", *(["published"] if has_published else []), "measured"]
    rows = [
        [
            Cell(claim["verdict"], style=claim["verdict"]),
            _format_claim(claim),
            *(["" if claim["published"] is None else claim["published"]] if has_published else []),
            _format_measurement(claim),
        ]
        for claim in claims
    ]
    return Table(title, headers, rows, len(headers), note)


def _format_measurement(claim: Row) -> str:
    """Return the value on which `claim` was judged, with its interval and any note."""
    if (measure := claim["measure"]) is None:
        return str(claim["note"])
    scale, unit = (100, "%") if measure == "relative lead" else (1, "")
    label = _STYLE.get_label(measure).replace("least", "minimum")
    if "lead" in measure and claim.get("metric", "payoff") != "payoff":
        label += f" in {_STYLE.get_label(claim['metric'])}"
    value, low, high = (scale * to_float(claim[key]) for key in ("value", "low", "high"))
    interval = format_interval(value, low, high, unit)
    return "; ".join(filter(None, [f"{label} {interval}", claim["note"]]))


def _format_variants(claim: Row) -> str:
    """Return the variant of `claim`; or both that it compares, as in `control vs winner, n=2`."""
    parts = claim["variant"].split(", ")
    baseline_parts = (claim.get("baseline_variant") or claim["variant"]).split(", ")
    if len(parts) != len(baseline_parts):
        return f"{claim['variant']} vs {claim['baseline_variant']}"
    return ", ".join(
        " vs ".join(dict.fromkeys(pair)) for pair in zip(parts, baseline_parts, strict=True)
    )


def _format_claim(claim: Row) -> str:
    """Return the statement of `claim`, followed by its variants if they have names."""
    has_name = claim["variant"] not in ("", "default")
    return f"{claim['claim']} [{_format_variants(claim)}]" if has_name else str(claim["claim"])


def _shorten_note(claim: Row) -> Row:
    """Return `claim`, replacing the note of a scenario that was not run, which has local paths."""
    return claim if claim["folder"] else claim | {"note": "its data is missing"}


def _escape_markdown(text: object) -> str:
    """Return `text` on one line, with Markdown's special characters escaped."""
    line = " ".join(escape_text(text).plain.split())
    return re.sub(r"[\\`*_<>|$&~]|\](?=[(\[])", r"\\\g<0>", line)
