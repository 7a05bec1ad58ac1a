"""The rules for missing values and for terms that read other rows."""

import math
import random
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import intervalstats as ism
from tests.design.support import design, refuses
from tests.support import close, seeds


@pytest.fixture
def gappy(data):
    data["flag"] = (data.z > 2).astype(object)
    data["id"] = np.arange(60) // 6
    data.loc[[104, 130], "x"] = np.nan
    data.loc[110, "flag"] = data.loc[115, "g"] = None
    data.loc[120, ["lo", "hi"]] = np.nan
    return data


def written(code, data, **variables):
    return design(f"[lo, hi] ~ I({code})", data, variables)


def columns_in(code):
    return sorted(set(re.findall(r"\b(?:x|z|g|flag|id)\b(?!')", code)))


def hidden(code, data, **variables):
    """The design with the code inside a function of the user's."""
    names = ", ".join(columns_in(code))
    own = eval(f"lambda {names}: {code}", {"np": np, "pd": pd, **variables})
    return design(f"[lo, hi] ~ own({names})", data, {"own": own})


def both_ways(code, data, **variables):
    return written(code, data, **variables), hidden(code, data, **variables)


def holds(built, expected):
    """The one predictor has these values, and the rows where they are NaN are dropped."""
    expected = expected.drop(120).dropna()
    assert list(built.sample.index) == list(expected.index)
    close(built.sample.x.lower[:, 0], expected)


@pytest.mark.parametrize(
    "code",
    [
        "x.shift(1, fill_value=0)",
        "x.shift(-2)",
        "x.cumsum()",
        "x.rolling(3).mean()",
        "z.rolling(3).mean()",
        "z.groupby(id).shift()",
        "z.groupby(id).rolling(2).sum().reset_index(level=0, drop=True)",
        "np.log(z.shift())",
        "z.pct_change()",
        "x.rank()",
        "x.fillna(x.mean())",
        "x.ffill()",
        "x.interpolate()",
        "x.isna()",
        "np.isnan(x)",
        "np.nan_to_num(x)",
        "np.fmax(x, 0)",
        "x.clip(-1, 1)",
        "x.fillna(1) > 0",
        "np.where(x.isna(), 1, 0)",
        "np.where(x.fillna(1) > 0, 1, 0)",
        "np.where(x.isna(), 5, np.where(x > 0, 1, 2))",
        "np.where(z > 2, x, 0)",
        "np.where(np.isnan(x), 0, x)",
        "x.where(x.notna(), z)",
        "x.fillna(x.groupby(id).transform('mean'))",
        "g.fillna('u') == 'u'",
        "x - z.mean()",
        "np.where(x.fillna(-1) > 0, 1.0, 0.0)",
        "np.nan_to_num(x.to_numpy())",
        "np.where(z.values > 2, x.values, 0)",
    ],
)
def test_a_term_has_the_value_that_pandas_gives_on_all_rows(gappy, code):
    expected = pd.Series(eval(code, {"np": np, "pd": pd, **gappy}), gappy.index).astype(float)
    holds(written(code, gappy), expected)
    complete = gappy[columns_in(code)].notna().all(axis=1)
    holds(hidden(f"1.0 * ({code})", gappy), expected.where(complete))


@pytest.mark.parametrize(
    ("code", "column"),
    [
        ("x > 0", "x"),
        ("z < x", "x"),
        ("(x > 0).astype(int) - (x < -1).astype(int)", "x"),
        ("x.between(0, 1)", "x"),
        ("np.greater(x, 0)", "x"),
        ("np.where(x > 0, x, 0)", "x"),
        ("where(x > 0, z, 0)", "x"),
        ("np.select([x > 1, x > 0], [2, 1])", "x"),
        ("z.where(x > 0, 0)", "x"),
        ("z.mask(x > 0, 0)", "x"),
        ("np.digitize(x, [0, 1])", "x"),
        ("x.apply(lambda v: 1 if v > 0 else 0)", "x"),
        ("x.apply(lambda v: max(0, v - 0.5))", "x"),
        ("x.map(lambda v: min(1, round(abs(2 * v) ** 2, 1)))", "x"),
        ("x.apply(lambda v: max(1, np.exp(v)))", "x"),
        ("x.apply(lambda v: max(0, np.float64(1) - v))", "x"),
        ("x.apply(lambda v: max(0, float(v)))", "x"),
        ("x.apply(lambda v: 0 if pd.isna(v) else v)", "x"),
        ("x.map(lambda v: max(1, math.exp(v)))", "x"),
        ("np.where((x.values > 0) & (x.values < 1), 1.0, 0.0)", "x"),
        ("np.where(np.abs(x.to_numpy()) < 1, 1.0, 0.0)", "x"),
        ("np.select([x.values > 1, x.values < -1], [1.0, 1.0], 0.0)", "x"),
        ("pd.Series([max(0, v) for v in x], x.index)", "x"),
        ("np.array([1.0 if v == 'u' else 0.0 for v in g])", "g"),
        ("np.nanmax([x, z], axis=0)", "x"),
        ("x**0", "x"),
        ("x.apply(lambda v: 1 if v else 0)", "x"),
        ("x.apply(lambda v: 1 if v == 0 else 2)", "x"),
        ("x.map(math.floor)", "x"),
        ("x.astype(int)", "x"),
        ("np.where(x.values > 0, x.values, 0)", "x"),
        ("np.vectorize(lambda v: 1.0 if v < 0 else 0.5)(x)", "x"),
        ("g == 'u'", "g"),
        ("g.isin(['u', 'v'])", "g"),
        ("g.str.startswith('u')", "g"),
        ("z * ~flag", "flag"),
        ("np.where(~flag, 0, z)", "flag"),
        ("np.where(flag, 0, z)", "flag"),
    ],
)
def test_a_gap_passes_through_comparisons_and_choices(gappy, code, column):
    complete = gappy.dropna(subset=column).infer_objects()
    variables = {"pd": pd, "where": np.where, "math": math}
    expected = pd.Series(eval(code, {"np": np, **variables, **complete}), complete.index)
    for built in both_ways(code, gappy, **variables):
        holds(built, expected.astype(float))
        new = built.new_rows(gappy[2:20])
        assert list(new.index[~new.complete]) == list(gappy[2:20].index.difference(complete.index))


@pytest.mark.parametrize(
    "code", ["np.asarray(x) > 0", "x > np.quantile(x, 0.3)", "x - np.median(x)"]
)
def test_numpy_loses_no_gap_and_spreads_none(gappy, code):
    present, own = gappy.x.dropna(), eval(f"lambda x: {code}", {"np": np})
    for term in (f"I({code})", "own(x)"):
        holds(design(f"lo ~ {term}", gappy, {"own": own}), pd.Series(own(present), present.index))


@pytest.mark.parametrize(
    "term", ["c.cat.codes", "day.dt.is_month_end", "pd.get_dummies(g)", "own(g)"]
)
def test_other_results_without_room_for_a_gap(gappy, term):
    gappy["c"] = gappy.g.astype("category")
    gappy["day"] = pd.date_range("2020", periods=60).where(gappy.g.notna())
    built = design(f"z ~ {term}", gappy, {"own": lambda g: [cell == "u" for cell in g]})
    assert list(gappy.index.difference(built.sample.index)) == [115]


@pytest.mark.parametrize(
    "code",
    [
        "flag | (z > 2)",
        "(z > 2) & flag",
        "~flag | (z > 2)",
        "np.logical_or(flag, z > 2)",
        "flag.fillna(True) & (z > 2)",
        "x.apply(lambda v: v > 0) | (z > 2)",
        "g.str.startswith('u') | (z > 2)",
        "(g + 'x').fillna('ux') == 'ux'",
    ],
)
def test_a_new_row_with_gaps_is_read_alone_as_among_others(gappy, code):
    def values(built, data):
        new = built.new_rows(data)
        found = new.predictors.lower[:, 0] if new.complete.any() else np.nan
        return pd.Series(found, new.index[new.complete]).reindex(data.index)

    gappy["flag"] = (gappy.id % 2 == 0).astype(object)
    new = gappy.iloc[5:9].assign(z=[1, 3, 1, 3])
    new.loc[[105, 106], ["x", "g", "flag"]] = np.nan
    for built in both_ways(code, gappy):
        together = values(built, new)
        for row in (105, 106):
            close(values(built, new.loc[[row]]), together[[row]])
            for gap in (None, np.nan, pd.NA, ""):
                close(values(built, new.loc[[row]].assign(x=gap, g=gap, flag=gap)), together[[row]])


def test_a_gap_that_cannot_change_a_condition_drops_no_row(gappy):
    for code, z in (("flag | (z > 2)", 3), ("flag & (z > 2)", 1)):
        new = written(code, gappy).new_rows(gappy[:2].assign(flag=None, z=[z, 4 - z]))
        assert new.complete.tolist() == [True, False]
        close(new.predictors.lower[:, 0], [z > 2])


def test_the_formula_can_fill_a_gap_before_or_after_a_function(gappy):
    variables = {"own": lambda v: np.where(np.asarray(v) > 0, 1.0, 0.0)}
    positive = (gappy.x > 0).astype(float).where(gappy.x.notna())
    holds(design("lo ~ own(x.fillna(1))", gappy, variables), positive.fillna(1))
    holds(design("lo ~ own(x).fillna(7)", gappy, variables), positive.fillna(7))
    holds(design("lo ~ lag(own(x))", gappy, variables), positive.shift())
    holds(design("lo ~ center(own(x))", gappy, variables), positive - positive.mean())


def test_a_gap_moves_with_a_lag(gappy):
    built = written("(x.shift() > 0).astype(int)", gappy)
    holds(built, (gappy.x > 0).astype(float).where(gappy.x.notna()).shift())


@pytest.mark.parametrize("storage", [object, "boolean", "bool[pyarrow]"])
def test_a_flag_that_once_had_a_blank_is_still_true_or_false(gappy, storage):
    data = gappy.astype({"flag": storage}).dropna()
    close(design("lo ~ I(x * ~flag)", data).sample.x.lower[:, 0], data.x * (data.z <= 2))
    sample = design("[np.where(~flag, 0, lo), hi] ~ x", data).sample
    close(sample.lower, data.lo * (data.z > 2))
    lagged = design("lo ~ I(x * ~flag.shift())", data).sample
    close(lagged.x.lower[:, 0], (data.x * (data.z <= 2).shift())[1:])


@pytest.mark.parametrize(
    "code",
    [
        "np.log(z - 1.1)",
        "np.log(z - 1.1) > 0",
        "np.log(z - 1.1).shift()",
        "np.sqrt(z.shift() - 1.1)",
        "np.log(z.diff())",
        "(id / id).shift()",
        "np.log(z - 1.1).rolling(2).mean()",
    ],
)
def test_nan_from_data_that_are_not_missing_is_an_error(gappy, code):
    own = eval(f"lambda z, id: {code}", {"np": np})
    for term in (f"I({code})", "own(z, id)")[: 1 if "/" in code else 2]:  # pandas hides 0 / 0
        with refuses("undefined"):
            design(f"[lo, hi] ~ {term}", gappy, {"own": own})


@pytest.mark.parametrize("term", ["g.map({'u': 1, 'v': 2})", "pd.cut(z, [1, 2, 2.5])"])
def test_a_value_that_a_recoding_forgets_is_an_error(gappy, term):
    with refuses("undefined"):
        design(f"[lo, hi] ~ {term}", gappy)


def test_a_row_that_is_dropped_anyway_can_be_undefined_or_reversed(gappy):
    gappy.loc[120, ["z", "a"]] = -9, 99
    assert len(design("[lo, hi] ~ np.log(z) + [a, b] + mid([a, b])", gappy).sample) == 59


def test_a_function_that_sorts_before_it_lags(gappy):
    def earlier(values, time):
        return values[time.sort_values().index].shift()

    expected = earlier(gappy.x, gappy.z).sort_index().where(gappy.x.notna())
    holds(design("lo ~ earlier(x, z)", gappy, locals()), expected)


def test_a_function_that_cannot_take_gaps_is_given_the_other_rows(gappy):
    def step(values):
        out = np.zeros(len(values))
        out[values > 0] = 1
        return out

    expected = (gappy.x > 0).astype(float).where(gappy.x.notna())
    holds(design("lo ~ step(x)", gappy, locals()), expected)
    variables = {"running": lambda v: np.cumsum(step(v))}
    with refuses("fails on the gaps.*fillna"):
        design("lo ~ running(x)", gappy, variables)
    assert len(design("lo ~ running(x.fillna(0))", gappy, variables).sample) == 59


def test_transforms_learn_before_rows_are_dropped(gappy):
    x = gappy.x
    holds(design("lo ~ scale(x)", gappy), (x - x.mean()) / x.std())
    holds(design("lo ~ center(lag(x))", gappy), x.shift() - x.shift().mean())
    for term in ("poly(x, 2)", "bs(x, df=4)", "cr(x, df=3, constraints='center')"):
        built, present = design(f"lo ~ {term}", gappy), gappy.dropna(subset="x")
        on_all = design(f"z ~ {term}", present).sample.x.lower
        close(built.sample.x.lower, on_all[present.lo.notna()])


def test_large_identifiers_stay_apart(gappy):
    gappy["big"] = 2**60 + gappy.id
    holds(design("lo ~ z.groupby(big).shift()", gappy), gappy.z.groupby(gappy.id).shift())


OWN = {
    "smooth": lambda v: v.rolling(3).mean(),
    "total": lambda v: v.cumsum(),
    "demeaned": lambda v: v - v.mean(),
    "squashed": lambda v: np.tanh(np.asarray(v)),
    "ranked": lambda v: v.rank(),
}


@seeds(40)
def test_random_formulas_agree_with_statsmodels(seed):
    rng, n = np.random.default_rng(seed), 80
    data = pd.DataFrame(rng.normal(size=(n, 6)), columns=list("yabcdf"))
    data["g"] = pd.Series(rng.choice(list("uvw"), n), dtype=object)
    for name in "yabcg":
        data.loc[rng.choice(n, rng.integers(4)), name] = np.nan
    pick = random.Random(seed)
    shapes = [f"{name}({{}})" for name in OWN]
    shapes += [
        "np.exp({} / 99)",
        "I({}**2)",
        "{}.shift(2)",
        "{}.diff()",
        "{}.fillna(0)",
        "{}.shift(1, fill_value=0)",
        "{}.abs()",
    ]

    def number(column):
        if column in "df" and pick.random() < 0.5:  # patsy's transforms cannot take gaps
            return pick.choice(["center({})", "standardize({})", "bs({}, df=4)"]).format(column)
        for shape in pick.sample(shapes, pick.randint(0, 2)):
            column = shape.format(column) if "squashed" not in column else column
        return column

    first, second, third = map(number, pick.sample("abcdf", 3))
    formula = f"y ~ {first} + {second} {pick.choice(['+', '*'])} g + {third}"
    namespace = {"np": np, "smf": smf, "formula": formula, "data": data, **OWN}
    theirs = eval("smf.ols(formula, data)", namespace)
    ours = design(formula, data, OWN).sample
    assert list(ours.index) == list(theirs.data.row_labels)
    assert ours.x.lower.shape[1] + 1 == theirs.exog.shape[1]
    for column in ours.x.lower.T:  # the two put their columns in different orders
        assert np.isclose(theirs.exog.T, column, rtol=1e-9, atol=1e-9).all(axis=1).any(), formula


class TestLags:
    @pytest.mark.parametrize("term", ["lag([a, b], 2)", "lag(t, 2)", "t.shift(2)"])
    def test_an_interval_from_an_earlier_row(self, data, term):
        data["t"] = ism.Intervals(data.a, data.b).to_pandas()
        built = design(f"[lo, hi] ~ {term}", data)
        x = built.sample.x
        assert (x.names, x.columns[0].is_interval) == ((term,), True)
        close([x.lower[:, 0], x.upper[:, 0]], [data.a[:-2], data.b[:-2]])
        new = built.new_rows(data[10:15])
        assert new.complete.tolist() == [False, False, True, True, True]
        close(new.predictors.upper[:, 0], data.b[10:13])
        close(design(f"lo ~ spr({term})", data).sample.x.lower, x.spr)

    def test_one_missing_end_under_a_lag(self, data):
        data.loc[105, "b"] = np.nan
        with refuses("one end missing in row 105"):
            design("lo ~ lag([a, b])", data)
        assert 106 not in design("lo ~ lag([a, b])", data, missing_end="drop").sample.index
        assert design("lo ~ lag([a, b])", data, missing_end="open").sample.x.upper[5, 0] == np.inf

    def test_a_lag_is_a_whole_number(self, data):
        with refuses("whole number"):
            design("lo ~ lag(x, 1.5)", data)

    @pytest.mark.parametrize(
        "code",
        [
            "z.shift(-1)",
            "z.rolling(3, center=True).mean()",
            "z.groupby(id).shift()",
            "z.diff()",
            "x.ffill()",
        ],
    )
    def test_new_data_bring_their_own_history(self, gappy, code):
        new = gappy[22:40]
        x = written(code, gappy).new_rows(new).predictors
        close(x.lower[:, 0], eval(code, {**new}).dropna())

    def test_a_lag_inside_a_function_cannot_predict(self, gappy):
        with refuses("A lag can predict if it is written in the formula"):
            hidden("z.shift(1, fill_value=0)", gappy).new_rows(gappy)

    @pytest.mark.parametrize(
        "code",
        [
            "z.cumsum()",
            "z.cumsum().diff()",
            "z.rolling(3, min_periods=1).mean()",
            "z.ewm(span=3).mean()",
            "z.groupby(id).cumsum()",
            "z.groupby(id).transform('mean')",
            "z.expanding().mean()",
            "stats.zscore(z)",
            "z + x.dropna().rank()",
        ],
    )
    def test_new_data_cannot_bring_all_the_other_rows(self, gappy, code):
        for built in both_ways(code, gappy, stats=stats):
            with refuses("depends on the other rows"):
                built.new_rows(gappy)

    @pytest.mark.parametrize("own", [lambda v: v > v.median(), lambda v: v == v.max()])
    def test_nor_can_they_for_a_hidden_summary(self, data, own):
        with refuses("depends on the other rows"):
            design("lo ~ own(x)", data, {"own": own}).new_rows(data)
