"""Ends that are codes for no limit, and rows that have no limit at all."""

import re

import numpy as np
import pandas as pd
import pytest

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.design.support import design, refuses
from tests.support import close, peer_data

INF = np.inf


def bids(code=999):
    frame = pd.DataFrame({"lo": [1, 2, 5, 5, 20, 50], "hi": [2, 5, 20, code, code, code]})
    return frame.assign(t=ism.Intervals(frame.lo, frame.hi).to_pandas(), x=range(6))


def remedies(raised):
    return re.search(r"write (.*) for that end.*write (.*?\))\. ", str(raised.value)).groups()


@pytest.mark.parametrize("code", [99, 999, 999.9, 9_999_999])
@pytest.mark.parametrize("term", ["[lo, hi]", "t"])
def test_both_readings_of_nines_can_be_stated(code, term):
    with refuses(f"is {code} in rows 3, 4 and 5, with 3 different lower ends") as raised:
        design(f"{term} ~ x", bids(code))
    for end, top in zip(remedies(raised), (INF, code), strict=True):
        close(design(f"[lo, {end}] ~ x", bids(code)).sample.upper, [2, 5, 20, top, top, top])


def test_nines_at_the_lower_end():
    data = pd.DataFrame({"the low": -bids().hi, "hi": -bids().lo})
    with refuses("lower end .* is -999") as raised:
        design("[`the low`, hi] ~ 1", data)
    for end, bottom in zip(remedies(raised), (-INF, -999), strict=True):
        assert design(f"[{end}, hi] ~ 1", data).sample.lower[-1] == bottom


@pytest.mark.parametrize(
    "formula",
    [
        "[np.log(lo), np.log(hi)] ~ x",
        "[lo / 10, hi / 10] ~ x",
        "[lower(t), upper(t)] ~ x",
        "x ~ [lo, hi]",
        "x ~ t",
        "x ~ mid([lo, hi])",
    ],
)
def test_nines_are_found_wherever_the_interval_stands(formula):
    with refuses("may hold a code"):
        design(formula, bids())


def test_nines_are_not_described_as_real():
    with refuses("may hold a code") as raised:
        ism.describe(bids(), "[lo, hi]")
    assert ism.describe(bids(), f"[lo, {remedies(raised)[0]}]")["open"].item() == 3


def test_nines_in_arrays():
    ends = bids()[["lo", "hi"]].to_numpy()
    with refuses("a limit such as 999.001"):
        ism.IntReg(ends)
    assert len(ism.IntReg(np.where(ends == 999, 999.001, ends)).sample) == 6


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("[lo, np.minimum(hi, 999)] ~ x", bids(INF)),
        ("[lo, hi.clip(upper=999)] ~ x", bids(5000)),
        ("[lo, hi.fillna(999)] ~ x", bids().assign(hi=[2, 5, 20, None, None, None])),
        ("[lo, 999] ~ x", bids()),
        ("x ~ C(t)", bids()),
        ("[lo, hi] ~ x", bids().assign(lo=[1, 2, 5, 500, 500, 500])),  # a bracket
        ("[lo, hi] ~ x", bids().assign(hi=[2, 5, INF, 999, 999, 999])),
        ("[lo, hi] ~ x", bids().assign(hi=[90, 97, 98, 99, 99, 99])),  # humidity
    ],
)
def test_nines_that_are_no_code(formula, data):
    assert len(design(formula, data).sample) == 6


def test_the_code_in_a_published_survey():
    data = peer_data("kakadu.csv")
    coded = data.replace(INF, 999)
    with refuses("with 4 different lower ends") as raised:
        ismf.intreg("[wtp_lo, wtp_hi] ~ age", coded)
    fit = ismf.intreg(f"[wtp_lo, {remedies(raised)[0]}] ~ age", coded).fit()
    close(fit.params, ismf.intreg("[wtp_lo, wtp_hi] ~ age", data).fit().params)


@pytest.mark.parametrize("dist", ["normal", "lognormal"])
def test_a_row_that_is_open_at_both_ends_is_not_counted(dist):
    data = bids(INF)[["lo", "hi"]]
    padded = pd.concat([data, pd.DataFrame({"lo": [-INF] * 2, "hi": INF})], ignore_index=True)
    fit, plain = (ismf.intreg("[lo, hi] ~ 1", each, dist=dist).fit() for each in (padded, data))
    assert fit.nobs == 6
    close([fit.bic, *fit.bse], [plain.bic, *plain.bse])
    assert "Rows dropped: 2 (open at both ends)" in str(fit.summary())


def test_a_model_that_assumes_nothing_keeps_such_a_row():
    data = bids(INF).assign(lo=[1, 2, 5, 5, 20, -INF])
    assert len(ismf.lir("[lo, hi] ~ x", data).sample) == 6
