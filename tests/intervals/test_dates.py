import datetime
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.support import close

INF, NAN = np.inf, np.nan
ENTRY = ["2020-01-01", "2020-02-01", "2020-02-01", None, "2020-01-01"]
BEFORE = ["2020-01-11", "2020-02-28", "2020-03-01", "2020-05-01", None]
AFTER = ["2020-02-01", "2020-03-01", None, "2020-06-01", None]
DAYS = [[10, 31], [27, 29], [29, INF], [NAN, NAN], [NAN, NAN]]  # 2020 is a leap year


def ends(*args, **options):
    return ism.Intervals.from_pandas(ism.from_dates(*args, **options)).to_frame()


def stamps(text):
    return pd.to_datetime(pd.Series(text))


STORAGE = {
    "text": list,
    "slashes and blanks": lambda text: [f" {(x or '').replace('-', '/')}" for x in text],
    "categories": pd.Categorical,
    "timestamps": stamps,
    "seconds": lambda text: np.array(text, "M8[s]"),
    "objects": lambda text: stamps(text).dt.date,
    "zoned": lambda text: stamps(text).dt.tz_localize("Asia/Tokyo"),
    "polars": lambda text: pl.Series(text).str.to_date(),
    "arrow": lambda text: stamps(text).astype("date32[pyarrow]"),
}


@pytest.mark.parametrize("store", STORAGE.values(), ids=STORAGE)
def test_dates_in_any_storage(store):
    close(ends(*map(store, (BEFORE, AFTER, ENTRY)), missing_end="open"), DAYS)


@pytest.mark.parametrize(
    "origin",
    ["2020-01-01", datetime.date(2020, 1, 1), np.datetime64("2020-01-01"), stamps(ENTRY)[0]],
)
def test_one_origin_for_all_rows(origin):
    close(ends(BEFORE[:2], stamps(AFTER[:2]), origin), [[10, 31], [58, 60]])


@pytest.mark.parametrize(
    ("unit", "length"), [("hours", 35_064), ("weeks", 1461 / 7), ("months", 48), ("years", 4)]
)
def test_units(unit, length):
    close(ends(["1600-01-01"], ["1604-01-01"], "1600-01-01", unit), [[0, length]])


def test_a_missing_date_is_open_only_if_the_user_says_so():
    with pytest.raises(ism.InputError, match=r"missing in row 2\..*missing_end='open'"):
        ism.from_dates(BEFORE, AFTER, ENTRY)
    close(ends(BEFORE, AFTER, ENTRY, missing_end="drop"), [*DAYS[:2], *[[NAN, NAN]] * 3])
    close(ends([NAN], AFTER[:1], ENTRY[0], missing_end="open"), [[-INF, 31]])
    close(ends(BEFORE[:1], [pd.NaT], ENTRY[0], missing_end="open"), [[10, INF]])


def test_columns_are_matched_by_their_index():
    before, after, entry = (pd.Series(x[:2], ["a", "b"]) for x in (BEFORE, AFTER, ENTRY))
    found = ends(before, after[::-1], entry[::-1])
    assert list(found.index) == ["a", "b"]
    close(found, DAYS[:2])


def test_time_elapses_across_zones_and_summer_time():
    night = stamps(["2021-03-28 04:00"]).dt.tz_localize("Europe/Paris")
    close(ends(["2021-03-28T01:30+01:00"], night, "2021-03-28 00:00Z", "hours"), [[0.5, 2]])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((["01/02/2020"], AFTER[:1], ENTRY[0]), "'01/02/2020' in row 0.*format="),
        ((["2020-01"], AFTER[:1], ENTRY[0]), "'2020-01' in row 0"),
        (([43_841], AFTER[:1], ENTRY[0]), "43841 in row 0.*1899-12-30"),
        ((BEFORE[:1], ["9999-12-31"], ENTRY[0]), "year 9999 in row 0"),
        ((AFTER[:1], BEFORE[:1], ENTRY[0]), "after latest in row 0"),
        ((BEFORE[:1], AFTER[:1]), "need an origin"),
        ((BEFORE[:1], AFTER[:1], ""), "origin is missing"),
        ((BEFORE[:1], AFTER[:1], "2020-01-01 00:00Z"), "origin have a time zone"),
        ((BEFORE[:1], [datetime.timedelta(3)], ENTRY[0]), "latest holds durations"),
        ((BEFORE[:1], AFTER[:1], ENTRY[0], "day"), "Did you mean 'days'"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ism.InputError, match=message):
        ism.from_dates(*given)


@pytest.mark.parametrize("kind", ["timestamps", "objects", "zoned", "durations"])
def test_the_advice_for_ends_works_when_followed_to_the_letter(kind):
    first = np.random.default_rng(0).integers(0, 500, 40)
    days, origin = pd.DataFrame({"lo": first, "hi": first + 90}), "2000-01-01"
    data = days.apply(pd.to_timedelta, unit="D")
    if kind != "durations":
        data = (data + pd.Timestamp(origin)).apply(STORAGE[kind])
        origin = STORAGE[kind]([origin])[0]
    with pytest.raises(ism.InputError) as raised:
        ismf.intreg("[lo, hi] ~ 1", data)
    both, one = re.search(r"with (ism.*?)\. For one \w+, (.*) gives", str(raised.value)).groups()

    names = {"ism": ism, "pd": pd, "earliest": data.lo, "latest": data.hi, "origin": origin}
    fit = ismf.intreg("time ~ 1", {"time": eval(both, names)}).fit()
    close(fit.params, ismf.intreg("[lo, hi] ~ 1", days).fit().params)
    # The advice for one column is safe on each end too.
    each = data.apply(lambda column: eval(one, {"pd": pd, "column": column}))
    close(each.hi - each.lo, [90] * 40)


def test_dates_as_text_are_sent_to_from_dates():
    with pytest.raises(ism.InputError, match="from_dates"):
        ismf.intreg("[lo, hi] ~ 1", {"lo": BEFORE[:2], "hi": AFTER[:2]})
