"""Evaluating a scenario's claims against its log."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from outpredict.analysis.estimates import Estimate, Interval
from outpredict.analysis.normal_form import parse_profile, rank_deviations
from outpredict.analysis.rows import LOWER_IS_BETTER, Row
from outpredict.analysis.significance import TIE_TOLERANCE, count_pairs
from outpredict.analysis.summary import Summary
from outpredict.analysis.summary_cache import SummaryCache
from outpredict.core.errors import InputError
from outpredict.scenario.claims import Claim, MetricSelector, is_variant_selected
from outpredict.store.directory import CorruptRunError

HOLDS, FAILS, UNDECIDED, NOT_RUN = "holds", "fails", "undecided", "not run"
CLAIM_COLUMNS = [
    *("claim", "variant", "verdict", "measure"),
    *("value", "low", "high", "published", "note"),
]

type VariantSelector = str | dict[str, Any] | None


def evaluate_claims(summaries: SummaryCache, claims: Sequence[Claim]) -> list[Row]:
    """Return a row of `CLAIM_COLUMNS` for each of `claims`, its variants and its rivals.

    `claim` is the `Claim` with a single rival, and `value` is the estimate of `measure`.
    `baseline_variant` names the other variant of a claim that compares two.
    """
    cases = [case for claim in claims for case in _expand_claim(summaries, claim)]
    # Evaluating variant by variant reads a large log only once.
    order = sorted(range(len(cases)), key=lambda i: cases[i][1] or 0)
    rows = {i: _evaluate_claim(summaries, *cases[i]) for i in order}
    defaults = dict.fromkeys([*CLAIM_COLUMNS, "baseline_variant"]) | {"note": ""}
    return [defaults | rows[i] for i in range(len(cases))]


def _expand_claim(summaries: SummaryCache, claim: Claim) -> Iterator[tuple[Claim, int | None]]:
    """Yield `claim` for each of its rivals, with each selected variant's index, or else None."""
    variants: list[int | None] = [*_select_variants(summaries, claim.variant)]
    rivals: list[Any] = claim.against if isinstance(claim.against, list) else [claim.against]
    for index in variants or [None]:
        for rival in rivals or [None]:
            needs_suffix = claim.label and len(rivals) > 1
            label = f"{claim.label}, against {rival}" if needs_suffix else claim.label
            yield claim.model_copy(update={"against": rival, "label": label}), index


def _select_variants(summaries: SummaryCache, selector: VariantSelector) -> list[int]:
    """Return the indices of the variants that match `selector`."""
    variants = enumerate(summaries.directory.manifest.variants)
    return [
        i for i, variant in variants if is_variant_selected(selector, variant.name, variant.varied)
    ]


def _evaluate_claim(summaries: SummaryCache, claim: Claim, index: int | None) -> Row:
    """Return the row of `claim` on the variant with this `index`."""
    row: Row = {"claim": claim, "published": claim.published, "verdict": NOT_RUN}
    if index is None:
        return row | {"variant": "", "note": "no such variant was played."}
    row["variant"] = summaries.names[index]
    try:
        summary = summaries.get_summary(index, claim.segment)
        if claim.best_player:
            row |= _evaluate_best_player(summary, claim, claim.best_player)
        elif claim.equilibrium:
            row |= _evaluate_equilibrium(summary, claim.equilibrium, claim.within)
        elif claim.between:
            row |= _evaluate_range(summary, claim, *claim.between)
        else:
            row |= _evaluate_difference(summaries, summary, claim)
    except CorruptRunError:
        raise
    except InputError as error:
        return row | {"note": str(error)}
    if np.isnan(row["low"]):
        is_single = summary.repetitions == 1
        row["note"] = "one repetition gives no interval." if is_single else "there is no interval."
    return row


def _evaluate_best_player(summary: Summary, claim: Claim, name: str) -> Row:
    """Test the smallest lead of the player `name` over all others, against −`claim.within`."""
    player = summary.get_player_index(name)
    is_other = np.arange(len(summary.players)) != player
    if claim.best_alone:
        estimates = summary.estimate_solo(claim.metric)
    else:
        estimates = summary.estimate_matrix(claim.metric, claim.seat or 0)
        if summary.published[player]:
            raise InputError(f"{name} is published, so no firm could choose it.")
        if claim.best_reply:
            estimates = estimates[:, summary.get_player_index(str(claim.against))]
        elif summary.firms > 2:
            raise InputError(
                f"a duel of {summary.firms} firms plays only identical rivals, so it can't show "
                "dominance. `format: normal-form` plays every profile."
            )
        is_other &= ~summary.published
    if not is_other.any():
        raise InputError(f"there is no other player to compare {name} with.")
    lead = _compute_advantage(estimates[player], estimates[is_other], claim.metric)
    return _evaluate_smallest_lead([lead], claim.within)


def _evaluate_equilibrium(summary: Summary, names: Sequence[str], within: float) -> Row:
    """Test that no seat gains more than `within` by deviating from the profile `names`."""
    profile, leads = parse_profile(summary, names), []
    for seat, name in enumerate(names):
        ranking, payoff = rank_deviations(summary, profile, seat)
        is_other = np.arange(len(summary.players)) != summary.get_player_index(name)
        leads.append(payoff - ranking.estimates[ranking.is_ranked & is_other])
    if not any(lead.mean.size for lead in leads):
        raise InputError("no seat has another player to deviate to.")
    return _evaluate_smallest_lead(leads, within)


def _evaluate_smallest_lead(leads: Sequence[Estimate], within: float) -> Row:
    """Test that every entry of `leads` is at least −`within`.

    That holds only if every comparison does, so `low` needs no correction. It fails if any one
    does, so `high` has a Bonferroni correction.
    """
    count, threshold = sum(lead.mean.size for lead in leads), -within - TIE_TOLERANCE
    columns = [
        [lead.mean, lead.compute_interval()["low"], lead.compute_interval(count)["high"]]
        for lead in leads
    ]
    _, low, high = interval = Interval(*np.hstack([np.reshape(c, (3, -1)) for c in columns]).min(1))
    return _build_verdict("least lead", interval, low >= threshold, high < threshold)


def _evaluate_difference(summaries: SummaryCache, summary: Summary, claim: Claim) -> Row:
    """Test that the metric of `claim` is better than its baseline by more than `claim.by`.

    The baseline is `claim` with the fields that `claim.beats` sets, such as another player or
    variant. `by` is absolute, or a percentage of the baseline. If the claim names a player, the
    interval is Bonferroni-corrected for all pairs of players.
    """
    other = MetricSelector(player=claim.beats) if isinstance(claim.beats, str) else claim.beats
    assert other is not None
    changes = {name: getattr(other, name) for name in other.model_fields_set}
    resets = {"alone": False} if other.against else {"against": None} if other.alone else {}
    baseline_claim, index = claim.model_copy(update=resets | changes), summary.index
    if other.variant is not None:
        index = _find_closest_variant(summaries, summary, other.variant)
    baseline = _estimate_metric(
        summaries.get_summary(index, baseline_claim.segment), baseline_claim
    )
    lead = _compute_advantage(_estimate_metric(summary, claim), baseline, claim.metric)
    measure, threshold = "lead", claim.by
    if isinstance(threshold, str):
        measure, threshold = "relative lead", float(threshold.rstrip("%")) / 100
        lead = lead.divide_by_magnitude(baseline)
    interval = lead.to_interval(count_pairs(len(summary.players)) if claim.player else 1)
    threshold += TIE_TOLERANCE
    row = _build_verdict(measure, interval, interval.low > threshold, interval.high <= threshold)
    return row | {"baseline_variant": None if index == summary.index else summaries.names[index]}


def _evaluate_range(summary: Summary, claim: Claim, minimum: float, maximum: float) -> Row:
    """Test that the interval of the metric of `claim` lies between `minimum` and `maximum`."""
    minimum -= TIE_TOLERANCE * abs(minimum)
    maximum += TIE_TOLERANCE * abs(maximum)
    _, low, high = interval = _estimate_metric(summary, claim).to_interval()
    is_inside, is_outside = minimum <= low and high <= maximum, high < minimum or low > maximum
    return _build_verdict(claim.metric, interval, is_inside, is_outside)


def _estimate_metric(summary: Summary, claim: Claim) -> Estimate:
    """Return the metric that `claim` selects: of its player, or else the mean over players."""
    if claim.alone:
        estimates = summary.estimate_solo(claim.metric)
    elif claim.against:
        matrix = summary.estimate_matrix(claim.metric, claim.seat or 0)
        estimates = matrix[:, summary.get_player_index(str(claim.against))]
    else:
        estimates = summary.estimate_overall(claim.metric, claim.seat)
    return (
        estimates[summary.get_player_index(claim.player)] if claim.player else estimates.average()
    )


def _find_closest_variant(
    summaries: SummaryCache, summary: Summary, selector: VariantSelector
) -> int:
    """Return the variant matching `selector` that shares the most settings with `summary`'s."""
    variants, settings = summaries.directory.manifest.variants, summary.variant.varied.items()
    if not (indices := _select_variants(summaries, selector)):
        raise InputError(f"the variant to compare with, {selector!r}, was not played.")
    return max(indices, key=lambda i: sum(variants[i].varied.get(k) == v for k, v in settings))


def _compute_advantage(estimate: Estimate, baseline: Estimate, metric: str) -> Estimate:
    """Return by how much `estimate` is better than `baseline`, in the direction of `metric`."""
    return baseline - estimate if metric in LOWER_IS_BETTER else estimate - baseline


def _build_verdict(measure: str, interval: Interval, holds: bool, fails: bool) -> Row:
    """Return a claim's result columns. It is undecided if it neither `holds` nor `fails`."""
    verdict = HOLDS if holds else FAILS if fails else UNDECIDED
    return {"verdict": verdict, "measure": measure, **interval._asdict()}
