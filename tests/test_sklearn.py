import numpy as np
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import intervalstats as ism
import intervalstats.formula.api as ismf
from intervalstats.sklearn import (
    IntervalCensoredRegression,
    IntervalLasso,
    IntervalLinearRegression,
    IntervalRangeSVR,
    IntervalSVR,
)
from tests.support import close


def cannot_apply(estimator):
    if not isinstance(estimator, IntervalLinearRegression | IntervalCensoredRegression):
        return {}
    on_a_line = (
        "sample_weights_shape",
        "sample_weights_not_overwritten",
        "regressors_no_decision_function",
    )
    return {
        **{
            f"check_{name}": "Its response is an exact line, where the likelihood has no maximum."
            for name in on_a_line
            if isinstance(estimator, IntervalCensoredRegression)
        },
        "check_sample_weight_equivalence_on_dense_data": "Its data have more columns than rows, "
        "which least squares refuses rather than pick one of many solutions.",
        "check_fit2d_1sample": "One row is refused, but the message says 'row', not 'sample'.",
    }


@parametrize_with_checks(
    [
        IntervalSVR(lam=1e-3),
        IntervalLinearRegression(),
        IntervalLasso(lam=0.01),
        IntervalRangeSVR("gaussian", lam=1e-3, sigma=3),
        IntervalCensoredRegression(),
    ],
    expected_failed_checks=cannot_apply,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", ["array", "frame", "column", "vector"])
def test_a_search_over_a_pipeline(data, form):
    vector = ism.Intervals(data.lo, data.hi)
    y = {
        "array": vector.to_frame().to_numpy(),
        "frame": vector.to_frame(),
        "column": vector.to_pandas(),
        "vector": vector,
    }[form]
    for estimator, shape in ((IntervalSVR(), (60,)), (IntervalLasso(), (60, 2))):
        pipeline = make_pipeline(StandardScaler(), estimator)
        option = f"{pipeline.steps[-1][0]}__lam"
        search = GridSearchCV(pipeline, {option: [100, 0.01]}, cv=3, error_score="raise")
        search.fit(data[["x", "a"]], y)
        assert search.best_params_ == {option: 0.01}
        assert search.best_score_ > 0.7
        assert search.predict(data[["x", "a"]]).shape == shape


def test_they_are_the_same_models(data):
    y, expected = data[["lo", "hi"]], ismf.ls("[lo, hi] ~ [a, b] + x", data).fit()
    with_column = data[["x"]].assign(t=ism.Intervals(data.a, data.b).to_pandas())
    for x, intervals in (
        (data[["a", "b", "x"]], [("a", "b")]),
        (data[["a", "b", "x"]].to_numpy(), [(0, 1)]),
        (with_column, None),
    ):
        estimator = IntervalLinearRegression(intervals=intervals).fit(x, y)
        close(estimator.predict(x), expected.fittedvalues)
        close(estimator.score(x, y), expected.rsquared)
    y = y.assign(hi=y.hi.where(y.hi < 18, np.inf))
    estimator = IntervalSVR("minimin").fit(data[["x"]], y)
    close(estimator.results_.params, ism.SVR(y, data.x, "minimin").fit().params)
    assert 0 < estimator.score(data[["x"]], y) < 1
    with_margin = IntervalSVR("minimin", margin=0.5).fit(data[["x"]], y).results_
    close(with_margin.params, ism.SVR(y, data.x, "minimin", margin=0.5).fit().params)
    assert not np.allclose(with_margin.params, estimator.results_.params)


@pytest.mark.parametrize("estimator", [IntervalSVR(lam=0.01), IntervalCensoredRegression()])
def test_a_linear_model_has_coefficients(data, estimator):
    model = estimator.fit(x := data[["x", "z"]], data[["lo", "hi"]])
    close(x @ model.coef_ + model.intercept_, model.predict(x))


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0)])
def test_any_random_state(data, random_state):
    for make in (IntervalSVR, IntervalLasso):
        x, y = data[["x", "a"]], data[["lo", "hi"]]
        assert make(random_state=random_state).fit(x, y).score(x, y) > 0.7


def test_a_selector_keeps_the_columns_that_matter(data):
    x, y = data[["z", "a", "b", "x"]], data[["lo", "hi"]]
    lasso = IntervalLasso(lam=0.5, intervals=[("a", "b")])
    assert list(SelectFromModel(lasso, threshold=1e-9).fit(x, y).get_feature_names_out()) == [
        *"abx"
    ]
    fit = IntervalLinearRegression("M", intervals=[("a", "b")]).fit(x, y)
    mids = x.assign(a=(x.a + x.b) / 2, b=0)
    close(mids @ fit.coef_[0] + fit.intercept_[0], fit.predict(x).mean(axis=1))


def test_a_weight_of_two_is_the_row_twice(data):
    w = 1 + np.arange(60) % 3
    x, y = data[["x", "z"]].to_numpy(), data[["lo", "hi"]].to_numpy()
    weighted = IntervalSVR().fit(x, y, sample_weight=w)
    close(weighted.coef_, IntervalSVR().fit(x.repeat(w, 0), y.repeat(w, 0)).coef_, 1e-7)
