"""Every default estimate lies inside its own default interval and band.

The models for ranges are in test_range_defaults.py, and svr and bounds in test_slack.py.
"""

import numpy as np
import pandas as pd
import pytest

import intervalstats.formula.api as ismf
from tests.support import seeds


def skewed_brackets(seed):
    """Few rows or more, in fine or coarse brackets, of which the top one is open."""
    rng, n, step = np.random.default_rng(seed), (24, 90)[seed % 2], (0.2, 1)[seed // 2 % 2]
    data = pd.DataFrame({"x": rng.normal(size=n), "g": np.resize([*"ab"], n)})
    y = 1 + np.exp(data.x / 3 + rng.normal(0, 0.7, n))
    lower = np.minimum(np.floor(y / step) * step, 4)
    return data.assign(lo=lower, hi=np.where(lower < 4, lower + step, np.inf))


def inside(values, limits):
    values, (low, high) = np.asarray(values), np.asarray(limits).T
    return ((low - 1e-9 <= values) & (values <= high + 1e-9)).all()


@pytest.mark.parametrize("dist", ["normal", "logistic", "lognormal", "weibull"])
@seeds(6)
def test_intreg(dist, seed):
    data = skewed_brackets(seed)
    design = [{}, {"weights": np.exp(data.x / 2)}, {"groups": np.arange(len(data)) // 3}][seed % 3]
    formula = "[lo, hi] ~ x + g" + " | x" * (seed == 5)
    fit, new = ismf.intreg(formula, data, dist=dist, **design).fit(), data.assign(x=3 * data.x)
    for each in (fit, fit.bootstrap(20))[: 1 + (seed == 1)]:
        tidy, effects = each.tidy(), each.get_margeff().summary_frame()
        assert inside(tidy.estimate, tidy[["conf_low", "conf_high"]])
        assert inside(each.predict(new), each.get_prediction(new).conf_int())
        assert inside(effects["dy/dx"], effects.filter(like="Conf"))


@pytest.mark.parametrize(
    ("name", "terms"), [("phreg", "x + g"), ("ordinal", "x + g"), ("intreg", "x + (1 | unit)")]
)
@seeds(4)
def test_free_baselines_and_random_effects(name, terms, seed):
    data = skewed_brackets(seed)
    fit = getattr(ismf, name)(f"[lo, hi] ~ {terms}", data.assign(unit=data.index // 4)).fit()
    assert inside(fit.params, fit.conf_int())
    if name == "intreg":
        assert inside(fit.predict(), fit.get_prediction().conf_int())


@seeds(2)
def test_range_svr(seed):
    data = skewed_brackets(seed).replace(np.inf, 7)
    fit = ismf.range_svr("[lo, hi] ~ x", data, kernel="gaussian", cv=2).fit().bootstrap(8)
    frame = fit.get_prediction().summary_frame()
    for end in ("lower", "upper"):
        assert inside(frame[end], frame.filter(like=f"{end}_ci"))


@seeds(6)
def test_lir(seed):
    data = skewed_brackets(seed)[:40]
    fit, new = ismf.lir("[lo, hi] ~ x", data).fit(), data[:5].assign(x=[-9, -1, 0, 1, 9])
    assert inside(fit.params, fit.param_ranges)
    assert inside(fit.predict(new), fit.get_prediction(new).conf_int())
