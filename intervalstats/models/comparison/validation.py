"""Held-out scores of several models on the same folds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.design.sample import Design
from intervalstats.errors import InputError
from intervalstats.inference.estimator import Estimator
from intervalstats.inference.held_out import fit_without
from intervalstats.models.base import Model
from intervalstats.models.comparison.table import named
from intervalstats.resampling.folds import Fold, Splitting
from intervalstats.resampling.parallel import Runner
from intervalstats.results.results import Results
from intervalstats.sampling import Sampling
from intervalstats.wording import listing, quote


def cross_validate(
    models: Mapping[Any, Any],
    cv: Any = None,
    groups: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    tau: float = 0.5,
    by_fold: bool = False,
    strata: Any = None,
) -> pd.DataFrame:
    """Score several models on the same held-out folds, with any tuning redone in each fold.

    Models of a hidden point get ``hit_rate`` (the share of predictions inside their interval),
    ``mae_min`` and ``rmse_min`` (the error to the interval's nearest point) and ``rmse_max`` (to
    its farthest); ``intreg`` also gets ``log_loss``. Models of ranges get ``mse`` (the mean of
    d_τ²), ``rmse_lower``, ``rmse_upper`` and ``overlap`` (the length of the intersection of the
    predicted and the observed range, over that of their union).

    Parameters
    ----------
    models : dict
        A name for each model. They must use the same rows, response and weights.
    cv : int or splitter, optional
        A number of folds (5 by default), a scikit-learn splitter, or (train, test) positions.
    groups : str, list of str or array_like, optional
        Rows with the same label stay in one fold. They are also passed to a splitter.
        By default they are the models' own.
    seed : int
        The seed that assigns rows to folds.
    n_jobs : int, optional
        The number of processes, as in joblib.
    tau : float
        The weight of the spread in ``mse``, the same for all models.
    by_fold : bool
        Whether to give one row for each model and fold.
    strata : str, list of str or array_like, optional
        Each stratum is spread evenly over the folds. By default they are the models' own.

    Returns
    -------
    DataFrame
        One row for each model, and one column for each score.

    Examples
    --------
    >>> import intervalstats as ism, intervalstats.formula.api as ismf
    >>> bp, formula = ism.datasets.load_blood_pressure(), "[dbp_lo, dbp_hi] ~ [sbp_lo, sbp_hi]"
    >>> scores = ism.cross_validate({"ls": ismf.ls(formula, bp), "cm": ismf.cm(formula, bp)})
    >>> scores["mse"].idxmin()
    'ls'
    """
    chosen = {
        name: given.model if isinstance(given, Results) else given
        for name, given in named(models, "models").items()
    }
    tau, (reference, first) = checks.proportion("tau", tau), next(iter(chosen.items()))
    for name, model in chosen.items():
        if not isinstance(model, Model):
            raise InputError(f"{quote(name)} is a {type(model).__name__}, not a model.")
        if problem := first.differs_from(model):
            raise InputError(
                f"{quote(reference)} and {quote(name)} have different {problem}, so their scores "
                "cannot be compared. Drop the incomplete rows first, and give both the same data "
                "and response; or cross-validate them apart."
            )
    given = groups is not None or strata is not None
    sampling = first.sampling(groups, strata) if given else _common_sampling(chosen)
    if groups is not None:  # whole groups are held out, even from a series
        folds = Splitting.of(cv, seed, 5).folds(replace(sampling, periods=None))
    else:
        folds = Splitting.of(cv, seed, 5).folds(sampling)
    tasks = [
        (name, model.estimator, model.design, sampling, fold, tau)
        for name, model in chosen.items()
        for fold in folds
    ]
    with Runner("Cross-validation", n_jobs) as runner:
        sums = pd.DataFrame(
            runner.map(_score, tasks),
            pd.MultiIndex.from_product([list(chosen), range(len(folds))], names=["model", "fold"]),
        )
    if not checks.flag("by_fold", by_fold):
        sums = sums.groupby("model", sort=False).sum(min_count=len(folds))
    scores = sums.drop(columns="weight").div(sums["weight"], axis=0)
    roots = [name for name in scores if name.startswith("rmse")]
    scores[roots] = np.sqrt(scores[roots])
    return scores


def _common_sampling(models: dict[str, Model[Any, Any]]) -> Sampling:
    designs = {name: model.sample.sampling for name, model in models.items()}
    declared = {name: design for name, design in designs.items() if design.is_grouped}
    first, *others = (declared or designs).values()
    for other in others:
        if not all(
            np.array_equal(getattr(first, labels), getattr(other, labels))
            for labels in ("clusters", "strata")
        ):
            raise InputError(
                f"{listing(list(declared))} have different groups or strata, so they cannot share "
                "folds. Choose one design with groups= and strata=."
            )
    return first


def _score(
    name: str,
    estimator: Estimator[Any],
    design: Design,
    sampling: Sampling,
    fold: Fold,
    tau: float,
) -> dict[str, float]:
    """The weighted sum of each measure over one fold."""
    estimate, test = fit_without(fold, estimator, design, sampling, quote(name))
    losses = estimator.losses(estimate, test, tau)
    return {"weight": fold.held.sum(), **{key: fold.held @ each for key, each in losses.items()}}
