"""On intervals of zero width, each name that statsmodels also has gives its number."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.support import close, printed

FORMULA = "lo ~ g + x + z"
COVARIANCES = {
    "nonrobust": None,
    "HC0": None,
    "HC1": None,
    "HAC": {"maxlags": 4},
    "cluster": {"groups": np.arange(60) // 4},
}


@pytest.fixture(params=COVARIANCES)
def fits(request, data):
    kind, kwds = request.param, COVARIANCES[request.param]
    use_t = True if kind == "cluster" else None
    theirs = smf.ols(FORMULA, data).fit(cov_type=kind, cov_kwds=kwds, use_t=use_t)
    return ismf.cm(FORMULA, data).fit(kind, kwds), theirs


def test_coefficients(fits):
    ours, theirs = fits
    for name in ("params", "bse", "tvalues", "pvalues", "rsquared", "df_model", "nobs", "use_t"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)
    close(ours.cov_params(), theirs.cov_params())
    assert ours.cov_type == theirs.cov_type
    assert ours.df_resid == getattr(theirs, "df_resid_inference", theirs.df_resid)
    table = np.column_stack(
        [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int(0.1)]
    )
    shown = printed(ours.summary(0.1))
    np.testing.assert_allclose([shown[name] for name in theirs.params.index], table, rtol=1e-8)


@pytest.mark.parametrize(
    "hypothesis",
    [
        "x = 2",
        "g[T.v] - 2 * g[T.w] = 1e-1, x + z = Intercept / 4",
        ["x", "z"],
        "g[T.v] = g[T.w] = -1",
        np.eye(5)[1:3],
        (np.eye(5)[3:], [2, 0.5]),
    ],
)
def test_tests(fits, hypothesis):
    ours, theirs = (fit.t_test(hypothesis) for fit in fits)
    for name in ("effect", "sd", "statistic", "pvalue"):
        close(np.ravel(getattr(ours, name)), np.ravel(getattr(theirs, name)), 1e-8)
    close(ours.conf_int(0.1), theirs.conf_int(0.1))
    assert str(ours) == str(theirs)
    for use_f in (None, True, False):
        ours, theirs = (fit.wald_test(hypothesis, use_f=use_f, scalar=True) for fit in fits)
        np.testing.assert_allclose(
            [ours.statistic, ours.pvalue, ours.df_denom],
            [theirs.statistic, theirs.pvalue, theirs.df_denom],
            rtol=1e-8,
        )


def test_terms(fits):
    options = {"combine_terms": ["z"], "extra_constraints": [("both", np.eye(5)[3:])]}
    ours, theirs = (fit.wald_test_terms(**options, scalar=True) for fit in fits)
    assert list(ours.table) == list(theirs.table)
    np.testing.assert_allclose(ours.table, theirs.table.astype(float), rtol=1e-8)
    assert "both" in str(ours)
    assert list(fits[0].wald_test_terms(skip_single=True).table.index) == ["g"]


def test_predictions(data):
    theirs = smf.ols(FORMULA, data).fit().get_prediction(data[:5]).conf_int(alpha=0.1)
    for name in ("cm", "minmax", "crm"):
        ours = getattr(ismf, name)(FORMULA, data).fit("nonrobust").get_prediction(data[:5])
        close(ours.conf_int(0.1), np.tile(theirs, 2), 1e-8)


@pytest.mark.parametrize("formula", ["lo ~ 0 + x + z", "lo ~ 0 + g + x"])
def test_without_an_intercept(data, formula):
    ours, theirs = ismf.cm(formula, data).fit(), smf.ols(formula, data).fit()
    for name in ("rsquared", "df_model", "df_resid"):
        close(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HAC"])
def test_a_likelihoods_sandwiches(data, kind):
    options = {"cov_type": kind, "cov_kwds": COVARIANCES[kind]}
    ours, theirs = (make(FORMULA, data).fit(**options) for make in (ismf.intreg, smf.ols))
    close(ours.cov_params(), theirs.cov_params(), 1e-8)
    close(ours.pvalues, theirs.pvalues, 1e-8)
    close(ours.resid, theirs.resid, 1e-8)
    assert ours.df_resid == theirs.df_resid
    shown, test = printed(ours.summary()), theirs.wald_test(np.eye(5)[1:], scalar=True)
    np.testing.assert_allclose(
        [shown[f"Wald {name}"][0] for name in ("chi2", "df", "p-value")],
        [test.statistic, 4, test.pvalue],
        rtol=1e-7,
    )


def test_the_likelihood_ratio(data):
    ours, theirs = (
        make(FORMULA, data)
        .fit(cov_type="nonrobust")
        .compare_lr_test(make("lo ~ I(x + z)", data).fit())
        for make in (ismf.intreg, smf.ols)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-7)


@pytest.mark.parametrize("kind", ["nonrobust", "HC1"])
def test_the_covariance_between_equations(data, kind):
    """The mid is the mean of the two ends, so its covariance follows from their joint one."""
    ends = ismf.minmax("[lo, hi] ~ x + z", data).fit(kind)
    mean = np.hstack([np.eye(3), np.eye(3)]) / 2
    mid = smf.ols("I((lo + hi) / 2) ~ x + z", data).fit(cov_type=kind)
    close(mean @ ends.cov_params().to_numpy() @ mean.T, mid.cov_params())
    close(ends.t_test("lower:x / 2 + upper:x / 2 = 2").pvalue, mid.t_test("x = 2").pvalue, 1e-8)
    close(ends.t_test("x").effect, ends.params[:, "x"])
    close(ends.wald_test_terms().table.statistic["z"], ends.wald_test("lower:z, upper:z").statistic)
    close(ends.conf_int()["upper"], ends.conf_int().loc["upper"])


def test_marginal_effects_on_a_median_are_those_of_a_log_link(data):
    fit = ismf.intreg("[lo, hi] ~ x + z", data, "lognormal").fit(small_sample=False)
    peer = sm.Poisson(np.arange(60) % 7, sm.add_constant(data[["x", "z"]]).to_numpy()).fit(disp=0)
    peer._results.params = fit.params.to_numpy()
    peer._results.normalized_cov_params = fit.cov_params().to_numpy()
    ours, theirs = fit.get_margeff().summary_frame(), peer.get_margeff().summary_frame()
    assert list(ours) == [name.replace("Cont.", "Conf.") for name in theirs]
    close(ours, theirs, 1e-6)


def test_other_packages_tables(data, tmp_path):
    maketables = pytest.importorskip("maketables")
    fits = [
        ismf.intreg("[lo, hi] ~ x + g", data).fit(),
        ismf.cm("[lo, hi] ~ z + x", data).fit(),
        ismf.svr("lo ~ x", data, lam=1e-8).fit().bootstrap(20),
    ]
    table = summary_col([*fits, smf.ols("lo ~ x", data).fit()]).tables[0]
    assert list(table.loc["x"])[:3] == [f"{fit.params['x']:.4f}" for fit in fits]
    fits += [ismf.svr("[lo, hi] ~ x", data, lam=0.01).fit()]  # only the plug-in can read this
    word = maketables.ETable(fits)
    assert f"{fits[3].params['x']:.3f}" in word.df.iloc[0, 3]
    for fit in fits[:3]:
        assert f"{fit.params['x']:.3f}" in word.df.to_string()
        assert f"({fit.bse['x']:.3f})" in word.df.to_string()
    word.save(type="docx", file_name=str(tmp_path / "table.docx"), show=False)
    assert (tmp_path / "table.docx").stat().st_size
    with pytest.raises(ism.UnavailableError, match="compare"):
        summary_col(fits[3])
