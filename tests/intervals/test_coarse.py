import numpy as np
import pandas as pd
import polars as pl
import pytest

import intervalstats as ism
from tests.support import close

INF, NAN = np.inf, np.nan


def ends(column):
    return ism.Intervals.from_pandas(column).to_frame()


def test_codes():
    brackets = {1: (None, 9), 2: "10-19", 3: pd.Interval(20, 30), 8: None}
    codes = pd.Series([2.0, 1, 3, 8, 9, NAN], index=[*"abcdef"])
    found = ism.from_codes(codes, brackets, missing=9, close_gaps=True)
    close(ends(found), [[10, 20], [-INF, 10], [20, 30], *[[NAN, NAN]] * 3])
    with pytest.raises(ism.InputError, match=r"code 9\.0, in row 'e'.*missing="):
        ism.from_codes(codes, brackets)
    with pytest.raises(ism.InputError, match="for code 1: its lower end"):
        ism.from_codes([1], {1: (5, 2)})


def test_rounded():
    close(
        ends(ism.from_rounded([0, 5, 10, None], limits=(0, 10))),
        [[0, 0.5], [4.5, 5.5], [9.5, 10], [NAN, NAN]],
    )
    close(ends(ism.from_rounded(np.float32([0.3]), 0.1)), [[0.25, 0.35]], 1e-6)
    with pytest.raises(ism.InputError, match="outside the scale, 0 to 10, in row 1"):
        ism.from_rounded([3, 99], limits=(0, 10))
    with pytest.raises(ism.InputError, match="not a multiple of step=1 in row 0"):
        ism.from_rounded([2.5])


def test_centre_and_radius():
    found = ism.from_center(pd.Series([1, NAN, 5], [7, 8, 9]), [0.5, 1, 0])
    close(ends(found).loc[[7, 8, 9]], [[0.5, 1.5], [NAN, NAN], [5, 5]])
    with pytest.raises(ism.InputError, match="negative in row 1"):
        ism.from_center([1, 2], [1, -1])


def test_bins_keep_their_edges():
    close(
        ends(ism.from_bins([0.12346, 1, NAN], [0, 0.123456, 1])), [[0.123456, 1]] * 2 + [[NAN, NAN]]
    )
    with pytest.raises(ism.InputError, match="outside the edges"):
        ism.from_bins([2], [0, 1])


def test_aggregate():
    records = pd.DataFrame({"id": [*"bbbaa"], "t": [1, 2, 5, 7, NAN], "note": [*"vwxyz"]})
    for data in (records, pl.from_pandas(records)):
        ranges = ism.aggregate(data, "id")
        assert (list(ranges), list(ranges.index)) == (["t"], ["a", "b"])
        close(ends(ranges.t), [[7, 7], [1, 5]])
    close(ends(ism.aggregate(records, ["id"], "t", (0.25, 0.75)).t), [[7, 7], [1.5, 3.5]])
    with pytest.raises(ism.InputError, match="'id' is missing in row 0"):
        ism.aggregate(records.assign(id=[None, *"bbaa"]), "id")


def test_the_bundled_data():
    red, white = ism.datasets.load_wine(), ism.datasets.load_wine("white")
    assert (red.shape, white.shape) == ((1599, 14), (4898, 14))
    assert {"fixed_acidity", "ph"} < set(red)
    close(white[["ql", "qh"]].T, [white.quality - 0.5, white.quality + 0.5])
    assert ism.datasets.load_blood_pressure().iloc[0].tolist() == [63, 102, 118, 173, 58, 90]
    assert ism.datasets.load_seattle_weather().date.diff().max() == pd.Timedelta(days=1)
    brackets = ism.datasets.load_income().groupby("income")[["income_lo", "income_hi"]].first()
    expected = [[0, 3000], [14_000, 15_000], [22_000, 25_000], [75_000, 90_000], [105_000, INF]]
    close(brackets.loc[[1, 10, 14, 22, 24]], expected)


def test_codes_in_another_spelling():
    found = ism.from_codes([" 1", "b"], {1: (0, 1), "B": (1, 2)})
    assert [(each.left, each.right) for each in found] == [(0, 1), (1, 2)]


def test_text_codes_that_are_numbers():
    codes = ["034", "090", "90.0", "+90", "099"]
    found = ism.from_codes(codes, {90: "90+"}, other="exact", missing=[99])
    close(ends(found), [[34, 34], *[[90, INF]] * 3, [NAN, NAN]])
    close(ends(ism.from_codes(["01", "2.0"], {1: (0, 1), 2: (1, 2)})), [[0, 1], [1, 2]])
    close(ends(ism.from_codes([1, 9], {"01": (0, 1)}, missing=["09"])), [[0, 1], [NAN, NAN]])
    close(ends(ism.from_codes(["1,000"], {1000: "1000+"}, other="exact")), [[1000, INF]])


def test_text_codes_that_only_look_like_the_same_number():
    close(ends(ism.from_codes(["01", "1"], {"1": (0, 1), "01": (1, 2)})), [[1, 2], [0, 1]])
    with pytest.raises(ism.InputError, match="No bracket"):
        ism.from_codes(["1.10"], {"1.1": (0, 1)})


def test_groups_from_a_series():
    records = pd.DataFrame({"y": [1, 2, 3, 5]})
    ranges = ism.aggregate(records, records.y % 2)["y"]
    assert [(each.left, each.right) for each in ranges] == [(2, 2), (1, 5)]


@pytest.mark.parametrize("missing", [["refused"], [9], ["9"], ["9. REFUSED", "Refused"]])
def test_no_answer_is_declared_by_its_code_or_its_label(missing):
    book = {1: "1. Under $30k", 2: "2. $30-60k", 9: "9. Refused"}
    with pytest.raises(ism.InputError, match=r"for code 9.*missing="):
        ism.from_codes([2, 9], book)
    close(ends(ism.from_codes([2, 9], book, missing=missing)), [[3e4, 6e4], [NAN, NAN]])


def test_a_missing_code_does_not_take_a_label_that_looks_like_it():
    close(ends(ism.from_codes([9, 10], {10: "9"}, missing=["9"])), [[NAN, NAN], [9, 9]])


def test_a_codebook_is_judged_as_a_column_unless_it_gives_the_ends():
    with pytest.raises(ism.InputError, match=r"'10\+' for code 1.*ladder=True"):
        ism.from_codes([1], {1: "10+", 2: "50+"})
    close(ends(ism.from_codes([1], {1: "10+", 2: "50+"}, ladder=True)), [[10, 50]])
    close(ends(ism.from_codes([3], {1: (0, 5), 2: (5, 10), 3: (10, 10)})), [[10, 10]])


def test_other_codes_as_exact_values():
    ages, book = [34, "35", 89, 99, None], {89: "89 or older"}
    with pytest.raises(ism.InputError, match='other="exact"'):
        ism.from_codes(ages, book)
    with pytest.raises(ism.InputError, match=r"99 in row 3.*missing=\[99\]"):
        ism.from_codes(ages, book, other="exact")
    found = ism.from_codes(ages, book, other="exact", missing=[99])
    close(ends(found), [[34, 34], [35, 35], [89, INF], [NAN, NAN], [NAN, NAN]])
    with pytest.raises(ism.InputError, match="No bracket is given for code 'n/a'"):
        ism.from_codes([34, "n/a"], book, other="exact")


def test_groups_from_the_index():
    days = pd.DatetimeIndex(["2020-01-01", "2020-02-01", "2021-01-01"], name="day")
    records = pd.DataFrame({"y": [1, 2, 5], "site": 1}, index=days)
    for by in (days.year, days.year.to_numpy(), pd.Categorical(days.year), ["site", days.year]):
        close(ends(ism.aggregate(records, by)["y"]), [[1, 2], [5, 5]])
    assert ism.aggregate(records, "day").index.equals(days)
