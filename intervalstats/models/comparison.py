"""Several models side by side: their coefficients, and their held-out scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError, IntervalStatsError
from intervalstats.models.base.model import Model
from intervalstats.models.base.results import Results
from intervalstats.models.base.tables import EQUATIONS, MARK
from intervalstats.report.cells import Cell, Implied, Numbers
from intervalstats.report.summary import Summary, Table
from intervalstats.resampling.folds import Fold, Splitting
from intervalstats.resampling.parallel import Runner
from intervalstats.wording import listing, near_match, quote

_USUAL = (
    *("Dep. variable", "Rows used", "Lower risk", "Upper risk", "Scale", "Log-likelihood", "AIC"),
    *("Band half-width", "tau", "MSE (d_tau)", "R-squared (d_tau)"),
)


@dataclass(frozen=True, repr=False)
class Comparison(Summary):
    """A side-by-side table. It prints and exports as a summary does."""

    _tidy: pd.DataFrame = field(default_factory=pd.DataFrame)

    def tidy(self) -> pd.DataFrame:
        """All the models' coefficient tables, one below the other, with a column ``model``."""
        return self._tidy.copy()


def _named(given: Any, what: str) -> dict[str, Any]:
    if isinstance(given, Model | Results):
        given = [given]
    if isinstance(given, list | tuple):
        given = {f"({k + 1})": item for k, item in enumerate(given)}
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"Give the {what} as a dict of one or more, such as {{'name': ...}}.")
    return {str(name): item for name, item in given.items()}


def compare(
    results: Mapping[Any, Results[Any, Any]],
    statistics: list[str] | None = None,
    std_err: bool = True,
    digits: int | None = None,
) -> Comparison:
    """Fitted models side by side, aligned by equation and term.

    Parameters
    ----------
    results : dict
        A heading for each column, and its results.
    statistics : list of str, optional
        The lines below the coefficients, named as in the summaries. By default the main
        measures of fit.
    std_err : bool
        Whether standard errors, where there are any, stand below the estimates.
    digits : int, optional
        Decimal places. By default up to four, and fewer if all the coefficients are large.

    Examples
    --------
    >>> import intervalstats as ism, intervalstats.formula.api as ismf
    >>> wine, formula = ism.datasets.load_wine(), "[ql, qh] ~ alcohol"
    >>> fits = {name: getattr(ismf, name)(formula, wine).fit() for name in ("svr", "intreg")}
    >>> ism.compare(fits).tidy().query("term == 'alcohol'")["estimate"].round(2).tolist()
    [0.42, 0.36]
    """
    fits = _named(results, "results")
    digits = None if digits is None else checks.whole("digits", digits, 0)
    for name, fit in fits.items():
        if not isinstance(fit, Results):
            remedy = (
                "Call .fit()." if isinstance(fit, Model) else "For plain least squares, fit cm."
            )
            raise InputError(
                f"{quote(name)} is a {type(fit).__name__}, not this package's results. {remedy}"
            )
    cells = [fit._compared() for fit in fits.values()]
    if any(part == "mid" for own in cells for part, _ in own):  # a single equation is for the mid
        cells = [{(part or "mid", term): own[part, term] for part, term in own} for own in cells]
    keys = sorted(dict.fromkeys(key for own in cells for key in own), key=lambda key: bool(key[0]))

    rows: list[list[Cell]] = []
    errors_shown = False
    for equation in dict.fromkeys(part for part, _ in keys):
        rows += [[EQUATIONS.get(equation, equation)]] * bool(equation)
        for key in (key for key in keys if key[0] == equation):
            estimates, errors = zip(*(own.get(key, ("", "")) for own in cells), strict=True)
            rows.append([key[1], *estimates])
            if checks.flag("std_err", std_err) and any(errors):
                rows.append([Implied(f"{key[1]} (std err)"), *errors])
                errors_shown = True
    marked = any(isinstance(c, Numbers) and MARK in c.template for row in rows for c in row)

    facts = [dict(fact for column in fit._facts() for fact in column) for fit in fits.values()]
    known = list(dict.fromkeys(label for own in facts for label in own))
    notes = ["Standard errors are in parentheses."] * errors_shown
    notes += [f"{MARK} marks a coefficient at its constraint."] * marked
    responses = {own["Dep. variable"] for own in facts}
    one_response = len(responses) == 1
    title = f"Models of {responses.pop()}" if one_response else "Model Comparison"
    if statistics is None:
        statistics = [label for label in _USUAL[one_response:] if label in known]
    for label in statistics:
        if label not in known:
            raise InputError(
                f"No summary has the statistic {quote(label)}.{near_match(label, known)} "
                f"They have {listing(known, 40)}."
            )
    rows += [[]] * bool(rows and statistics)
    rows += [[label, *(own.get(label, "") for own in facts)] for label in statistics]

    tables = [table.assign(model=name) for name, fit in fits.items() if len(table := fit.tidy())]
    tidy = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["model"])
    first = [name for name in ("model", "equation", "term") if name in tidy]
    tidy = tidy[first + [name for name in tidy if name not in first]]
    return Comparison(title, [Table(["", *fits], rows, digits)], notes, _tidy=tidy)


def cross_validate(
    models: Mapping[Any, Model],
    cv: Any = None,
    groups: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    tau: float = 0.5,
    by_fold: bool = False,
) -> pd.DataFrame:
    """Held-out scores of several models on the same folds, with any tuning redone in each fold.

    Models of a hidden point get ``hit_rate`` (the share of predictions inside their interval),
    ``mae_min`` and ``rmse_min`` (the error to the interval's nearest point) and ``rmse_max`` (to
    its farthest); ``intreg`` also gets ``log_loss``. Models of ranges get ``mse`` (the mean of
    d_τ²), ``rmse_lower`` and ``rmse_upper``.

    Parameters
    ----------
    models : dict
        A name for each model. They must use the same rows, response and weights.
    cv : int or splitter, optional
        A number of folds (5 by default), a scikit-learn splitter, or (train, test) positions.
    groups : str or array_like, optional
        Rows with the same label stay in one fold. They are also passed to a splitter.
        By default they are the models' own.
    seed : int
    n_jobs : int, optional
        Processes, as in joblib.
    tau : float
        The weight of the spread in ``mse``, the same for all models.
    by_fold : bool
        Give one row for each model and fold.

    Examples
    --------
    >>> import intervalstats as ism, intervalstats.formula.api as ismf
    >>> bp, formula = ism.datasets.load_blood_pressure(), "[dbp_lo, dbp_hi] ~ [sbp_lo, sbp_hi]"
    >>> scores = ism.cross_validate({"ls": ismf.ls(formula, bp), "cm": ismf.cm(formula, bp)})
    >>> scores["mse"].idxmin()
    'ls'
    """
    named = {
        name: given.model if isinstance(given, Results) else given
        for name, given in _named(models, "models").items()
    }
    tau, (reference, first) = checks.proportion("tau", tau), next(iter(named.items()))
    for name, model in named.items():
        if not isinstance(model, Model):
            raise InputError(f"{quote(name)} is a {type(model).__name__}, not a model.")
        one, other = first.sample, model.sample
        if not (one.index.equals(other.index) and np.array_equal(one.weights, other.weights)):
            raise InputError(
                f"{quote(reference)} and {quote(name)} use different rows or weights "
                f"({len(one):,} and {len(other):,} rows), so they cannot share folds. "
                "Drop the incomplete rows first, and give both the same data."
            )
        if not np.allclose([one.lower, one.upper], [other.lower, other.upper], rtol=1e-9, atol=0):
            raise InputError(
                f"{quote(reference)} and {quote(name)} have different responses, so their scores "
                "cannot be compared. Give both the same ends, or cross-validate them apart."
            )
    sample = first.sample
    codes = (
        _common_groups(named)
        if groups is None
        else first.sample.sampling.grouped(first.design.labels(groups, "groups"), None).clusters
    )
    folds = Splitting.of(cv, seed, 5).folds(sample.weights, sample.sampling.is_frequency, codes)
    tasks = [
        (name, k, model._detached(), model.sample, codes, fold, tau)
        for name, model in named.items()
        for k, fold in enumerate(folds)
    ]
    with Runner("Cross-validation", n_jobs) as runner:
        sums = pd.DataFrame(
            runner.map(_score, tasks),
            pd.MultiIndex.from_product([list(named), range(len(folds))], names=["model", "fold"]),
        )
    if not checks.flag("by_fold", by_fold):
        sums = sums.groupby("model", sort=False).sum(min_count=len(folds))
    scores = sums.drop(columns="weight").div(sums["weight"], axis=0)
    roots = [name for name in scores if name.startswith("rmse")]
    scores[roots] = np.sqrt(scores[roots])
    return scores


def _common_groups(models: dict[str, Model]) -> Array | None:
    declared = {
        name: m.sample.sampling.clusters
        for name, m in models.items()
        if m.sample.sampling.clusters is not None
    }
    codes = next(iter(declared.values()), None)
    if codes is not None and not all(np.array_equal(codes, own) for own in declared.values()):
        raise InputError(
            f"{listing(list(declared))} have different groups, so they cannot share folds. "
            "Choose one grouping with groups=."
        )
    return codes


def _score(
    name: str,
    number: int,
    model: Model,
    sample: Sample,
    groups: Array | None,
    fold: Fold,
    tau: float,
) -> dict[str, float]:
    """The weighted sum of each measure over one fold."""
    if sample.sampling.clusters is None:  # tuning inside the fold must respect the groups too
        sample = replace(sample, sampling=replace(sample.sampling, clusters=groups))
    test = sample.reweighted(fold.testing(len(sample)))
    try:
        estimate = model._estimate(sample.reweighted(fold.training(sample.weights)))
    except IntervalStatsError as error:
        raise type(error)(
            f"{quote(name)} cannot be fitted without fold {number}, which may hold all the rows "
            f"of a rare level; if so, merge that level with another. {error}"
        ) from None
    losses = model._losses(estimate, test, tau)
    return {
        "weight": test.weights.sum(),
        **{key: test.weights @ each for key, each in losses.items()},
    }
