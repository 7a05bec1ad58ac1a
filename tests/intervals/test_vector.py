import numpy as np
import pandas as pd
import pytest

import intervalstats as ism
from intervalstats import Intervals
from tests.support import close, seeds

A, B = Intervals([1, 2], [3, 8]), Intervals([0, -1], [1, 1])


def test_arithmetic_by_hand():
    assert Intervals([1, 1], [4, 9]) == A + B
    assert Intervals([-6, -16], [-2, -4]) == -2 * A == A * np.float64(-2)
    assert Intervals([-2, -6], [2, 6]) == A - A
    assert Intervals([2, -8], [6, -2]) == np.array([2, -1]) * A
    assert A.hukuhara(B) == Intervals([1, 3], [2, 7])
    assert 0 * Intervals(1, np.inf) == Intervals(0, 0)
    assert list(A) == [Intervals(1, 3), Intervals(2, 8)]


def test_moments_by_hand():
    close(A.distance(B, tau=0.25) ** 2, [0.75 * 2.25 + 0.25 * 0.25, 0.75 * 25 + 0.25 * 4])
    assert A.mean() == Intervals(1.5, 5.5)
    close([A.var(0.25), A.cov(B, 0.25)], [0.75 * 2.25 + 0.25, 0.75 * -0.375 + 0.25 * 0.25])


@seeds(5)
def test_identities(seed):
    rng = np.random.default_rng(seed)
    a, b = (Intervals.from_mid_spr(rng.normal(size=20), rng.random(20).round()) for _ in range(2))
    close((a + b).hukuhara(b).to_frame(), a.to_frame())
    close(a.var(0.3), np.mean(a.distance(a.mean(), 0.3) ** 2))
    close((a + b).var(), a.var() + b.var() + 2 * a.cov(b))


def test_pandas_keeps_the_index_and_aligns_on_it():
    a = Intervals(pd.Series([1, np.nan], ["p", "q"]), pd.Series([np.nan, 2], ["q", "p"]))
    column = a.to_pandas()
    assert column["p"] == pd.Interval(1, 2, "both")
    assert Intervals.from_pandas(column) == a
    assert (a + Intervals.from_pandas(column[::-1])).to_pandas()["p"] == pd.Interval(2, 4, "both")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Intervals([1, 5], [2, 3]), "above its upper end in row 1"),
        (lambda: Intervals([1, 5], [2, np.nan]), "One end is missing in row 1"),
        (lambda: Intervals([1, 5], [2, 6, 7]), "lengths differ"),
        (lambda: Intervals(np.inf, np.inf), "same infinity"),
        (lambda: B.hukuhara(A), "does not exist in rows 0 and 1"),
        (lambda: A.distance(Intervals(0, np.inf)), "open ends"),
        (lambda: A.var(tau=0), "tau"),
        (lambda: Intervals([1, np.nan], [2, np.nan]).mean(), "missing intervals in row 1"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(ism.InputError, match=message):
        action()
