import json
import os
import pickle
import sys

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVR

from outpredict import Points
from outpredict_strategies.estimators import Sklearn

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3))
y = X @ [1, -2, 0.5] + rng.normal(size=120)
X_MISSING = np.where(rng.random(X.shape) < 0.1, np.nan, X)
RIDGE, SCALER = "sklearn.linear_model.Ridge", "sklearn.preprocessing.StandardScaler"


def fit(estimator, options=None, X=X, seed=0):
    player = Sklearn(estimator=estimator, options=options or {})
    return player.fit(Points(X[:80], y[:80], columns=["a", "b", "c"]), np.random.default_rng(seed))


def predict(estimator, options=None, X=X, seed=0):
    return fit(estimator, options, X, seed)(Points(X[80:], columns=["a", "b", "c"]))


def predict_reference(estimator, X=X):
    return pytest.approx(estimator.fit(X[:80], y[:80]).predict(X[80:]))


class LeastSquares:
    """No base class, no parameters, and NaN in gives NaN out."""

    def fit(self, X, y):
        self.weights = np.linalg.inv(X.T @ X) @ X.T @ y

    def predict(self, X):
        return X @ self.weights


@pytest.mark.parametrize(
    ("spec", "options", "expected"),
    [
        (RIDGE, {"alpha": 30}, Ridge(30)),
        (Ridge, {"alpha": 30}, Ridge(30)),
        (Ridge(2, fit_intercept=False), {"alpha": 30}, Ridge(30, fit_intercept=False)),
        (
            [SCALER, {"estimator": "sklearn.svm.SVR", "options": {"C": 3}}],
            {"svr__epsilon": 0.5},
            make_pipeline(StandardScaler(), SVR(C=3, epsilon=0.5)),
        ),
        (
            ["sklearn.preprocessing.MinMaxScaler", RIDGE],
            {"minmaxscaler__feature_range": [0, 9]},
            make_pipeline(MinMaxScaler((0, 9)), Ridge()),
        ),
        (
            "sklearn.pipeline.Pipeline",
            {"steps": [["scale", SCALER], ["model", RIDGE]], "model__alpha": 9},
            make_pipeline(StandardScaler(), Ridge(9)),
        ),
        (
            "sklearn.ensemble.BaggingRegressor",
            {"estimator": {"estimator": RIDGE, "options": {"alpha": 5}}, "random_state": 3},
            BaggingRegressor(Ridge(5), random_state=3),
        ),
    ],
)
def test_spec_builds_same_estimator_as_python(spec, options, expected):
    assert predict(spec, options) == predict_reference(expected)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (RIDGE, {"alpah": 1}, "Did you mean 'alpha'"),
        (RIDGE, {"alpha": -1}, "'alpha' parameter of Ridge"),
        ([SCALER, RIDGE], {"alpha": 1}, "Did you mean 'ridge__alpha'"),
        ([SCALER, RIDGE], {"ridge__alpha": "high"}, "'alpha' parameter of Ridge"),
        ("xgboost.XGBRegressor", {"max_dept": 1}, "Did you mean 'max_depth'"),
        ("sklearn.linear_model.Rige", {}, f"Did you mean '{RIDGE}'"),
        ("sklearn.linear.Ridge", {}, f"Did you mean '{RIDGE}'"),
        ("Ridge", {}, f"Did you mean '{RIDGE}'"),
        ("sklearn.pipeline.Pipeline", {}, "steps"),
        ("sklearn.cluster.KMeans", {}, "is a clusterer"),
        (SCALER, {}, "no `predict`"),
        ({"class": RIDGE}, {}, "is written"),
        ([], {}, "not an estimator"),
        (3, {}, "not an estimator"),
    ],
)
def test_spec_errors_are_raised_at_validation(spec, options, message):
    with pytest.raises(ValueError, match=message):
        Sklearn(estimator=spec, options=options)


def test_non_estimator_path_is_neither_called_nor_imported(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(os, "system", lambda *args, **options: calls.append(options))
    (tmp_path / "noisy.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    for path in ("os.system", "noisy.Model", "pathlib.Path", "sklearn.__main__.Model"):
        with pytest.raises(ValueError, match=r"is not"):
            Sklearn(estimator=path, options={"command": "true"})
        with pytest.raises(ValueError, match=r"is not"):
            Sklearn(estimator=BaggingRegressor, options={"estimator": {"estimator": path}})
    assert not calls
    assert "noisy" not in sys.modules


def test_package_requiring_scikit_learn_is_imported(tmp_path, monkeypatch):
    (tmp_path / "addon.py").write_text("from sklearn.linear_model import Ridge as Model")
    (info := tmp_path / "addon-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: addon\nVersion: 1\nRequires-Dist: scikit-learn>=1\n")
    (info / "top_level.txt").write_text("addon")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert predict("addon.Model") == predict_reference(Ridge())


def test_random_state_is_drawn_only_if_unset():
    forest = make_pipeline(StandardScaler(), RandomForestRegressor(3))
    assert np.array_equal(predict(forest), predict(forest))
    assert not np.array_equal(predict(forest), predict(forest, seed=1))
    seeded = RandomForestRegressor(3, random_state=7)
    assert predict(seeded, seed=1) == predict_reference(seeded)


def test_user_estimators_are_not_mutated():
    step, inner = StandardScaler(), SGDRegressor()
    pipeline = make_pipeline(step, inner)
    before = pickle.dumps(pipeline)
    predict(pipeline, {"sgdregressor__alpha": 0.1})
    predict([step, inner], {"sgdregressor__alpha": 0.1})
    predict(BaggingRegressor, {"estimator": inner, "estimator__alpha": 0.1})
    assert pickle.dumps(pipeline) == before


@pytest.mark.parametrize("missing_from", [0, 80])
@pytest.mark.parametrize("estimator", [Ridge(), make_pipeline(StandardScaler(), SVR())])
def test_missing_values_are_imputed_if_estimator_raises(estimator, missing_from):
    data = np.vstack([X[:missing_from], X_MISSING[missing_from:]])
    assert predict(estimator, X=data) == predict_reference(
        make_pipeline(SimpleImputer(), estimator), data
    )


def test_missing_values_are_imputed_if_estimator_predicts_nan():
    expected = make_pipeline(SimpleImputer(), Ridge(0, fit_intercept=False))
    assert predict(LeastSquares(), X=X_MISSING) == predict_reference(expected, X_MISSING)


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=3),
        make_pipeline(SimpleImputer(strategy="constant", fill_value=9), Ridge()),
        make_pipeline(FunctionTransformer(np.nan_to_num), Ridge()),
    ],
)
def test_missing_values_are_kept_if_estimator_accepts_them(estimator):
    assert predict(estimator, X=X_MISSING) == predict_reference(estimator, X_MISSING)


def test_column_transformer_selects_by_name():
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["b"])), Ridge())
    assert predict(pipeline) == predict_reference(Ridge(), X[:, [1]])


def test_imputation_applies_only_to_rejecting_columns():
    nines = SimpleImputer(strategy="constant", fill_value=9)
    pipeline = make_pipeline(make_column_transformer((nines, [0]), ("passthrough", [1])), Ridge())
    new = Points([[np.nan, 1, 0], [1, np.nan, 0]], columns=["a", "b", "c"])
    expected = Ridge().fit(X[:80, :2], y[:80]).predict([[9, 1], [1, X[:80, 1].mean()]])
    assert fit(pipeline)(new) == pytest.approx(expected)


def test_update_calls_partial_fit():
    predictor, expected = fit(SGDRegressor(random_state=0)), SGDRegressor(random_state=0)
    predictor.update(Points([[np.nan, 1, 2]], [4]))
    expected.fit(X[:80], y[:80]).partial_fit([[X[:80, 0].mean(), 1, 2]], [4])
    assert predictor(Points(X)) == pytest.approx(expected.predict(X))
    assert not hasattr(fit(Ridge()), "update")
    assert not hasattr(fit(SGDRegressor(early_stopping=True)), "update")


def test_serialized_spec_rebuilds_estimator():
    pipeline = make_pipeline(SimpleImputer(), MinMaxScaler((0, 5)), Ridge(7))
    logged = json.loads(Sklearn(estimator=pipeline).model_dump_json())
    assert predict(logged["estimator"]) == predict_reference(pipeline)


def test_model_copy_applies_new_options():
    player = Sklearn(estimator=RIDGE).model_copy(update={"options": {"alpha": 50}})
    assert player.fit(Points(X[:80], y[:80]), rng)(Points(X[80:])) == predict_reference(Ridge(50))


def test_error_names_first_parameter_given_outside_options():
    with pytest.raises(ValueError, match="such as tol, go under `options`"):
        Sklearn(estimator=RIDGE, tol=0.1, alpha=2, solver="svd", max_iter=5, positive=False)
