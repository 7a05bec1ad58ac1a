import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.support import shared

plt.switch_backend("Agg")


@pytest.fixture
def wine():
    return ism.datasets.load_wine()


@pytest.fixture
def bp():
    return ism.datasets.load_blood_pressure()


@pytest.fixture
def data():
    """An interval response [lo, hi], an interval [a, b], numbers x and z, and a factor g."""
    rng, n = np.random.default_rng(1), 60
    x, z, centre = rng.normal(size=n), rng.uniform(1, 3, n), rng.normal(5, 2, n)
    radius, g = rng.uniform(0.2, 1, n), np.resize(["u", "v", "w"], n)
    mid = 10 + 2 * x + centre + (g == "v") + rng.normal(size=n)
    spr = 0.3 + 0.5 * radius + rng.uniform(0, 0.4, n)
    ends = {"lo": mid - spr, "hi": mid + spr, "a": centre - radius, "b": centre + radius}
    return pd.DataFrame({**ends, "x": x, "z": z, "g": g}, index=range(100, 100 + n))


@pytest.fixture(params=["svr", "ls"])
def family(request):
    """One quick estimator from each family, as a function of a formula and data."""
    settings = {"svr": {"lam": 1e-3}, "ls": {}}[request.param]

    def fit(formula, data, variables=None, **options):
        namespace = {"make": getattr(ismf, request.param), "np": np, "pd": pd, **(variables or {})}
        call = eval("lambda *args, **kwargs: make(*args, **kwargs)", namespace)
        return call(formula, data, **settings, **options).fit()

    return fit


@pytest.fixture
def case(request):
    """One of a peer's answers; see ``peer_cases``."""
    shared("reference/peers")
    return request.param


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
