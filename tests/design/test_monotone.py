"""Functions and arithmetic that act on both ends of an interval."""

import numpy as np
import pandas as pd
import pytest

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.support import close


@pytest.fixture
def loads():
    load = ism.parse_intervals(pd.Series(["<50", "120", "200-400", ">1000", None, "0-80", "640"]))
    ends = {
        "lo": [0, 120, 200, 1000, np.nan, 0, 640],
        "hi": [50, 120, 400, np.inf, np.nan, 80, 640],
    }
    return pd.DataFrame({"load": load, "x": [1, -2, 3, 4, 5, 6, 7], **ends})


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("np.log10(load)", "[np.log10(lo), np.log10(hi)]"),
        ("log([lo, hi])", "[log(lo), log(hi)]"),
        ("sqrt(load)", "[sqrt(lo), sqrt(hi)]"),
        ("np.log1p([lo, hi] / 1000)", "[np.log1p(lo / 1000), np.log1p(hi / 1000)]"),
        ("I(2 * np.log(load) - x)", "[2 * np.log(lo) - x, 2 * np.log(hi) - x]"),
        ("I(9 - np.log(load))", "[9 - np.log(hi), 9 - np.log(lo)]"),
        ("I([lo, hi] / x)", "[np.minimum(lo / x, hi / x), np.maximum(lo / x, hi / x)]"),
        ("I(1 / [lo, hi])", "[1 / hi, 1 / lo]"),
        ("I([lo, hi]**0.3)", "[lo**0.3, hi**0.3]"),
        ("I(0.99**[lo, hi])", "[0.99**hi, 0.99**lo]"),
        ("np.clip(load, 0, 5000)", "[lo, np.minimum(hi, 5000)]"),
        ("np.maximum(0, load)", "[lo, hi]"),
    ],
)
def test_both_ends_move(loads, short, long):
    one, other = (ismf.intreg(f"{term} ~ x", loads) for term in (short, long))
    close([one.sample.lower, one.sample.upper], [other.sample.lower, other.sample.upper])
    assert one.design.dropped == {"missing response": 1}


def test_a_predictor_follows_into_new_data_effects_and_folds(data):
    data = data.assign(a=np.exp(data.x), b=np.exp(data.x + data.z))
    data["range"] = ism.Intervals(data.a, data.b).to_pandas()
    terms = "np.log(range)", "np.log([a, b])", "[np.log(a), np.log(b)]"
    *fits, known = (ismf.crm(f"[lo, hi] ~ {term}", data).fit() for term in terms)
    for fit in fits:
        close(fit.predict(data[:5]), known.predict(data[:5]))
        close(fit.get_margeff().margeff, known.get_margeff().margeff)
        close(ism.cross_validate(fit.model), ism.cross_validate(known.model))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("np.log([lo, hi] - 10)", "undefined"),
        ("I(([lo, hi] - 100)**2)", "Write each end"),
        ("I([lo, hi] + load)", "Write each end"),
        ("np.sin(load)", "Work on its ends"),
        ("np.log([hi, lo])", "lower end first"),
    ],
)
def test_what_has_no_such_image_is_refused(loads, term, message):
    with pytest.raises(ism.InputError, match=message):
        ismf.intreg(f"{term} ~ x", loads)


def test_a_code_for_no_limit_is_found_under_a_logarithm():
    data = pd.DataFrame({"y": ism.Intervals([1, 2, 3, 4], [2, 999, 999, 999]).to_pandas()})
    with pytest.raises(ism.InputError, match="may hold a code"):
        ismf.intreg("np.log(y) ~ 1", data)


def test_a_forecast_follows_the_function(data):
    data = data.assign(a=np.exp(data.x), b=np.exp(data.x + data.z), t=range(len(data)))
    data["range"] = ism.Intervals(data.a, data.b).to_pandas()
    terms = "np.log(range)", "np.log([a, b])", "[np.log(a), np.log(b)]"
    *found, known = (ismf.crm(f"{y} ~ lag({y})", data, time="t").fit().forecast(3) for y in terms)
    close(found, [known, known])


def test_an_open_end_is_not_blamed_for_a_negative_one(loads):
    with pytest.raises(ism.InputError, match="the data are not missing"):
        ismf.intreg("np.log(load * x) ~ x", loads.assign(x=[1, -1, 1, -1, 1, 1, 2]))
