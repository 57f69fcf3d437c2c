"""A fitted player that predicts new rows and can be pickled."""

import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from outpredict.core.errors import InputError
from outpredict.core.forms import Form
from outpredict.core.learning import forget_rows
from outpredict.core.points import Floats, Points
from outpredict.core.rules import Rules
from outpredict.core.strategy import Predictor
from outpredict.data.split import Dataset
from outpredict.plugins.pickling import pickle_with_plugin_code


class Rival(NamedTuple):
    """A rival that a reply was fitted against."""

    name: str
    is_live: bool
    """Whether the reply needs this rival's prediction for each new row."""
    reader: Predictor | None
    """For a live published rival, the predictor that reads its columns."""
    margin: float = 0.0
    """In an auction, the margin that turns the output of `reader` into a quote."""


class Model:
    """A player fitted on all the rows of a table, as `Run.fit` and `Tuning.fit` return it.

    Save it with `pickle` or joblib. It holds no training rows unless its predictor keeps them, and
    then no text or rival's column that it doesn't predict from.

    Args:
        name: the player's name.
        predictor: the return value of its strategy's `fit` or `reply`.
        data: the rows that it was fitted on, of which only the encoding is kept.
        quantiles: the quantile levels that it predicts, if any.
        rivals: for a reply, the rivals that it was fitted against.
        rules: the game's rules, whose resolution and auction turn predictions into quotes.
        margin: the player's margin in an auction.

    Attributes:
        columns: the names of the encoded features, such as `town=Lyon`. New rows need only the
            table's own columns, such as `town`.
        classes: the labels, in the order of `predict_proba`'s columns; `None` for numbers.
        quantiles: the levels of `predict`'s columns, if the game's loss scores quantiles.
        against: the names of the rivals that it replies to, if any.
        margin: the margin that `predict` applies in an auction. A reply chooses its own.

    Example:
        >>> import outpredict
        >>> scenario = {"players": ["ridge"], "repetitions": 2}  # on California housing
        >>> model = outpredict.run(scenario, workers=1, progress=False).fit("ridge")
        >>> model.predict(dict.fromkeys(model.columns, 1.0)).shape
        (1,)
    """

    def __init__(
        self,
        name: str,
        predictor: Predictor,
        data: Dataset,
        quantiles: tuple[float, ...] | None = None,
        rivals: Sequence[Rival] = (),
        rules: Rules | None = None,
        margin: float = 0.0,
    ) -> None:
        self.name, self.predictor, self.encode = name, forget_rows(predictor), data.encode
        self.columns, self.rivals = data.points.columns, list(data.points.extra)
        self.classes, self.quantiles = data.points.classes, quantiles
        self.against, self._opponents = [rival.name for rival in rivals], list(rivals)
        self.margin, self._rules = margin, rules
        self._id_fields = [field for field in ("user", "item") if field in data.points.present()]

    def __repr__(self) -> str:
        return f"<Model {self.name!r} of {len(self.columns):,} features>"

    def __getstate__(self) -> bytes:
        """Serialize with cloudpickle, because a predictor is often a closure."""
        return pickle_with_plugin_code(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    @property
    def estimator(self) -> Any:
        """The fitted scikit-learn estimator, which takes your frame and loads without Outpredict.

        It applies no margin and no rounding.

        Raises:
            InputError: the player is no such estimator, or it depends on Outpredict's encoding.
        """
        if (estimator := getattr(self.predictor, "estimator", None)) is None:
            raise InputError(
                f"{self.name} is not a scikit-learn estimator. Save the whole model, and call its "
                "`predict`."
            )
        return estimator

    def predict(self, rows: Any) -> NDArray[Any]:
        """Return for each row a number, the most probable class's label, or its quantiles.

        In an auction the number is a quote, with its margin, and NaN declines the customer. The
        values are rounded as in the game.

        Args:
            rows: a DataFrame with the table's columns, a list of dicts or a dict of lists; for one
                row, a dict or a Series. Also an array with the encoded `columns`, or `Points`. A
                reply that observes its rivals live also needs their columns; an unpublished
                rival's column has the name of its player.
        """
        predictions = self._compute_predictions(rows)
        if self.classes is None:
            return predictions
        labels: NDArray[Any] = np.array(self.classes)[predictions.argmax(axis=1)]
        abstained = np.isnan(predictions[:, 0])
        return np.where(abstained, np.array(None), labels) if abstained.any() else labels

    def predict_proba(self, rows: Any) -> Floats:
        """Return the probability of each of `classes` for each row.

        Args:
            rows: as for `predict`.
        """
        if self.classes is None:
            raise InputError(f"{self.name} predicts numbers, not classes: call `predict`.")
        return self._compute_predictions(rows)

    def _compute_predictions(self, rows: Any) -> Floats:
        """Return the numbers, quotes, probabilities or quantiles for `rows`, as in `predict`."""
        points = self._encode_rows(rows := _normalize_rows(rows))
        if len(points.columns) != len(self.columns):
            raise self._build_shape_error(f"these rows have {len(points.columns):,}")
        if missing := [field for field in self._id_fields if field not in points.present()]:
            kind = "a DataFrame with the table's columns" if self.encode else "`outpredict.Points`"
            raise InputError(f"new rows need their `{missing[0]}`, so give them as {kind}.")
        points = points.labelled(None).having(classes=self.classes, quantiles=self.quantiles)
        try:
            if self._opponents:  # as in a run, a reply observes only what `game.sees` allows
                points = points.having(rivals=self._read_live_rivals(rows, points), extra={})
            return self._to_quotes(self.predictor(points), points, self.margin)
        except KeyError as error:
            if not error.args or error.args[0] not in (*self.rivals, *self.against):
                raise
            raise InputError(
                f"{self.name} reads a rival's prediction for each row, so the new rows need the "
                f"column {error.args[0]!r}. A missing value in it means that the rival abstains."
            ) from None

    def _read_live_rivals(self, rows: Any, points: Points) -> Floats | None:
        """Return the live rivals' predictions in `rows`, whose encoding is `points`."""
        if not any(rival.is_live for rival in self._opponents):
            return None
        if points.rivals is not None:
            return points.rivals
        form, table = Form.of(points), rows.extra if isinstance(rows, Points) else rows
        predictions = np.full((len(points), len(self._opponents), *form.vector), np.nan)
        for index, rival in enumerate(self._opponents):
            if rival.reader is not None:
                predictions[:, index] = self._to_quotes(rival.reader(points), points, rival.margin)
            elif rival.is_live:
                values = _read_column(table, rival.name, len(points))
                predictions[:, index] = self._to_quotes(values, points, 0.0)
        return predictions

    def _to_quotes(self, values: ArrayLike, points: Points, margin: float) -> Floats:
        """Validate the predictions `values` for `points`, apply `margin`, and round them."""
        predictions = Form.of(points).read(values, (len(points),))
        return self._rules.compute_quotes(predictions, margin) if self._rules else predictions

    def _encode_rows(self, rows: Any) -> Points:
        """Return `rows`, which may have named columns or be an array of features, as `Points`."""
        if isinstance(rows, Points):
            return rows
        if (is_one_row := isinstance(rows, Mapping)) or hasattr(type(rows), "columns"):
            if self.encode:
                return self.encode(rows)
            if missing := [name for name in self.columns if name not in rows]:
                raise InputError(f"the new rows lack the column {missing[0]!r}.")
            rows = [[rows[name] for name in self.columns]] if is_one_row else rows[[*self.columns]]
        try:
            X = np.asarray(rows, np.float64)
        except (TypeError, ValueError) as error:
            raise self._build_shape_error(f"these are not all numbers ({error})") from None
        if X.shape[1:] != (len(self.columns),):
            raise self._build_shape_error(f"these have shape {X.shape}")
        return Points(X, columns=self.columns)

    def _build_shape_error(self, problem: str) -> InputError:
        count = len(self.columns)
        return InputError(f"give rows of the {count:,} features in `model.columns`; {problem}.")


def _normalize_rows(rows: Any) -> Any:
    """Return a Series as a dict, and a list of dicts or a dict of lists as a DataFrame."""
    if isinstance(rows, pd.Series):
        return rows.to_dict()
    if isinstance(rows, Mapping):
        is_table = bool(rows) and all(map(pd.api.types.is_list_like, rows.values()))
    else:
        is_table = isinstance(rows, list | tuple) and bool(rows) and isinstance(rows[0], Mapping)
    try:
        return pd.DataFrame(rows) if is_table else rows
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"the new rows don't make a table ({error}).") from None


def _read_column(table: Any, name: str, row_count: int) -> Floats:
    """Return the column `name` of `table`: a number, or a list of numbers, for each row."""
    if name not in (table if isinstance(table, Mapping) else getattr(table, "columns", ())):
        raise KeyError(name)
    try:
        cells = table[name]
        values = np.array(cells.to_list() if hasattr(cells, "to_list") else cells, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the column {name!r} must hold numbers ({error}).") from None
    return values if values.shape[:1] == (row_count,) else values[None]
