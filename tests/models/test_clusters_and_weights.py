"""Clusters and weights mean the same in formulas, replicates and folds."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.support import close

FORMULA = "[lo, hi] ~ x"


@pytest.fixture
def clustered():
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(20), 25)
    x = rng.normal(size=20)[cluster]
    y = x + rng.normal(size=20)[cluster] + rng.normal(0, 0.1, 500)
    return pd.DataFrame({"id": cluster, "x": x, "y": y, "lo": y - 0.01, "hi": y + 0.01})


def test_least_squares_errors_allow_for_the_models_groups(clustered):
    ols = smf.ols("y ~ x", clustered).fit("pinv", "cluster", {"groups": clustered.id}, use_t=True)
    fit = ismf.cm(FORMULA, clustered, groups="id").fit()
    close(fit.cov_params(), ols.cov_params())
    close(fit.conf_int(), ols.conf_int())
    assert "allow for 20 clusters" in str(fit.summary())
    close(ismf.bounds("y ~ x", clustered, groups="id").fit().bse["lower"], ols.bse)


def test_a_likelihoods_clusters_carry_over(clustered):
    fit = ismf.intreg(FORMULA, clustered).fit("cluster", {"groups": "id"})
    close(ismf.intreg(FORMULA, clustered, groups="id").fit().bse, fit.bse)
    close(fit.bootstrap(20).bse, fit.bootstrap(20, groups="id").bse)


def test_the_band_of_bounds_follows_the_bootstraps_clusters(clustered):
    fit = ismf.bounds(FORMULA, clustered).fit().bootstrap(5, groups="id")
    expected = ismf.bounds(FORMULA, clustered, groups="id").fit().conf_int().loc["Intercept"]
    close(fit.get_prediction({"x": [0]}).conf_int().iloc[0], expected)


def test_folds_follow_any_models_groups(clustered):
    plain, grouped = ismf.cm(FORMULA, clustered), ismf.cm(FORMULA, clustered, groups="id")
    close(ism.cross_validate([plain, grouped]).mse, [*ism.cross_validate(grouped).mse] * 2)
    with pytest.raises(ism.InputError, match="different groups"):
        ism.cross_validate([grouped, ismf.cm(FORMULA, clustered, groups=clustered.id // 2)])
    with pytest.raises(ism.InputError, match="different responses"):
        ism.cross_validate([plain, ismf.cm("[2 * lo, 2 * hi] ~ x", clustered)])


@pytest.mark.parametrize("factor", [1e-3, 1e4, 1e20])
def test_the_size_of_sampling_weights_is_no_evidence(data, factor):
    one, other = (ismf.intreg(FORMULA, data, weights=data.z * c).fit() for c in (1, factor))
    close([*other.bse, other.llr], [*one.bse, one.llr], 1e-7)
    close(other.bootstrap(5).bse, one.bootstrap(5).bse, 1e-7)


def test_large_whole_weights_are_pointed_out(family, data):
    notes = (
        family(FORMULA, data, weights=(100 * data.z).round(), weight_type="frequency")
        .summary()
        .notes
    )
    assert any("survey weights" in note for note in notes)


def test_a_level_that_a_replicate_lacks(data):
    data["g"] = ["rare"] + ["common"] * 59
    data.loc[100, ["lo", "hi"]] += 20
    svr = ismf.svr(FORMULA + " + g", data, lam=1e-3).fit().bootstrap(40)
    assert svr.bootstrap_failures > 0
    assert (svr.bootstrap_params["g[T.rare]"] > 10).all()
    lasso = ismf.lasso(FORMULA + " + g", data, lam=0.1).fit().bootstrap(40)
    assert lasso.bootstrap_failures == 0
    assert (lasso.bootstrap_params["mid"].filter(like="g[") == 0).all(axis=1).sum() == (
        svr.bootstrap_failures
    )


def test_a_covariance_is_given_only_where_it_is_valid(data):
    fit = ismf.ls("[lo, hi] ~ [a, b]", data, "M").fit()
    close(np.diag(fit.cov_params()) ** 0.5, fit.bse)
    assert fit.cov_params().loc["mid", "spr"].isna().all(axis=None)
    close(np.diag((drawn := fit.bootstrap(9)).cov_params()) ** 0.5, drawn.bse)
    with pytest.raises(ism.UnavailableError, match="bootstrap"):
        ismf.svr(FORMULA, data, lam=1).fit().cov_params()
