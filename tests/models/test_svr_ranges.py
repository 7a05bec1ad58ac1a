"""What the intervals leave open, and the inference that allows for it."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests import twins
from tests.support import close, printed, seeds

KERNELS = {
    "linear": {},
    "polynomial": {},
    "gaussian": {"sigma": 1.0},
    "laplacian": {"sigma": 1.0},
}
LOSSES = ["squared", "absolute", "huber"]


def tiny(seed, n=7):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(n + 4, 2)), np.sort(rng.normal(3, 1, size=(n, 2)), axis=1)
    x[1] = x[0]
    return x, y, rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("kernel", KERNELS)
@seeds(2)
def test_ranges_are_the_extremes_over_every_corner_response(seed, kernel, scale):
    x, y, w = tiny(seed)
    fit = ism.SVR(
        y, x[:7], kernel=kernel, lam=0.03, scale=scale, weights=w, **KERNELS[kernel]
    ).fit()
    p, z, centre = w / w.sum(), x, 0
    if scale:
        z, centre = x - p @ x[:7], p @ y.mean(axis=1)
        z /= np.sqrt(p @ z[:7] ** 2)
    k, corners = twins.gram(kernel, z), np.array(list(itertools.product(*y))).T
    f = centre + k[:, :7] @ np.linalg.solve(k[:7, :7] + np.diag(0.03 / p), corners - centre)
    close(fit.predict_range(x).T, [f.min(axis=1), f.max(axis=1)], 1e-7)
    if kernel == "linear":
        coef = np.linalg.lstsq(np.column_stack([np.ones(11), x]), f, rcond=None)[0]
        close(fit.param_ranges.T, [coef.min(axis=1), coef.max(axis=1)], 1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
@seeds(6)
def test_both_rules_lie_within_the_ranges(seed, kernel):
    x, y, w = tiny(seed, 30)
    options = {"kernel": kernel, "lam": 10.0 ** -(seed % 4), "weights": w, **KERNELS[kernel]}
    options |= {"intercept": seed % 3 > 0, "rank": 5 if seed == 5 and kernel != "linear" else None}
    for rule in ("minimax", "minimin"):
        fit = ism.SVR(y, x[:30], rule, **options).fit()
        pairs = [(fit.predict(x), fit.predict_range(x))]
        if kernel == "linear":
            pairs.append((fit.params, fit.param_ranges))
        for value, ranges in pairs:
            assert value.between(ranges.lower - 1e-6, ranges.upper + 1e-6).all()


def test_an_open_end_frees_only_the_sides_that_it_moves():
    data = pd.DataFrame({"lo": [0, 1, 2, 3], "hi": [1, 2, 3, np.inf], "g": [*"aabb"]})
    fit = ismf.svr("[lo, hi] ~ 0 + g", data, "minimin", lam=0.5, scale=False).fit()
    close(fit.param_ranges, [[0.25, 0.75], [1.25, np.inf]])  # half of each group's mean
    boot = ismf.svr("[lo, hi] ~ g", pd.concat([data] * 10), "minimin").fit().bootstrap(20)
    assert np.isinf(boot.conf_int()).to_numpy().tolist() == [[False, False], [False, True]]
    assert any("open end" in note and "intreg" in note for note in boot.summary().notes)
    assert boot.plot().has_data()


def test_the_summary_shows_the_ranges_and_says_what_they_are(wine):
    fit = ismf.svr("[ql, qh] ~ alcohol", wine).fit()
    assert "_smoother" not in vars(fit)  # nothing is worked out until it is asked for
    assert printed(fit.summary())["alcohol"] == [fit.params["alcohol"], *fit.param_ranges.iloc[1]]
    assert "intreg narrows it" in fit.summary().notes[0]
    other = ismf.svr("[ql, qh] ~ alcohol", wine, loss="absolute", lam=fit.lam).fit()
    close(other.param_ranges, fit.param_ranges)
    assert "squared loss" in other.summary().notes[0]


def test_the_squared_loss_has_the_limits_of_bounds_whatever_the_rule_and_penalty(data):
    formula = "[lo, hi] ~ x + g"
    expected = ismf.bounds(formula, data).fit()
    first, *others = (
        ismf.svr(formula, data, rule, lam=lam).fit().bootstrap(300)
        for rule, lam in (("minimax", 1e-3), ("minimin", 10))
    )
    close(others[0].conf_int(), first.conf_int(), 1e-6)
    assert (
        abs(first.conf_int() - expected.conf_int()).max(axis=1) < 0.4 * expected.bse.upper
    ).all()
    at_zero = first.get_prediction({"x": [0], "g": ["u"]}).conf_int()
    close(at_zero.iloc[0], first.conf_int().loc["Intercept"], 1e-6)


def test_exact_data_have_nothing_to_widen(data):
    fit = ismf.svr("lo ~ x", data, lam=1e-6).fit().bootstrap(300)
    close(fit.conf_int().T, [fit.params + k * 1.959964 * fit.bse for k in (-1, 1)], 1e-4)
    np.testing.assert_allclose(fit.bse, smf.ols("lo ~ x", data).fit().HC1_se, rtol=0.15)


@pytest.mark.parametrize("groups", [None, np.arange(60) // 5])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_p_value_inverts_the_interval(data, loss, groups):
    fit = ismf.svr("[lo, hi] ~ x + z + g", data, loss=loss, lam=0.01, groups=groups).fit()
    fit = fit.bootstrap(30)
    for name, (low, high) in fit.conf_int(0.1).iterrows():
        test = fit.t_test([f"{name} = {low}", f"{name} = {high}"])
        close(test.pvalue, [0.1, 0.1], 1e-6)
        assert fit.wald_test(f"{name} = {low}").pvalue >= 0.1 - 1e-3
    close(fit.pvalues, fit.t_test(np.eye(5)).pvalue)
    close(fit.tidy()[["conf_low", "conf_high"]], fit.conf_int())
    close(fit.get_margeff("x").summary_frame().iloc[0, -2:], fit.conf_int().loc["x"], 1e-6)
    assert printed(ism.compare([fit]))["x (std err)"] == list(fit.conf_int().loc["x"])


@pytest.mark.parametrize("rule", ["minimax", "minimin"])
@pytest.mark.parametrize("loss", LOSSES)
def test_unequal_detection_limits_make_no_effect(rule, loss):
    y, g = np.random.default_rng(0).normal(10, 2, 2000), np.arange(2000) % 2
    limit = np.where(g, 11, 8)
    data = {"lo": np.where(y < limit, 0, y), "hi": np.maximum(y, limit), "g": g}
    fit = ismf.svr("[lo, hi] ~ g", data, rule, loss, lam=1e-4).fit().bootstrap(15)
    assert fit.pvalues["g"] > 0.5
    assert fit.wald_test_terms().table.pvalue["g"] > 0.5
    own = fit.conf_int(0.2, target="fit").loc["g"]
    assert own.prod() > 0  # the rule's own fit does find one
    close(own, np.quantile(fit.bootstrap_params["g"], [0.1, 0.9], method="weibull"))
    assert "do not hold" in fit.summary(target="fit").notes[0]


def test_a_band_widens_away_from_the_data(wine):
    fit = ismf.svr("[ql, qh] ~ alcohol", wine, kernel="gaussian", lam=0.01, sigma=1).fit()
    boot, new = fit.bootstrap(20), {"alcohol": [10, 20]}
    near, far = np.diff(boot.get_prediction(new).conf_int()).ravel()
    assert far > 1.5 * near
    legend = [text.get_text() for text in boot.plot().get_legend().get_texts()]
    assert legend == ["fitted", "range left open", "sampling variation", "95% confidence band"]
    assert len(fit.plot(show_range=False).collections) == len(fit.plot().collections) - 1


def test_a_coefficient_that_the_rows_cannot_identify_has_no_useful_limits(data):
    fit = ismf.svr("lo ~ x + I(2 * x) + z", data, lam=0.01).fit().bootstrap(20)
    width = fit.conf_int()[1] - fit.conf_int()[0]
    assert width["x"] > 100 * width["z"]


def test_bounds_test_the_coefficient_and_not_its_ends(data):
    fit = ismf.bounds("[lo, hi] ~ x + g", data, groups=np.arange(60) // 3).fit()
    low, high = fit.conf_int().loc["x"]
    close(fit.t_test(f"x = {low}, x = {high}").pvalue, [0.05, 0.05], 1e-6)
    close(np.diag(fit.cov_params()) ** 0.5, fit.bse.T.to_numpy().ravel())
    exact, ols = (
        ismf.bounds("lo ~ x + g", data).fit(),
        smf.ols("lo ~ x + g", data).fit(cov_type="HC1"),
    )
    close(
        exact.wald_test_terms().table.statistic["g"],
        ols.wald_test(np.eye(4)[1:3], scalar=True).statistic,
    )


def test_the_summary_prints_each_statistic_as_computed_by_hand(data):
    fit = ismf.svr("[lo, hi] ~ x", data, "minimin", lam=0.1, scale=False).fit()
    f, shown = fit.fittedvalues, printed(fit.summary())
    near, far = (f - f.clip(data.lo, data.hi)).abs(), np.maximum(data.hi - f, f - data.lo)
    expected = {
        "Lower risk": (near**2).mean(),
        "Upper risk": (far**2).mean(),
        "Support vectors": (near > 0).sum(),
        "Objective": (near**2).mean() + 0.1 * fit.params @ fit.params,
        "lambda": 0.1,
    }
    assert {label: shown[label][0] for label in expected} == pytest.approx(expected)
