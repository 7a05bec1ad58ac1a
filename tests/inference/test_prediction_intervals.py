import numpy as np
import pandas as pd
import pytest

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.support import close


def skewed(seed, n):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 3, n)
    y = 3 + x**2 + x * rng.exponential(size=n)
    return pd.DataFrame({"x": x, "y": y, "lo": y - rng.random(n) / 9, "hi": y + rng.random(n) / 9})


def test_the_margin_is_an_order_statistic_of_the_held_out_distances(data):
    model, far = ismf.intreg("[lo, hi] ~ x", data, cv=5), []
    for fold in model.estimator.folds(model.sample):
        held = data.iloc[fold.rows]
        f = ismf.intreg("[lo, hi] ~ x", data.drop(held.index)).fit().predict(held)
        far += list(np.maximum(held.hi - f, f - held.lo))
    fit = model.fit()
    limits = fit.predict_interval({"x": [0, np.nan]}, alpha=0.1)
    close(limits.iloc[0], fit.params.iloc[0] + np.array([-1, 1]) * sorted(far)[54])  # ⌈61 · 0.9⌉
    assert limits.iloc[1].isna().all()


@pytest.mark.parametrize("name", ["svr", "intreg", "bounds", "lir", "ls", "lasso", "cm", "minmax"])
def test_a_wrong_model_still_covers(name):
    new = skewed(1, 3000)
    limits = getattr(ismf, name)("[lo, hi] ~ x", skewed(0, 400)).fit().predict_interval(new, 0.1)
    assert 0.86 < ((limits.lower <= new.lo) & (new.hi <= limits.upper)).mean() < 0.94


def test_only_the_open_side_is_infinite():
    data = skewed(0, 300)
    data.loc[data.y > 11, "hi"] = np.inf
    limits = ismf.svr("[lo, hi] ~ x", data, "minimin").fit().predict_interval()
    assert np.isfinite(limits.lower).all() and np.isinf(limits.upper).all()


def test_sampling_weights_give_the_populations_interval():
    population = skewed(0, 20_000)
    chance = np.where(population.y > 12, 0.01, 0.1)  # the wide tail is rarely sampled
    drawn = np.random.default_rng(1).random(20_000) < chance
    options = {"weights": 1 / chance[drawn], "weight_type": "sampling"}
    limits = ismf.cm("y ~ x", population[drawn], **options).fit().predict_interval(population, 0.1)
    assert 0.87 < population.y.between(limits.lower, limits.upper).mean() < 0.94


def test_what_cannot_be_promised_is_refused(data):
    fit = ismf.cm("[lo, hi] ~ x", data, groups=np.arange(60) // 6).fit()
    with pytest.raises(ism.InputError, match=r"too few clusters.*alpha=0.091"):
        fit.predict_interval()
    assert np.isfinite(fit.predict_interval(alpha=0.091)).all(axis=None)
    with pytest.raises(ism.InputError, match="series in time"):
        ismf.cm("[lo, hi] ~ x", data).fit("HAC", {"maxlags": 2}).predict_interval()
