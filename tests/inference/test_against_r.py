"""Every statistic of a likelihood's summary, and survey errors, against R's stored answers."""

import numpy as np
import pytest
from scipy import stats

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.inference.survey_data import survey
from tests.support import close, peer_data, printed, reference

R = reference("survey.json")
INCOME, LINE = (f"{y} ~ age + educ + party" for y in ("[income_lo, income_hi]", "m"))
WEIGHTS = {"weights": "w", "weight_type": "sampling"}
DESIGNS = {"clusters": {"groups": "psu", "strata": "stratum"}, "rows": {"strata": "stratum"}}


@pytest.fixture(scope="module")
def data():
    return survey()


def same_covariance(ours, theirs):
    errors = np.sqrt(np.diag(theirs))
    close(ours / np.outer(errors, errors), theirs / np.outer(errors, errors), 1e-6)


def test_the_summary_prints_survregs_numbers(data):
    fit, theirs = ismf.intreg(INCOME, data, "lognormal").fit(small_sample=False), R["survreg"]
    same_covariance(fit.cov_params(full=True), theirs["cov"])
    shown = printed(fit.summary())
    for name, (coef, error, z, p) in zip(fit.params.index, theirs["table"], strict=False):
        limits = stats.norm.interval(0.95, coef, error)
        np.testing.assert_allclose(shown[name], [coef, error, z, p, *limits], rtol=1e-5)
    null, full = theirs["loglik"]
    expected = {
        "Scale": theirs["scale"],
        "Log-likelihood": full,
        "AIC": theirs["aic"],
        "LR chi2": 2 * (full - null),
        "LR df": 4,
        "LR p-value": stats.chi2.sf(2 * (full - null), 4),
        "Rows used": 944,
        "Bounded rows": ((data.income_lo > 0) & np.isfinite(data.income_hi)).sum(),
        "Open below": (data.income_lo == 0).sum(),
        "Open above": np.isinf(data.income_hi).sum(),
    }
    assert {label: shown[label][0] for label in expected} == pytest.approx(expected, 1e-6, 0)


def test_the_likelihood_ratio_test(data):
    large, small = (
        ismf.intreg(formula, data, "lognormal").fit(small_sample=False)
        for formula in (INCOME, INCOME + " - party")
    )
    np.testing.assert_allclose(large.compare_lr_test(small), R["survreg"]["lr"], rtol=1e-6)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_likelihoods_survey_errors(data, design):
    fit = ismf.intreg(INCOME, data, "lognormal", **WEIGHTS, **DESIGNS[design]).fit()
    close(fit.params, R["weighted"]["coef"], 1e-7)
    same_covariance(fit.cov_params(full=True), R["weighted"][design])
    df = R["svyglm"][design]["df"]
    assert fit.df_resid == df
    close(fit.pvalues, 2 * stats.t.sf(abs(fit.params / fit.bse), df))
    close(fit.conf_int()[1], fit.params + stats.t.ppf(0.975, df) * fit.bse)

    slopes, cov = fit.params[1:].to_numpy(), np.array(R["weighted"][design])[1:5, 1:5]
    adjusted = slopes @ np.linalg.solve(cov, slopes) * (df - 3) / (4 * df)
    shown = printed(fit.summary())
    close(shown["Wald F"], [adjusted], 1e-6)
    close(shown["Wald p-value"], [stats.f.sf(adjusted, 4, df - 3)], 1e-5)
    assert "LR chi2" not in shown


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ["cm", "bounds"])
def test_least_squares_survey_errors(data, name, design):
    fit = getattr(ismf, name)(LINE, data, **WEIGHTS, **DESIGNS[design]).fit()
    same_covariance(fit.cov_params().iloc[:5, :5], R["svyglm"][design]["cov"])


def test_a_cluster_outside_the_subpopulation_still_counts(data):
    options = {"weight_type": "sampling", **DESIGNS["clusters"]}
    fit = ismf.cm(LINE, data, weights=data.w * data.domain, **options).fit()
    same_covariance(fit.cov_params(), R["svyglm"]["domain"]["cov"])
    assert fit.df_resid == R["svyglm"]["domain"]["df"]
    np.testing.assert_allclose(fit.bootstrap(500).bse[:3], fit.bse[:3], rtol=0.15)
    with pytest.raises(ism.InputError, match=r"stratum '0' has only one cluster.*weight of 0"):
        ismf.cm(LINE, data[data.domain == 1], weights="w", **options)


def test_newey_west(data):
    same_covariance(ismf.cm(LINE, data).fit("HAC", {"maxlags": 6}).cov_params(), R["newey_west"])


def test_a_real_survey():
    data = peer_data("nhanes_income.csv")
    formula = "[income_lo, income_hi] ~ age + gender + race + education"
    fit, rounded = (
        ismf.intreg(formula, data, "lognormal", weights=w, weight_type="sampling", **design).fit()
        for w, design in (
            (data.weight, DESIGNS["clusters"]),
            (data.weight.round(), {"groups": "stratum:psu", "strata": ["stratum"]}),
        )
    )
    assert round(fit.bse["gender[T.male]"], 3) == 0.034
    assert fit.pvalues["age"] > 0.05
    close(rounded.bse, fit.bse, 1e-4)
