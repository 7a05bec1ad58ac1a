import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.support import close, peer_cases, peer_data, printed, seeds


@peer_cases("peers/coefbounds.json")
def test_coefbounds(case):
    settings, data = case["settings"], peer_data(case["data_file"]).replace(np.inf, 100)
    for name in (name[:-3] for name in list(data) if name.endswith("_lo")):
        data[f"{name}_mid"] = (data[f"{name}_lo"] + data[f"{name}_hi"]) / 2
    fit = ismf.bounds("[{response}_lo, {response}_hi] ~ {rhs}".format(**settings), data).fit()
    for end in ("lower", "upper"):
        np.testing.assert_allclose(fit.params[end], list(case["values"][end].values()), rtol=1e-8)


@seeds(5)
def test_every_corner_response(seed):
    rng = np.random.default_rng(seed)
    x, new, w = rng.normal(size=(7, 2)), rng.normal(size=(3, 2)), rng.uniform(0.5, 2, 7)
    y = np.sort(rng.normal(size=(7, 2)), axis=1)
    corners = [sm.WLS(c, sm.add_constant(x), w).fit() for c in itertools.product(*y)]
    fit = ism.Bounds(y, x, weights=w).fit()
    coef = np.array([corner.params for corner in corners])
    for ours, theirs in ((fit.params, coef), (fit.predict(new), coef @ sm.add_constant(new).T)):
        close(ours.T, [theirs.min(axis=0), theirs.max(axis=0)])
    steepest = corners[np.argmax(coef[:, 1])]
    close(fit.bse.loc["x1", "upper"], steepest.HC1_se[1])


def test_the_critical_value_runs_from_two_sided_to_one_sided(data):
    for formula, tail in (("lo ~ x", 0.025), ("[lo - 9, lo + 9] ~ 1", 0.05)):
        fit = ismf.bounds(formula, data).fit()
        close(fit.conf_int()[1], fit.params.upper + stats.norm.isf(tail) * fit.bse.upper)


def test_the_band_at_zero_is_that_of_the_intercept(data):
    fit = ismf.bounds("[lo, hi] ~ x", data).fit()
    frame = fit.get_prediction({"x": [0, 1, 0]}).summary_frame()
    close(frame.loc[2], [*fit.params.loc["Intercept"], *fit.conf_int().loc["Intercept"]])
    close(fit.bootstrap(400).bse, fit.bse, 0.15)


def test_open_ends_are_refused_with_advice():
    with pytest.raises(ism.InputError, match=r"open end in rows.*State a limit"):
        ismf.bounds("[income_lo, income_hi] ~ age", ism.datasets.load_income())


def test_the_summary_prints_the_bounds_and_their_limits(data):
    fit = ismf.bounds("[lo, hi] ~ x", data).fit()
    shown = printed(fit.summary(0.1))
    close(shown["x"], [*fit.params.loc["x"], *fit.bse.loc["x"], *fit.conf_int(0.1).loc["x"]])
    close(shown["Mean width"], [(data.hi - data.lo).mean()])
