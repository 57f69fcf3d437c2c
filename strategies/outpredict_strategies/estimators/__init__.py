"""Any scikit-learn-style regressor, classifier or pipeline as a strategy."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_serializer, model_validator

from outpredict import Points, Predictor, Strategy
from outpredict_strategies.estimators.inputs import find_column_order, list_candidate_inputs
from outpredict_strategies.estimators.predictors import fit_estimator
from outpredict_strategies.estimators.specs import to_spec
from outpredict_strategies.estimators.template import Template


class Sklearn(Strategy):
    """Any scikit-learn-style regressor, classifier or pipeline."""

    estimator: Any = Field(
        description="An estimator's dotted path, a list of steps, or in Python the object itself.",
        examples=["sklearn.linear_model.Ridge"],
    )
    options: dict[str, Any] = Field({}, description="Its parameters; a step's as step__name.")
    input: Literal["auto", "table", "encoded"] = Field(
        "auto",
        description="What it is given: the `table` as you have it, or `encoded` as numbers. "
        "`auto` gives the table to an estimator that selects or encodes its own columns.",
    )

    exact_update: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_fields(cls, fields: Any) -> Any:
        names = fields if isinstance(fields, dict) and "estimator" in fields else ()
        if unknown := [name for name in names if name not in cls.model_fields]:
            raise ValueError(
                f"an estimator's own parameters, such as {unknown[0]}, go under `options`"
            )
        return fields

    @model_validator(mode="after")
    def _validate_estimator(self) -> Self:
        self._template.validate_parameters()
        return self

    @field_serializer("estimator", "options", when_used="json")
    def _serialize_spec(self, value: Any) -> Any:
        return to_spec(value)

    def prepare(self) -> None:
        _ = self._template

    def describe(self, train: Points) -> list[str]:
        candidates = list_candidate_inputs(self._template, train, self.input)
        descriptions = list(dict.fromkeys(candidate.description for candidate in candidates))
        lines = ["gets " + "; if it fails on that, ".join(descriptions[:2])]
        if train.weight is not None and not self._template.metadata.weight_keywords:
            lines.append("is trained without the weights: a `fit` in it takes no `sample_weight`")
        return lines

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        candidates = list_candidate_inputs(self._template, train, self.input)
        return fit_estimator(self._template, candidates, train, rng)

    def for_deployment(self, train: Points) -> Self:
        """Switch from an array, which is faster in play, to a DataFrame with the column names."""
        if self._template.accepts_arrays and find_column_order(self._template, train):
            return self.model_copy(update={"input": "table"})
        return self

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("_template", None)  # it was built from the old parameters
        return copy

    @cached_property
    def _template(self) -> Template:
        return Template(self.estimator, self.options)
