"""Fitting a copy of an estimator, and predicting with it."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd
lazy from joblib import parallel_config
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import FunctionTransformer

from outpredict import Floats, InputError, Points, Predictor
from outpredict_strategies.estimators.inputs import (
    CategoricalInput,
    Input,
    TableInput,
    format_names,
)
from outpredict_strategies.estimators.template import Template
from outpredict_strategies.utils import encode_seen_classes, expand_to_all_classes, get_labels


def fit_estimator(
    template: Template, candidates: Sequence[Input], train: Points, rng: np.random.Generator
) -> Predictor:
    """Fit a copy of `template` on `train`, with the first input in `candidates` that works.

    If none works, raise the first one's error. If a classifier's rows have a single class, return
    a constant predictor of that class. `rng` seeds each unset `random_state`.
    """
    predictor_class = OnlineEstimator if template.is_online else FittedEstimator
    if template.estimator_type == "classifier" and train.classes is not None and len(train):
        seen, class_count = encode_seen_classes(train)[0], len(train.classes)
        if len(seen) == 1:  # which most classifiers reject
            return lambda points: expand_to_all_classes(
                np.ones((len(points), 1)), seen, class_count
            )
        if len(seen) < class_count:  # `partial_fit` can't add a class, so it is refitted instead
            predictor_class = FittedEstimator
    seeds, errors = template.draw_seeds(rng), []
    for candidate in candidates:
        try:
            predictor = predictor_class(template, seeds, candidate, train)
            if len(candidates) > 1:
                predictor(train.part(0, 3).labelled(None))  # some inputs fail only in `predict`
                predictor.diagnostics = {"got_table": float(candidate.is_table)}
            return predictor
        except Exception as error:
            errors.append(error)
    first_input, first_error = candidates[0], errors[0]
    if (
        isinstance(first_input, TableInput)
        and first_input.non_numeric
        and isinstance(first_error, ValueError | TypeError | KeyError)
        and not isinstance(first_error, InputError)
    ):
        advice = "Have it encode or drop such columns, or give the player `input: encoded`."
        if len(errors) > 1:
            advice = f"It also fails on {candidates[-1].description}: {errors[-1]}"
        raise ValueError(
            f"{str(first_error).rstrip('.')}. It was given {first_input.description}, in which "
            f"{format_names(first_input.non_numeric)} are not numbers. {advice}"
        ) from first_error
    raise first_error


class FittedEstimator:
    """A fitted copy of `template`. Missing values that it can't take get the training mean.

    `seeds` sets its `random_state` parameters, and `build_input` converts points to its input.

    Attributes:
        accepts_missing: for each encoded feature, whether the estimator is known to take NaN there.
        imputes: whether the training rows had to be imputed.
    """

    diagnostics: dict[str, float]

    def __init__(
        self, template: Template, seeds: Mapping[str, int], build_input: Input, train: Points
    ) -> None:
        self.template, self.build_input, self.imputes = template, build_input, False
        is_classifier = template.estimator_type == "classifier"
        self.label_encoder = LabelEncoder(template, train) if is_classifier else None
        self.columns, self.train_X = train.columns, train.X
        self.model = template.copy_estimator(seeds)
        self.accepts_missing = np.zeros(len(train.columns), bool)
        self.mean_weight = None if train.weight is None else train.weight.mean()
        if train.X is None or not (is_missing := np.isnan(train.X)).any():
            self._fit_model(build_input(train), train)
        # Try a fit with NaN, and a prediction for the first row that lacks each feature.
        elif self._can_predict(
            build_input(train.take(np.unique(is_missing.argmax(axis=0)))), train
        ):
            self.accepts_missing[:] = is_missing.any(axis=0)
        else:
            self.model, self.imputes = template.copy_estimator(seeds), True
            self._fit_model(self._prepare_features(train), train)

    def __call__(self, points: Points) -> Floats:
        return self._predict_features(self._prepare_features(points))

    def forget_rows(self) -> None:
        """Release `train_X`, after evaluating the cached property `means`, which needs it."""
        if self.train_X is not None:
            self.means, self.train_X = self.means, None

    @cached_property
    def means(self) -> Floats:
        """The training mean of each encoded feature."""
        assert self.train_X is not None
        is_observed = ~np.isnan(self.train_X)
        return np.asarray(self.train_X.sum(axis=0, where=is_observed) / is_observed.sum(0).clip(1))

    @property
    def estimator(self) -> Any:
        """The fitted estimator, if it predicts from the user's frame without Outpredict."""
        model_input = self.build_input
        if not model_input.accepts_user_frame:
            problem = (
                f"it was fitted on {model_input.description}. Put a ColumnTransformer that encodes "
                "your columns before it in a pipeline"
            )
        elif self.imputes:
            problem = "Outpredict imputed its missing values. Put a SimpleImputer before it"
        elif self.label_encoder is not None and not self.label_encoder.keeps_labels:
            problem = "it was trained on class indices. Make the target 0, 1, 2 and so on"
        elif (
            isinstance(model_input, CategoricalInput)
            and model_input.casts
            and self.template.is_booster
        ):
            cast = FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": model_input.casts})
            return make_pipeline(cast, self.model)
        else:
            return self.model
        raise InputError(
            f"this {self.template.name} can't predict without Outpredict, because {problem}; or "
            "else save the whole model and call its `predict`."
        )

    def _fit_model(self, features: Any, train: Points) -> None:
        with _limit_parallelism(self.template.fits_sequentially):
            self.template.metadata.fit_model(self.model, features, self._get_target(train), train)

    def _get_target(self, points: Points) -> Any:
        """Return the labels of `points` as the estimator is trained on them."""
        y, encoder = get_labels(points), self.label_encoder
        return y if encoder is None else encoder.labels[y.astype(np.int64)]

    def _predict_features(self, features: Any) -> Floats:
        with _limit_parallelism(self.template.predicts_sequentially):
            if self.label_encoder is not None:
                return self.label_encoder.predict_probabilities(self.model, features)
            return np.asarray(self.model.predict(features), np.float64).reshape(len(features))

    def _prepare_features(self, points: Points) -> Any:
        """Return the input for `points`, imputed in the columns where the model rejects NaN.

        Columns not yet known to accept NaN are tested on sample rows: together, and if that fails,
        one at a time. The results are kept in `accepts_missing`.
        """
        if points.X is None or not (is_missing := np.isnan(points.X)).any():
            return self.build_input(points)
        untested = np.flatnonzero(is_missing.any(axis=0) & ~self.accepts_missing)
        if len(untested) and not self.imputes:  # a pipeline's tags don't say, so it is tried
            first_missing = is_missing.argmax(axis=0)
            if self._can_predict(self.build_input(points.take(np.unique(first_missing[untested])))):
                self.accepts_missing[untested] = True
            for j in untested[~self.accepts_missing[untested]]:
                other_columns = np.arange(len(self.columns)) != j
                features = self._impute_columns(points.take(first_missing[[j]]), other_columns)
                self.accepts_missing[j] = self._can_predict(features)
        return self._impute_columns(points, ~self.accepts_missing)

    def _impute_columns(self, points: Points, columns: NDArray[np.bool_]) -> Any:
        """Return the input for `points`, with training means for NaN in the masked `columns`."""
        assert points.X is not None
        is_imputed = np.isnan(points.X) & columns
        if not is_imputed.any():
            return self.build_input(points)
        if not isinstance(self.build_input, TableInput):
            return self.build_input(Points(np.where(is_imputed, self.means, points.X)))
        table = self.build_input(points)
        for j in np.flatnonzero(is_imputed.any(axis=0)):
            if (name := self.columns[j]) in table and table[name].dtype.kind in "fiu":
                table[name] = table[name].astype(float).fillna(self.means[j])
        return table

    def _can_predict(self, features: Any, train: Points | None = None) -> bool:
        """Return whether the model predicts finite values for `features`, without a ValueError.

        If `train` is given, the model is first fitted on it, without imputation.
        """
        try:
            with warnings.catch_warnings(action="ignore"):
                if train is not None:
                    self._fit_model(self.build_input(train), train)
                return bool(np.isfinite(self._predict_features(features)).all())
        except ValueError:
            return False


class OnlineEstimator(FittedEstimator):
    """A fitted estimator that learns further rows through `partial_fit`."""

    def update(self, points: Points) -> None:
        """Learn `points`. If the training rows were weighted, each gets their mean weight."""
        keywords = {}
        if self.mean_weight and "sample_weight" in signature(self.model.partial_fit).parameters:
            keywords["sample_weight"] = np.full(len(points), self.mean_weight)
        self.model.partial_fit(self._prepare_features(points), self._get_target(points), **keywords)


class LabelEncoder:
    """Maps class indices to the labels that a classifier is trained on, and its output back.

    These are the user's labels where possible, so that options such as `class_weight` apply.

    Attributes:
        labels: the training label of each class index.
        seen_classes: the indices of the classes that occur in `train`, sorted by label.
        keeps_labels: whether `labels` are the user's.
    """

    def __init__(self, template: Template, train: Points) -> None:
        user_labels, seen = np.array(train.classes), encode_seen_classes(train)[0]
        self.seen_classes = seen[np.argsort(user_labels[seen])]
        self.labels, self.has_threshold = user_labels, template.has_threshold
        # XGBoost takes only 0, 1, 2 and so on, and scikit-learn takes no fractions.
        if "xgboost" in template.packages or user_labels.dtype.kind == "f":
            self.labels = np.full(len(user_labels), -1)
            self.labels[self.seen_classes] = np.arange(len(seen))
        self.keeps_labels = self.labels[seen].tolist() == user_labels[seen].tolist()

    def predict_probabilities(self, model: Any, features: Any) -> Floats:
        """Return the class probabilities from `model`, in the order of `Points.classes`."""
        if self.has_threshold or not hasattr(model, "predict_proba"):
            return np.asarray(np.reshape(model.predict(features), (-1, 1)) == self.labels, float)
        # Without `classes_`, the columns are taken to follow the sorted labels.
        column_labels = getattr(model, "classes_", self.labels[self.seen_classes])
        matches = np.reshape(column_labels, (-1, 1)) == self.labels
        if not matches.any(axis=1).all():
            raise ValueError(
                f"its `classes_` is {np.asarray(column_labels).tolist()}, but it was trained on "
                f"the labels {self.labels[self.seen_classes].tolist()}"
            )
        probabilities = np.asarray(model.predict_proba(features), np.float64)
        return expand_to_all_classes(probabilities, matches.argmax(axis=1), len(self.labels))


def _limit_parallelism(sequential: bool) -> AbstractContextManager[Any]:
    """Return a context in which joblib runs its tasks one after another, if `sequential`."""
    return parallel_config(backend="sequential") if sequential else nullcontext()
