"""An unfitted estimator, with everything that is known about it before a fit."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from outpredict import InputError, Points
from outpredict_strategies.estimators.inspection import (
    accepts_categories,
    find_estimator_type,
    get_package,
    has_base,
    has_column_indices,
    iter_nested_values,
    list_inner_estimators,
    list_parts,
    list_steps,
)
from outpredict_strategies.estimators.metadata import FitMetadata
from outpredict_strategies.estimators.specs import KNOWN_PACKAGES, build_estimator, get_parameters
from outpredict_strategies.utils import reject_multiclass, require_classes

COLUMN_READERS = {
    "ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder",
    "CountVectorizer", "HashingVectorizer",
}  # fmt: skip
"""The classes that select or encode columns themselves."""

PER_COLUMN_OPTIONS = {
    "categorical_feature", "categorical_features", "cat_features", "text_features",
    "feature_types", "feature_weights", "interaction_constraints", "interaction_cst",
    "monotone_constraints", "monotonic_cst",
}  # fmt: skip

NUMERIC_ONLY_METHODS = {"gblinear", "exact"}
"""XGBoost's `booster` and `tree_method` that reject categories, whatever its tags say."""

SEED_NAMES = ("random_state", "random_seed", "seed")
"""XGBoost and LightGBM take any of these parameter names."""


class Template:
    """The estimator built from `spec` and `options`. Every fit works on a copy of it.

    Attributes:
        parts: the estimator, and every estimator or transformer nested in it.
        strings: every string among its parameters, where column names would be.
        is_booster: a part is from XGBoost or LightGBM.
        unset_seeds: the names of its `random_state` parameters that are None.
        is_online: it can learn further rows through `partial_fit`.
        accepts_categories: it takes columns of pandas' categorical dtype.
        accepts_arrays: a NumPy array serves it as well as a DataFrame.
        wraps_estimators: its first step is a meta-estimator, such as a search or an ensemble.
        splits_randomly: a part is an extra-trees model, which takes any number of categories.
        reads_columns: it selects or encodes columns itself.
        indexes_columns: an option refers to columns by position.
        categorical_names: the columns that `categorical_features` lists by name, if any.
        has_custom_code: it contains a function, or a class from outside `KNOWN_PACKAGES`.
        has_threshold: it is a classifier that decides by its own threshold.
        predicts_sequentially, fits_sequentially: joblib must not run that call in parallel.
    """

    def __init__(self, spec: Any, options: dict[str, Any]) -> None:
        # A deep copy, because `FitMetadata` modifies parts that `clone` shares with the user's.
        self.estimator = estimator = deepcopy(build_estimator(spec, options))
        self.name, self.estimator_type = type(estimator).__name__, find_estimator_type(estimator)
        self.metadata, self.steps = FitMetadata(estimator), list_steps(estimator)
        parameters, values = get_parameters(estimator), list(iter_nested_values(estimator))
        leaf_parameters = [(name.rpartition("__")[2], value) for name, value in parameters.items()]
        self.parts = list_parts(estimator)
        self.strings = {value for value in values if isinstance(value, str)}
        self.packages = set(map(get_package, self.parts))
        self.is_booster = not self.packages.isdisjoint(("xgboost", "lightgbm"))
        self.unset_seeds = [
            name
            for name in parameters
            if name.rpartition("__")[2] == "random_state"
            and all(
                parameters.get(name.removesuffix("random_state") + s) is None for s in SEED_NAMES
            )
        ]
        # `partial_fit` rejects early stopping.
        self.is_online = hasattr(estimator, "partial_fit") and not parameters.get("early_stopping")

        self.accepts_categories = accepts_categories(estimator) and not (
            "xgboost" in self.packages and self.strings & NUMERIC_ONLY_METHODS
        )
        self.wraps_estimators = bool(list_inner_estimators(self.steps[0]))
        self.splits_randomly = any(  # a forest's `estimator` is its prototype tree
            getattr(getattr(part, "estimator", part), "splitter", None) == "random"
            for part in self.parts
        )
        self.categorical_names = {
            str(column)
            for name, value in leaf_parameters
            if name == "categorical_features" and np.ndim(value) == 1
            for column in value
            if isinstance(column, str)
        }
        self.reads_columns = (
            any(has_base(part, *COLUMN_READERS) for part in self.parts)
            or any(
                value
                for name, value in leaf_parameters
                if name in ("cat_features", "text_features")
            )
            or bool(self.categorical_names and not self.accepts_categories)
        )
        self.indexes_columns = any(
            name in PER_COLUMN_OPTIONS and has_column_indices(value)
            for name, value in leaf_parameters
        )
        self.has_custom_code = bool(self.packages - KNOWN_PACKAGES) or any(
            has_base(part, "FunctionTransformer") for part in self.parts
        )
        self.accepts_arrays = not (self.reads_columns or self.has_custom_code)
        self.has_threshold = any(has_base(part, "BaseThresholdClassifier") for part in self.parts)

        # A forest's threads sum its trees in no fixed order, so its last digits would vary.
        forests = [p for p in self.parts if has_base(p, "BaseForest") and p.n_jobs not in (None, 1)]
        self.predicts_sequentially = bool(forests)
        self.fits_sequentially = any(forest is not self.steps[-1] for forest in forests)

    def validate_parameters(self) -> None:
        """Raise ValueError unless this is a regressor or a classifier with valid parameters."""
        if self.estimator_type not in (None, "regressor", "classifier"):
            raise ValueError(
                f"{self.name} is a {self.estimator_type}: use a regressor or a classifier"
            )
        # A stacking instance has no `predict` until it is fitted, but its class has.
        if not hasattr(self.steps[-1], "predict") and not hasattr(type(self.steps[-1]), "predict"):
            raise ValueError(
                f"{self.name} has no `predict`: use a regressor or a classifier, or end the steps "
                "with one"
            )
        for part in self.parts:
            if hasattr(part, "_parameter_constraints"):
                part._validate_params()

    def check_training_rows(self, train: Points) -> None:
        """Raise InputError if the target of `train` doesn't suit, or its groups are missing."""
        if self.estimator_type == "classifier":
            require_classes(train, type(self.steps[-1]).__name__)
        elif self.estimator_type == "regressor":
            reject_multiclass(train, type(self.steps[-1]).__name__)
        if self.metadata.group_splitters and train.unit is None:
            raise InputError(
                f"{self.name} cross-validates with {self.metadata.group_splitters[0]}, but its "
                "training rows have no groups. Set `data.group`, or use KFold.",
                ("data", "group"),
            )
        if self.metadata.group_splitters and not self.metadata.group_keywords:
            raise InputError(
                f"{self.name} cross-validates with {self.metadata.group_splitters[0]}, but "
                "scikit-learn passes no groups to the `cv` of a stack, or of a calibration with "
                "`ensemble=False`. Use KFold there."
            )

    def draw_seeds(self, rng: np.random.Generator) -> dict[str, int]:
        """Draw a value from `rng` for each `random_state` that is unset."""
        return {name: int(rng.integers(2**31)) for name in self.unset_seeds}

    def copy_estimator(self, seeds: Mapping[str, int]) -> Any:
        """Return an unfitted copy of the estimator, with the parameters in `seeds` set."""
        model = deepcopy(self.estimator)
        if seeds:
            model.set_params(**seeds)
        return model
