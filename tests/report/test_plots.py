import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import intervalstats as ism
import intervalstats.formula.api as ismf
from intervalstats.report.canvas import overlaps
from intervalstats.report.distribution_plots import open_stray_ends
from tests.support import BP_FORMULA, close


def drawn(ax):
    ax.figure.canvas.draw()
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_title_set_afterwards_clears_the_legend(data):
    ax = ismf.intreg("[lo, hi] ~ x", data).fit().plot()
    ax.set_title("Mine")
    assert drawn(ax).get_legend().get_window_extent().y1 <= ax.title.get_window_extent().y0


def test_overlaps_by_hand():
    pieces = overlaps(np.array([0, 0, 1]), (np.array([0, 1, 5]), np.array([2, 3, 6])), np.ones(3))
    close(np.transpose(pieces), [[0, 0, 1, 1], [0, 1, 2, 2], [0, 2, 3, 1], [1, 5, 6, 1]])


@pytest.mark.parametrize("name", ["svr", "intreg", "bounds", "lir", "ls", "lasso", "cm", "minmax"])
@pytest.mark.parametrize("terms", ["x", "mid([a, b])", "C(z > 2)"])
def test_every_plot_takes_and_returns_axes(data, name, terms):
    fit = getattr(ismf, name)(f"[lo, hi] ~ {terms}", data).fit()
    for plot in (fit.plot, fit.plot_effect, fit.plot_residuals):
        ax = plt.subplots()[1]
        assert plot(ax=ax) is ax
        assert ax.has_data()


def test_a_model_draws_its_data_alone(wine):
    ax = drawn(ismf.svr("[ql, qh] ~ alcohol", wine).plot())
    depths = ax.collections[0].get_array()
    assert depths.max() == wine.value_counts(["alcohol", "quality"]).max()
    assert not ax.lines


def test_the_effect_holds_the_others_typical(family, data):
    data.loc[100, "g"] = "v"
    fit = family("[lo, hi] ~ g + z + x + I(x**2)", data)
    x, y = fit.plot_effect("x").lines[0].get_data()
    close(y, pd.DataFrame(fit.predict({"x": x, "g": "v", "z": np.sort(data.z)[29]})).iloc[:, 0])
    assert [tick.get_text() for tick in fit.plot().get_xticklabels()] == ["u", "v", "w"]
    with pytest.raises(ism.InputError, match="must name a predictor"):
        fit.plot(x="lo")


def test_bands_follow_the_errors(family, data):
    fit = family("[lo, hi] ~ x", data)
    assert ("95% confidence band" in legend(fit.plot())) == (fit.cov_type is not None)
    assert "95% confidence band" in legend(drawn(fit.bootstrap(20).plot()))


def test_names_are_not_mathematics(data):
    name = r"_$\frac$"
    data = data.assign(**{name: data.x, "g": data.g + r"$\frac$"})
    fit = ismf.lasso(f"[`{name}` + lo, `{name}` + hi] ~ `{name}` + g", data, lam=0.1).fit()
    assert drawn(fit.plot()).get_xlabel() == name
    assert drawn(fit.plot(x="g")).get_xticklabels()[0].get_text() == r"u$\frac$"
    assert name in legend(drawn(fit.plot_path()))


def test_rectangles_paths_and_curves(bp):
    fit = ismf.lasso(BP_FORMULA, bp).fit()
    ax = drawn(ismf.ls(BP_FORMULA, bp[:15]).fit().plot(x="[pulse_lo,pulse_hi]"))
    assert [len(boxes.get_paths()) for boxes in ax.collections] == [15, 15]
    assert legend(drawn(fit.plot(x="[pulse_lo,pulse_hi]"))) == ["fitted range"]
    for equation in ("mid", "spr"):
        ax = drawn(fit.plot_cv(equation=equation))
        assert legend(ax)[1:] == ["λ min", "λ 1se"]
        assert ax.lines[1].get_xdata()[0] == fit.lam[equation]
    assert "chosen t" in legend(drawn(ismf.lasso_ir(BP_FORMULA, bp, cv=3).fit().plot_cv()))
    assert "chosen λ" in legend(drawn(ismf.svr("dbp_lo ~ sbp_lo", bp).fit().plot_cv()))


@pytest.mark.parametrize("scale", [True, False])
def test_the_held_out_risk_says_its_units(data, scale):
    ax = ismf.svr("[lo, hi] ~ x", data, scale=scale).fit().plot_cv()
    assert ("standardised" in ax.get_ylabel()) == scale


def test_open_ends_and_unbounded_sets(data):
    data.loc[data.z > 2.6, "hi"] = data.loc[data.z < 1.3, "b"] = np.inf
    for beta in (0.8, 1e-4):
        fit = ismf.lir("[lo, hi] ~ [a, b]", data, beta=beta).fit()
        for ax in (fit.plot(), fit.plot_set(), fit.plot_effect()):
            assert np.isfinite(drawn(ax).get_ylim()).all()
            assert "undominated lines" in legend(ax)


@pytest.mark.parametrize(("name", "terms"), [("intreg", "x"), ("ls", "[x, x + w]")])
def test_many_rows_make_few_shapes(name, terms):
    x, e, w = np.random.default_rng(0).random((3, 100_000))
    fit = getattr(ismf, name)(f"[x + e, x + e + w] ~ {terms}", {"x": x, "e": e, "w": w}).fit()
    for ax in (drawn(fit.plot()), drawn(fit.plot_residuals())):
        assert sum(len(c.get_paths()) + len(c.get_offsets()) for c in ax.collections) < 100


@pytest.mark.parametrize("size", [(7, 4.5), (3.5, 3)])
@pytest.mark.parametrize(
    ("levels", "length"), [(3, 2), (6, 9), (4, 60), (12, 4), (30, 12), (90, 3)]
)
def test_labels_and_legends_keep_clear(size, levels, length):
    x, e = np.random.default_rng(0).random((2, 360))
    g = [f"{k % levels}".rjust(length, "n") for k in range(360)]
    fit = ismf.crm("[e, e + x] ~ C(g) + x", {"g": g, "x": x, "e": e}).fit()
    ax = drawn(fit.plot(plt.subplots(figsize=size, layout="constrained")[1]))
    key = ax.get_legend().get_window_extent()
    assert ax.bbox.y1 <= key.y0 < key.y1 <= ax.title.get_window_extent().y0
    first, second, *_ = ax.get_xticklabels()
    if angle := first.get_rotation():
        apart = np.diff(ax.transData.transform([first.get_position(), second.get_position()])[:, 0])
        assert apart * np.sin(np.radians(angle)) >= first.get_fontsize() * ax.figure.dpi / 72
    else:
        assert not first.get_window_extent().overlaps(second.get_window_extent())


def test_the_default_plot_of_many_rectangles_shows_mids_and_spreads(bp):
    fit = ismf.ls(BP_FORMULA, bp).fit()
    mids, spreads = drawn(fit.plot()).figure.axes
    (low, high), observed = fit.fittedvalues.to_numpy().T, ism.Intervals(bp.dbp_lo, bp.dbp_hi)
    close(mids.collections[0].get_offsets().T, [(low + high) / 2, observed.mid])
    close(spreads.collections[0].get_offsets().T, [(high - low) / 2, observed.spr])
    assert spreads.get_title() == "Spread, R² = 0.26"
    assert mids.bbox.x1 < spreads.get_tightbbox().x0


@pytest.mark.parametrize(("times", "plus"), [(1e9, 0), (1e-5, 5000)])
def test_the_multiplier_of_the_axis_clears_the_legend_and_the_ticks(data, times, plus):
    data[["lo", "hi"]] = data[["lo", "hi"]] * times + plus
    fit = ismf.lasso("[lo, hi] ~ x", data).fit()
    for ax in map(drawn, (fit.plot(), fit.plot_cv())):
        multiplier = ax.yaxis.get_offset_text()
        assert multiplier.get_text()
        box, top = multiplier.get_window_extent(), ax.get_ylim()[1]
        ticks = [tick for tick in ax.get_yticklabels() if tick.get_position()[1] <= top]
        assert not any(box.overlaps(each.get_window_extent()) for each in (ax.get_legend(), *ticks))
        assert box.x0 >= 0


@pytest.mark.parametrize("equation", ["mid", "spr"])
def test_the_path_does_not_depend_on_units(data, equation):
    def curves(rows):
        ax = ismf.lasso("[lo, hi] ~ [a, b] + x + g", rows, lam=0.1).fit().plot_path(None, equation)
        assert "SD" in ax.get_ylabel()
        return [line.get_ydata() for line in ax.lines[1:-1]]

    rescaled = data.assign(a=data.a * 1000, b=data.b * 1000)
    np.testing.assert_allclose(curves(rescaled), curves(data), atol=1e-6)


@pytest.mark.parametrize("levels", [3, 200])
def test_the_path_is_scaled_by_weighted_deviations(levels):
    x, e, w = np.random.default_rng(0).random((3, 2000))
    g = np.arange(2000) % levels
    rows = {"x": x, "y": x + e + 50 * (g == 1), "g": g, "w": w}
    fit = ismf.lasso("[y, y + 1] ~ x + C(g)", rows, lam=0.1, weights="w").fit()
    ax = fit.plot_path()
    for name, column in (("x", x), ("C(g)[1]", g == 1)):
        deviation = np.sqrt(np.cov(column, aweights=w, ddof=0))
        line = ax.lines[legend(ax).index(name) - len(legend(ax))]
        close(line.get_ydata(), fit.path["mid"][name] * deviation)


def test_the_effect_of_an_interval_is_labelled_as_that_of_its_mid(data):
    fit = ismf.crm("[lo, hi] ~ [a, b] + x", data).fit()
    assert fit.plot_effect().get_xlabel() == "mid of [a, b], at its median spread"
    mids = (data.a + data.b) / 2
    close(fit.plot_effect().lines[0].get_xdata()[[0, -1]], [mids.min(), mids.max()])
    assert fit.plot_effect("x").get_xlabel() == "x"
    assert fit.plot(x="[a, b]").get_xlabel() == "[a, b]"


@pytest.mark.parametrize("dist", ["normal", "lognormal"])
def test_exact_rows_and_the_band_stand_out_from_the_bar_of_a_level(data, dist):
    data.loc[data.z < 2.5, ["lo", "hi"]] = 15.0
    ax = drawn(ismf.intreg("[lo, hi] ~ g", data, dist).fit().plot())
    band, dots, bars = ax.collections
    assert "exact rows" in legend(ax)
    at, height = dots.get_offsets().T
    assert len(np.unique(at)) == (data.z < 2.5).sum() and (height == 15).all()
    points = np.diff(ax.transData.transform([(0, 1), (1, 1)])[:, 0]) * 72 / ax.figure.dpi
    edge = bars.get_linewidth()[0] / 2 / points
    assert edge < (at % 1).min() and (at % 1).max() < 0.5
    assert edge < band.get_paths()[0].vertices[:, 0].max()


def test_many_exact_rows_make_few_dots_and_keep_their_outliers():
    y = np.append(np.random.default_rng(0).normal(size=40_000), 30)
    rows = {"lo": y - (np.arange(len(y)) < 100), "hi": y, "g": np.arange(len(y)) % 2}
    dots = ismf.intreg("[lo, hi] ~ C(g)", rows).plot().collections[0].get_offsets()
    assert len(dots) < 6000 and dots[:, 1].max() == 30


@pytest.mark.parametrize("name", ["intreg", "svr", "lir", "lasso"])
def test_every_plot_refuses_what_is_not_axes(data, name):
    fit = getattr(ismf, name)("[lo, hi] ~ x", data).fit()
    plots = [getattr(fit, each) for each in dir(fit) if each.startswith("plot")]
    for plot in (*plots, fit.model.plot):
        with pytest.raises(ism.InputError, match=r"'x' was taken for ax.*plot\(x="):
            plot(ax="x")
    with pytest.raises(ism.InputError, match="its type is ndarray"):
        fit.plot(plt.subplots(2)[1])


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ("[lo, hi]", "[lo, hi]"),
        ("[np.where(hi > 0, hi, -inf), hi]", "hi"),
        ("[np.where(z > 2, -99, lo), np.where(z > 2, hi, lo)]", "lo"),
        ("[hi.where(z > 2, -inf), hi]", "hi"),
        ("[np.select([z > 2], [-99], `my y`), `my y`]", "my y"),
        ("[lo.clip(lower=-99), np.minimum(hi, 500).fillna(500)]", "[lo, hi]"),
        ("[np.log(lo + 99), np.log(np.minimum(hi, 500) + 99)]", "[log(lo + 99), log(hi + 99)]"),
        ("[lower(both), np.minimum(upper(both), 500)]", "both"),
        ("lower(both)", "lower(both)"),
        ("np.where(z > 2, lo, hi)", "lo or hi"),
    ],
)
def test_an_axis_names_the_quantity_and_not_the_code(data, term, name):
    data = data.assign(**{"my y": data.hi, "both": ism.Intervals(data.lo, data.hi).to_pandas()})
    fit = ismf.intreg(f"{term} ~ x", data).fit()
    assert fit.plot().get_ylabel() == fit.plot_distribution().get_xlabel() == name
    assert fit.plot_residuals().get_ylabel() == f"{name} minus fitted value"
    ax = ism.plot_intervals(data, term, term)
    assert ax.get_xlabel() == ax.get_ylabel() == name


def test_an_interval_predictor_is_named_without_its_code(data):
    ax = ismf.ls("[lo, hi] ~ [a, np.minimum(b, 500)]", data).fit().plot_effect()
    assert ax.get_xlabel().startswith("mid of [a, b],")


@pytest.mark.parametrize(
    ("end", "stray", "open_end"), [("income_lo", 1e-9, 0), ("income_hi", 1e12, np.inf)]
)
def test_a_stray_end_leaves_a_logarithmic_axis_as_an_open_end_does(end, stray, open_end):
    survey, spans = ism.datasets.load_income(), []
    for value in (stray, open_end):
        survey.loc[400, end] = value
        fit = ismf.intreg("[income_lo, income_hi] ~ educ", survey, dist="lognormal").fit()
        spans.append([fit.plot().get_ylim(), fit.plot_distribution().get_xlim()])
    close(*spans)


@pytest.mark.parametrize("ends", [([1, 2], [1000, 2000]), ([1e-9, 1, 2, 3], [1e-9, 2, 3, 4])])
def test_wide_intervals_and_tiny_values_stay_on_a_logarithmic_axis(ends):
    close(open_stray_ends(*np.array(ends, dtype=float)), ends)
