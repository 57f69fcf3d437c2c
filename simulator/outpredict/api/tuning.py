"""`outpredict.tune`: selecting the player to deploy against given rivals."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from outpredict.reporting.console import Progress
from outpredict.reporting.overview import to_json_records
from outpredict.reporting.tuning import describe_stage, describe_tuning
from outpredict.scenario.document import ScenarioLike
from outpredict.scenario.lookup import select_variant
from outpredict.scenario.resolve import resolve
from outpredict.tuning.candidates import CandidateSet
from outpredict.tuning.evaluation import CandidateEvaluator
from outpredict.tuning.model import Model
from outpredict.tuning.refitting import fit_on_all_rows
from outpredict.tuning.search import Tuner, TuningResult, validate_settings

_JSON_FIELDS = (
    "choice",
    "best_alone",
    "baseline",
    "rivals",
    "gain",
    "interval",
    "confirmed",
    "held_out",
    "replies",
    "cycle",
    "gain_if_countered",
    "interval_if_countered",
    "payoff_interval",
)


class Tuning(TuningResult):
    """The result of `tune`. `str(tuning)` states it in a few sentences. See docs/guide/tuning.md.

    Attributes:
        choice: the candidate with the highest payoff against the rivals in the search.
        best_alone: the candidate with the highest solo payoff in the search.
        baseline: the player from which the gain is measured.
        rivals: the players that the candidates played against.
        search: each candidate's metrics in the search. Selection biases the best ones upwards.
        confirmation: the metrics on held-out data of those three players and of the best
            candidate other than the added replies, with the choice's gain over each.
        payoff_interval: the 95% confidence interval of the choice's payoff on held-out data.
        confirmed: whether the gain over the baseline is statistically significant at 5%.
        held_out: the number of held-out rows; None for a generator, which drew new ones.
        replies: with `iterate`, the sequence of best responses until a candidate repeats.
        game: the settings under `game:`, as a run records them.
        gain_if_countered: the gain that remains once the rivals reply to the choice; None if no
            gain is confirmed, or replies are off.
        interval_if_countered: the 95% confidence interval of `gain_if_countered`, or None.
    """

    def __repr__(self) -> str:
        return f"<Tuning: {self}>"

    def __str__(self) -> str:
        return describe_tuning(self)

    def fit(self, against: str | None = None) -> Model:
        """Return the choice, fitted on all the rows. A reply is fitted against the rivals.

        Args:
            against: in a duel with several rivals, the one to fit a reply against. By default it
                is fitted for a rival drawn at random, without knowing which.
        """
        return fit_on_all_rows(self._player, self._variant, self._data, against)

    def as_dict(self) -> dict[str, Any]:
        """Return the result as plain data, as `outpredict tune --json` prints it."""
        return {name: getattr(self, name) for name in _JSON_FIELDS} | {
            "verdict": str(self),
            "search": to_json_records(self.search.reset_index()),
            "confirmation": to_json_records(self.confirmation.reset_index()),
        }


def tune(
    scenario: ScenarioLike,
    against: Any = None,
    candidates: Any = None,
    *,
    baseline: Any = None,
    holdout: float = 0.3,
    iterate: bool = False,
    replies: bool = True,
    variant: str | None = None,
    set: Mapping[str, Any] | None = None,
    plugins: Collection[object] = (),
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> Tuning:
    """Find the candidate that earns most against some rivals, and test its gain on held-out data.

    `against`, `candidates` and `baseline` take names from the scenario (a player's, or a whole
    sweep's) or entries as under `players:`.

    Args:
        scenario: gives the data, the rules and the repetitions. In a duel a candidate meets each
            rival in turn; in a market, all at once.
        against: by default the published players; or else the players that aren't among the
            `candidates` given; or else the strongest candidate.
        candidates: by default every player that is not published.
        baseline: the player from which the gain is measured. By default the rival's own setting,
            if that is a candidate, or else the candidate with the highest solo payoff. In an
            auction, the best flat margin.
        holdout: the fraction of a table's rows that the search never uses.
        iterate: also let the rivals adopt the best candidate, respond to that, and so on.
        replies: also try `best-reply` on the best candidates and `linear-reply`, and estimate the
            gain that remains if the rivals reply. If false, the choice is one of the candidates.
        variant: which of the scenario's variants, if it has several.
        set, plugins, workers, scheduler, progress: as for `run`.

    Examples:
        >>> import outpredict
        >>> overrides = {"repetitions": 60}
        >>> result = outpredict.tune("two-player", "ridge(alpha=100)", replies=False, set=overrides)
        >>> result.params["alpha"] < 100, result.confirmed
        (True, True)
    """
    resolved = resolve(scenario, {**(set or {}), "expect": []}, plugins)
    roles = CandidateSet(resolved, select_variant(resolved, variant), against, candidates, baseline)
    open_progress = partial(Progress, progress)
    evaluator = CandidateEvaluator(resolved, roles.players, workers, scheduler, open_progress)
    with resolved.document.locate_errors():
        validate_settings(roles.variant, holdout, iterate)
        tuner = Tuner(
            roles, evaluator, holdout, lambda *stage: open_progress().note(describe_stage(*stage))
        )
    return Tuning(**vars(tuner.search_and_confirm(iterate, replies)))
