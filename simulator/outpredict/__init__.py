"""Outpredict: which predictor wins when it has rivals?

The imports are lazy, so `import outpredict` loads no library.
"""

lazy import outpredict.theory as theory
lazy from outpredict.api.comparison import Comparison, compare
lazy from outpredict.api.loading import load
lazy from outpredict.api.results import Run
lazy from outpredict.api.running import reproduce, rescore, run, world
lazy from outpredict.api.scoring import payoff_scorer
lazy from outpredict.api.tuning import Tuning, tune
lazy from outpredict.authoring.checks import check_strategy, strategy_checks
lazy from outpredict.core.compiled import compiled
lazy from outpredict.core.cross_fitting import cross_fit_predict
lazy from outpredict.core.errors import InputError, MissingData, PlayerError, suggest
lazy from outpredict.core.fit_cache import fit_shared
lazy from outpredict.core.format import Format
lazy from outpredict.core.forms import Form
lazy from outpredict.core.learning import RefitSchedule, forget_rows, learner
lazy from outpredict.core.limits import afford, threads
lazy from outpredict.core.points import Floats, Ints, Points
lazy from outpredict.core.rule_types import Choice, Loss
lazy from outpredict.core.rules import Rules
lazy from outpredict.core.source import Deal, Draw, Source
lazy from outpredict.core.strategy import Outcome, Predictor, Steps, Strategy
lazy from outpredict.data.split import Dataset, SplitSource
lazy from outpredict.plugins.hooks import hookimpl
lazy from outpredict.reporting.advice import Advice
lazy from outpredict.tuning.model import Model

__version__ = "0.3.0"

__all__ = [
    "Advice",
    "Choice",
    "Comparison",
    "Dataset",
    "Deal",
    "Draw",
    "Floats",
    "Form",
    "Format",
    "InputError",
    "Ints",
    "Loss",
    "MissingData",
    "Model",
    "Outcome",
    "PlayerError",
    "Points",
    "Predictor",
    "RefitSchedule",
    "Rules",
    "Run",
    "Source",
    "SplitSource",
    "Steps",
    "Strategy",
    "Tuning",
    "afford",
    "check_strategy",
    "compare",
    "compiled",
    "cross_fit_predict",
    "fit_shared",
    "forget_rows",
    "hookimpl",
    "learner",
    "load",
    "payoff_scorer",
    "reproduce",
    "rescore",
    "run",
    "strategy_checks",
    "suggest",
    "theory",
    "threads",
    "tune",
    "world",
]
