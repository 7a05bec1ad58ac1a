import numpy as np
import pandas as pd
import polars as pl
import pytest

import intervalstats as ism
from intervalstats import ecdf
from tests.models.censored import simulated
from tests.support import close, reference, seeds

INF = np.inf


@pytest.fixture
def rows():
    return simulated()


def test_a_case_solved_by_hand():
    # With p on (1, 2] and 1 − p on (3, 4], the likelihood is p² · 1 · (1 − p), largest at 2/3.
    found = ecdf([[0, 2], [1, 2], [1, 4], [3, 5]])
    close(found.masses, [[1, 2, 2 / 3, 2 / 3], [3, 4, 1 / 3, 1]])
    close(found.cdf([-INF, 1, 1.5, 2, 3, 4, INF]), [0, 0, 1 / 3, 2 / 3, 2 / 3, 1, 1])
    close(found.quantile([0, 1 / 3, 2 / 3, 5 / 6, 1]), [1, 1.5, 2, 3.5, 4])
    close(found.bounds([0.5, 2, 3]), [[0, 0.25], [0.5, 0.75], [0.5, 1]])


@pytest.mark.parametrize("name", ["plain", "weighted"])
def test_survfit(rows, name):
    theirs = reference("intreg.json")["survfit"][name]
    ours = ecdf(rows[["lo", "hi"]], rows.w if name == "weighted" else None)
    close(ours.cdf(theirs["at"]), theirs["cdf"], 1e-4)  # survfit's EM stops at about this


def test_right_censored_rows_give_kaplan_meier(rows):
    theirs = reference("intreg.json")["survfit"]["kaplan_meier"]
    rows = rows[(rows.lo == rows.hi) | (rows.hi == INF)]
    close(ecdf(rows[["lo", "hi"]], rows.w).cdf(theirs["at"]), theirs["cdf"])


def test_exact_values_give_the_usual_ecdf():
    y = np.random.default_rng(0).integers(9, size=40)
    found, q = ecdf(y), np.arange(41) / 40
    close(found.cdf(y), (y <= y[:, None]).mean(axis=1))
    close(found.quantile(q), np.quantile(y, q, method="inverted_cdf"))
    close(found.bounds(y), np.transpose([found.cdf(y)] * 2))


def test_adjacent_brackets_keep_their_shares_and_open_ones_give_infinite_quantiles():
    found = ecdf([[-INF, 0], [0, 10], [10, INF]], [1, 2, 1])
    close(found.cdf([-INF, -5, 0, 10, 99, INF]), [0, 0.25, 0.25, 0.75, 0.75, 1])
    assert found.quantile([0.1, 0.25, 0.5, 0.75, 0.9]).tolist() == [-INF, 0, 5, 10, INF]
    assert np.isnan(found.cdf(np.nan))


@seeds(12)
def test_no_point_could_take_mass_with_profit(seed):
    rng, n = np.random.default_rng(seed), 120
    y, weights = rng.normal(size=n).round(seed % 3 + 1), rng.lognormal(0, seed % 4, n)
    lo, hi = (y + sign * rng.choice([0, 0.3, 1, INF], n) for sign in (-1, 1))
    found = ecdf(np.column_stack([lo, hi]), weights)

    def holds(points):
        return ((lo[:, None] < points) | (lo == hi)[:, None] & (lo[:, None] == points)) & (
            points <= hi[:, None]
        )

    chance = holds(found.masses.upper.to_numpy()) @ found.masses.mass.to_numpy()
    assert ((weights / chance) @ holds(np.unique(hi))).max() < weights.sum() * (1 + 1e-8)
    least, most = found.bounds(y).to_numpy().T
    assert (least - 1e-9 <= found.cdf(y)).all() and (found.cdf(y) <= most + 1e-9).all()


def test_every_form_of_input_gives_the_same(rows):
    ends = ism.Intervals(rows.lo, rows.hi)
    expected = ecdf(ends, rows.w).masses
    gaps = pd.concat([rows, pd.DataFrame({"lo": [np.nan, 1], "hi": [np.nan, 1], "w": [np.nan, 0]})])
    for given, weights in (
        (ends.to_pandas(), rows.w[::-1]),
        (rows[["lo", "hi"]].to_numpy(), rows.w * 1e-3),
        (pl.from_pandas(rows[["lo", "hi"]]), list(rows.w)),
        (gaps[["lo", "hi"]], gaps.w),
        (ends.to_pandas().repeat(rows.w), None),
    ):
        close(ecdf(given, weights).masses, expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ecdf(["1-2", "<1"]), "parse_intervals"),
        (lambda: ecdf([[1, 2, 3]]), "3 columns"),
        (lambda: ecdf([[1, np.nan]]), "One end is missing"),
        (lambda: ecdf([np.nan]), "No rows are left"),
        (lambda: ecdf([]), "No rows are left"),
        (lambda: ecdf([1, 2], [1, -1]), "negative"),
        (lambda: ecdf([1, 2]).quantile(50), "from 0 to 1"),
        (lambda: ecdf([0, 2]).plot(log=True), "above zero"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ism.InputError, match=cause):
        call()


def test_the_plot_of_non_negative_data_starts_at_zero():
    found = ecdf(pd.Series(pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 9)]), name="$a$"))
    ax = found.plot()
    assert ax.get_xlim()[0] == 0 and ax.get_xlabel() == "$a$"
    assert found.plot(log=True).get_xscale() == "log"
