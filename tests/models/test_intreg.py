import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats

import intervalstats as ism
import intervalstats.formula.api as ismf
from intervalstats.solvers.distributions import Logistic, Normal, row_terms
from tests.support import close, peer_cases, peer_data, seeds

LAWS = {"normal": stats.norm, "logistic": stats.logistic, "lognormal": stats.norm}


def peer_model(case):
    settings, data = case["settings"], peer_data(case["data_file"])
    weights = data.weight / data.weight.mean() if settings.get("weights") else None
    formula = "[{response}_lo, {response}_hi] ~ {rhs}".format(**settings)
    dist = settings.get("dist", "normal").replace("gaussian", "normal")
    return ismf.intreg(formula, data, dist, weights=weights)


def agree(ours, theirs):
    names = [
        name.replace("[T.", "").replace("]", "").replace("Intercept", "(Intercept)")
        for name in ours.index
    ]
    np.testing.assert_allclose(ours, [theirs[name] for name in names], rtol=1e-6)


@peer_cases("peers/survreg.json")
def test_survreg(case):
    model, values = peer_model(case), case["values"]
    fit = model.fit("nonrobust")
    agree(fit.params, values["coef"])
    agree(fit.bse, values["se"])
    expected = [values[key] for key in ("scale", "loglik", "loglik_intercept_only")]
    np.testing.assert_allclose([fit.scale, fit.llf, fit.llnull], expected, rtol=1e-6)
    band = fit.get_prediction().conf_int()[:5]
    band = np.log(band) if model.dist == "lognormal" else band
    close(band.mean(axis=1), values["linear_predictor_first5"], 1e-6)
    close(
        np.diff(band)[:, 0] / 2 / stats.norm.ppf(0.975), values["linear_predictor_se_first5"], 1e-6
    )
    if "refit_robust_se" in values:
        agree(model.fit("HC0").bse, values["refit_robust_se"])
    if "refit_cluster_se" in values:
        clustered, g = (
            model.fit("cluster", {"groups": case["settings"]["cluster"]}),
            values["n_clusters"],
        )
        agree(clustered.bse * np.sqrt((g - 1) / g), values["refit_cluster_se"])


@peer_cases("peers/gretl.json")
def test_gretl(case):
    model, values = peer_model(case), case["values"]
    agree(model.fit().params, values["coef"])
    agree(model.fit("HC0").bse, values["robust_se"])
    if "cluster_se" in values:
        agree(
            model.fit("cluster", {"groups": case["settings"]["cluster"]}).bse, values["cluster_se"]
        )


@peer_cases("peers/penaltylearning.json")
def test_minimin_svr_matches_penaltylearning(case):
    settings, data = case["settings"], peer_data(case["data_file"])
    if settings["regularization"]:
        pytest.skip("an L1 penalty is another estimator")
    # A margin narrows each interval, which is well defined when every row is open.
    formula = "[{response}_lo + {margin}, {response}_hi - {margin}] ~ ".format(**settings)
    fit = ismf.svr(formula + "+".join(settings["predictors"]), data, "minimin", lam=1e-11).fit()
    agree(fit.params, case["values"]["coef"])
    close(fit.risk_bounds.lower, case["values"]["mean_loss"], 1e-8)


def test_three_brackets_by_hand():
    # A quarter below 0 and a quarter above 2 put the quartiles there.
    fit = ism.IntReg([[-np.inf, 0], [0, 2], [0, 2], [2, np.inf]]).fit()
    close([*fit.params, fit.scale, fit.llf], [1, 1 / stats.norm.ppf(0.75), -6 * np.log(2)])


def test_exact_rows_give_least_squares(data):
    fit, ols = ismf.intreg("lo ~ x + z", data).fit(), smf.ols("lo ~ x + z", data).fit()
    close([*fit.params, fit.llf, fit.aic], [*ols.params, ols.llf, ols.aic + 2])
    close(fit.bic, ols.bic + np.log(len(data)))
    close(fit.tvalues, ols.tvalues * np.sqrt(ols.nobs / ols.df_resid))
    close(fit.llr, ols.compare_lr_test(smf.ols("lo ~ 1", data).fit())[0])
    close(ismf.intreg("lo ~ x + z", data).fit("HC0").bse, ols.HC0_se)
    narrow = ismf.intreg("[lo, lo + 1e-9] ~ x + z", data).fit()
    close([narrow.params, narrow.bse], [fit.params, fit.bse], 1e-8)


def mixed(seed, n=80):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    y, kind = np.exp(1 + x / 3 + rng.normal(0, 0.4, n)), rng.integers(4, size=n)
    lo = np.select([kind == 0, kind == 1], [y, -np.inf], np.floor(y))
    hi = np.select([kind == 0, kind == 2], [y, np.inf], np.ceil(y))
    return pd.DataFrame({"lo": lo, "hi": hi, "x": x, "w": rng.uniform(0.5, 2, n)})


@pytest.mark.parametrize("dist", LAWS)
@seeds(3)
def test_against_a_general_optimiser(dist, seed):
    data = mixed(seed)

    def deviance(theta):
        law = LAWS[dist](theta[0] + theta[1] * data.x, np.exp(theta[2]))
        if dist == "lognormal":
            law = stats.lognorm(np.exp(theta[2]), scale=np.exp(theta[0] + theta[1] * data.x))
        chance = np.where(data.lo == data.hi, law.pdf(data.lo), law.cdf(data.hi) - law.cdf(data.lo))
        return -data.w @ np.log(chance + 1e-300) / data.w.mean()

    fit, found = (
        ismf.intreg("[lo, hi] ~ x", data, dist, weights="w").fit(),
        optimize.minimize(deviance, [2, 0, 0]),
    )
    close([*fit.params, np.log(fit.scale)], found.x, 1e-5)
    close(fit.llf, -found.fun)


@pytest.mark.parametrize("dist", LAWS)
def test_the_expectation_within_a_bracket(dist):
    data = mixed(0)
    fit = ismf.intreg("[lo, hi] ~ x", data, dist).fit()
    found = fit.predict_conditional(data[:10])
    for k, row in data[:10].iterrows():
        centre = fit.fittedvalues[k]
        law = (
            stats.lognorm(fit.scale, scale=centre)
            if dist == "lognormal"
            else LAWS[dist](centre, fit.scale)
        )
        lower = max(row.lo, law.support()[0])
        close(
            found[k],
            row.lo if row.lo == row.hi else law.expect(lb=lower, ub=row.hi, conditional=True),
            1e-6,
        )
    close(fit.predict_conditional()[:10], found)


def test_prediction_intervals(data):
    fit = ismf.intreg("[lo, hi] ~ x", data).fit()
    frame = fit.get_prediction({"x": [0, np.nan]}).summary_frame(0.1)
    reach = stats.norm.ppf(0.95) * np.array([fit.bse.iloc[0], np.hypot(fit.bse.iloc[0], fit.scale)])
    close(frame.loc[0, ["mean_ci_upper", "obs_ci_upper"]], fit.params.iloc[0] + reach)
    assert frame.loc[1].isna().all()


@pytest.mark.parametrize("law", [Normal(), Logistic()])
@pytest.mark.parametrize("width", [1e-12, 1e-4, 0.01, 0.03, 2, np.inf])
@pytest.mark.parametrize("lower", [-0.7, 3, 38])
def test_the_likelihood_keeps_its_digits_in_tails_and_slivers(law, lower, width):
    tail = (
        (lambda u: mpmath.ncdf(-u))
        if isinstance(law, Normal)
        else (lambda u: 1 / (1 + mpmath.exp(u)))
    )

    def value(eta, theta):
        return mpmath.log(
            tail(theta * lower - eta) - tail(theta * (mpmath.mpf(lower) + width) - eta)
        )

    with mpmath.workdps(50):
        orders = (0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)
        expected = [float(mpmath.diff(value, (0, 1), order)) for order in orders]
    terms = row_terms(law, *np.array([[lower], [lower + width], [width], [0]]), 1.0)
    np.testing.assert_allclose(np.ravel(terms), expected, rtol=1e-7, atol=1e-7)


def test_units_and_origin_do_not_matter():
    data = mixed(1)
    fit = ismf.intreg("[lo, hi] ~ x", data).fit()
    again = ismf.intreg("[lo * 1e-6 + 3, hi * 1e-6 + 3] ~ I(x * 5 + 2e6)", data).fit()
    close(
        [again.params.iloc[1] * 5e6, again.bse.iloc[1] * 5e6], [fit.params["x"], fit.bse["x"]], 1e-7
    )


def test_a_large_sample_starts_from_a_subsample():
    data = mixed(2, 40)
    many = ismf.intreg("[lo, hi] ~ x", pd.concat([data] * 800)).fit()
    close(many.params, ismf.intreg("[lo, hi] ~ x", data).fit().params)


@pytest.mark.parametrize("dist", ["normal", "logistic"])
@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("[lo, inf] ~ x", "open on the same side"),
        (
            "[lo, np.where(g == 'w', inf, hi)] ~ x + g",
            r"separation. Moving 'g\[T.w\]' .* rows 102, 105",
        ),
        ("[x - z, x + 1] ~ x", "one line passes through every interval"),
        ("[np.floor(x), np.ceil(x)] ~ x", "one line passes through every interval"),
        ("I(2 * x) ~ x", "one line passes through every interval"),
        ("[np.where(z > 2, 1, -inf), np.where(z > 2, inf, 1)] ~ x", "one threshold"),
        ("[np.where(z > 2, z, -inf), np.where(z > 2, inf, z)] ~ x", "scale grows"),
    ],
)
def test_no_maximum(data, formula, cause, dist):
    with pytest.raises(ism.NoMaximumError, match=cause):
        ismf.intreg(formula, data, dist).fit()


def test_refusals(data):
    with pytest.raises(ism.InputError, match="not above zero in rows"):
        ismf.intreg("[x, x] ~ z", data, "lognormal")
    with pytest.raises(ism.InputError, match="groups"):
        ismf.intreg("[lo, hi] ~ z", data).fit("cluster")
    with pytest.raises(ism.InputError, match="collinear"):
        ismf.intreg("[lo, hi] ~ z + I(2 * z)", data).fit()


def test_a_model_from_frames_keeps_their_names(data):
    fit = ism.IntReg(data[["lo", "hi"]], data[["x"]]).fit()
    close(fit.predict_conditional(data), fit.predict_conditional())
    assert fit.model.endog_names == "[lo, hi]"
