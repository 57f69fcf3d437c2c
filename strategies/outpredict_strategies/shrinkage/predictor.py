"""A fitted shrinker: a table of estimates by item code, which learns online."""

from collections.abc import Callable

import numpy as np

from outpredict import Floats, InputError, Ints, Points, RefitSchedule
from outpredict_strategies.shrinkage.items import (
    Items,
    pool_rows,
    to_precision,
    to_variance,
    validate_labels,
)
from outpredict_strategies.shrinkage.priors import CenterOnly, Prior
from outpredict_strategies.utils import compute_normal_quantiles, reject_multiclass

MEAN, VARIANCE = range(2)

PAGE_SIZE = 1024
"""Centers from `item_X` are computed for this many codes at once, since each call is slow."""


class ShrinkerPredictor:
    """Predicts each item's posterior mean, under the prior that `fit_prior` fits to `train`.

    A label from `update` moves its item's estimate at once; the prior changes only at a refit. An
    item's center is its prior mean, which is also the estimate of an item without labels.
    """

    prior: Prior
    _observed: Floats
    """Four rows: the observed value, its precision, the center and the prior variance.

    There is a column for each item code, and the last one serves all higher codes.
    """
    _estimated: Floats
    """The rows MEAN (NaN for a new item) and VARIANCE of the posterior, with the same columns."""

    def __init__(
        self,
        fit_prior: Callable[[Items, np.random.Generator], Prior],
        train: Points,
        rng: np.random.Generator,
    ) -> None:
        reject_multiclass(train, "a shrinker")
        self._fit_prior, self._rng, self._schedule = fit_prior, rng, RefitSchedule(train)
        self._fit_rows(train)

    def __call__(self, points: Points) -> Floats:
        assert points.item is not None
        estimates: Floats = self._estimated[MEAN].take(points.item, mode="clip")
        if (is_new := np.isnan(estimates)).any():
            estimates[is_new] = self.predict_centers(points, np.flatnonzero(is_new))
        if points.quantiles is None or isinstance(self.prior.distribution, CenterOnly):
            return estimates
        # Rows without variances are single labels, so the point to predict is one too, with noise.
        variance = self._estimated[VARIANCE].take(points.item, mode="clip")
        sd = np.sqrt(variance + (self._row_variance or 0))
        return compute_normal_quantiles(estimates, sd, points.quantiles)

    def update(self, points: Points) -> None:
        """Add the labels of `points` to their items' values, or refit if that is due."""
        item, y = validate_labels(points)
        if (points.variance is None) != (self._row_variance is not None):
            raise InputError("new rows need a `variance` if, and only if, the first rows had one.")
        if self._schedule.add(points):
            self._fit_rows(self._schedule.rows())
            return
        if (max_code := item.max(initial=0)) >= self._observed.shape[1] - 1:
            padding = (0, 0), (0, int(max_code) + 2)
            self._observed = np.pad(self._observed, padding, mode="edge")
            self._estimated = np.pad(self._estimated, padding, mode="edge")
        z, precision, center, _ = self._observed
        if (is_new := np.isnan(center[item])).any():
            center[item[is_new]] = self.predict_centers(points, np.flatnonzero(is_new))
        weights = to_precision(
            np.full(len(y), self._row_variance) if points.variance is None else points.variance
        )
        for code, label, weight in zip(item.tolist(), y.tolist(), weights.tolist(), strict=True):
            precision[code] += weight
            share = weight / precision[code]
            z[code] = (1 - share) * z[code] + share * label
        self._estimated[:, item] = self.compute_posterior(item)

    def forget_rows(self) -> None:
        """Keep only each item's estimate, and the regression for new items."""
        del self._schedule, self._fit_prior, self._observed, self.items
        centers = self.prior.centers._replace(out_of_fold=np.empty(0))
        self.prior = self.prior._replace(centers=centers, prior_variance=np.empty(0))

    def compute_posterior(self, item: Ints) -> tuple[Floats, Floats]:
        """Return the posterior mean and variance for the codes `item`, which must have rows."""
        z, precision, center, prior_variance = self._observed.take(item, axis=1)
        distribution = self.prior.distribution
        noise, variance = distribution.compute_posterior(
            z - center, to_variance(precision), prior_variance
        )
        return z - noise, variance

    def predict_centers(self, points: Points, indices: Ints) -> Floats:
        """Return the regression's estimates for the `points` at `indices`, whose items are new.

        If the features depend on the item alone, estimates are cached by page of item codes.
        """
        if points.item_X is None or points.item is None:
            return self._apply_regression(
                np.empty((len(indices), 0)) if points.X is None else points.X[indices]
            )
        pages, offsets = np.divmod(points.item[indices], PAGE_SIZE)
        centers = np.empty(len(indices))
        for page in set(pages.tolist()):
            if page not in self._pages:
                X = points.item_X[page * PAGE_SIZE : (page + 1) * PAGE_SIZE]
                self._pages[page] = self._apply_regression(X)
            centers[pages == page] = self._pages[page][offsets[pages == page]]
        return centers

    def _apply_regression(self, X: Floats) -> Floats:
        """Return the centers of new items with covariates `X`.

        If the log noise variance is a covariate, they get the largest one among the known items.
        """
        if self._max_log_variance is not None:
            X = np.column_stack([X, np.full(len(X), self._max_log_variance)])
        return self.prior.centers.predict(X)

    def _fit_rows(self, rows: Points) -> None:
        """Fit the prior to `rows`, and rebuild the tables of values and estimates."""
        items = pool_rows(rows)
        if len(items.z) > 1:
            prior = self._fit_prior(items, self._rng)
        else:
            prior = Prior.from_grand_mean(items.z, np.inf)
        self.items, self.prior, self._row_variance = items, prior, items.row_variance
        self._max_log_variance = None if items.log_variance is None else items.log_variance.max()
        self._pages: dict[int, Floats] = {}
        mean_prior_variance, code_count = float(prior.prior_variance.mean()), items.code[-1] + 2
        self._observed = np.repeat([[0], [0], [np.nan], [mean_prior_variance]], code_count, axis=1)
        values = items.z, items.precision, prior.centers.out_of_fold, prior.prior_variance
        self._observed[:, items.code] = values
        # Without a prior (infinite variance), a new item is taken to vary as the known ones do.
        new_item_variance = mean_prior_variance if mean_prior_variance < np.inf else items.z.var()
        self._estimated = np.repeat([[np.nan], [new_item_variance]], code_count, axis=1)
        self._estimated[:, items.code] = self.compute_posterior(items.code)
        variances = {"prior_variance": mean_prior_variance, "row_variance": items.row_variance}
        finite = {name: v for name, v in variances.items() if v is not None and v < np.inf}
        self.diagnostics = {**finite, **prior.diagnostics}


class ShrinkerSweep:
    """Predicts a row for each of `predictors`, which were fitted together."""

    def __init__(self, predictors: list[ShrinkerPredictor]) -> None:
        self._predictors = predictors
        self.diagnostics = [predictor.diagnostics for predictor in predictors]

    def __call__(self, points: Points) -> Floats:
        return np.stack([predict(points) for predict in self._predictors])
