"""Every model from a formula and a table: ``import intervalstats.formula.api as ismf``."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

from intervalstats.models.base.model import Model
from intervalstats.models.bounds import Bounds
from intervalstats.models.intreg.model import IntReg
from intervalstats.models.lir import LIR
from intervalstats.models.ranges.baselines import CCRM, CM, CRM, MinMax
from intervalstats.models.ranges.lasso import Lasso
from intervalstats.models.ranges.lasso_ir import LassoIR
from intervalstats.models.ranges.set_arithmetic import LeastSquares
from intervalstats.models.svr.model import SVR

__all__ = [
    "bounds",
    "ccrm",
    "cm",
    "crm",
    "intreg",
    "lasso",
    "lasso_ir",
    "lir",
    "ls",
    "minmax",
    "svr",
]

M = TypeVar("M", bound=Model[Any, Any])
F = TypeVar("F", bound=Callable[..., Any])

_FORMULA_AND_DATA = """\
formula : str
    Such as ``"[lo, hi] ~ x + g"``, where square brackets make an interval. A formula is Python
    code, and can use your own variables and functions.
data : DataFrame
    A pandas or polars frame, an Arrow table or a dict of columns.
"""
_RETURNS = """
Returns
-------
{}
    The model. Call its ``fit()`` for the results.

"""
_EXAMPLE = """\
Examples
--------
>>> import intervalstats as ism, intervalstats.formula.api as ismf
>>> pressure = ism.datasets.load_blood_pressure()
>>> fit = ismf.{}("[dbp_lo, dbp_hi] ~ {}", pressure).fit()
>>> table = fit.summary()
"""


def _documented(model: type[Model[Any, Any]], term: str = "[sbp_lo, sbp_hi]") -> Callable[[F], F]:
    """Complete a function's docstring from its model's, so that each option is described once.

    If the model's example has no formula, the function gets one with this ``term``.
    """

    def complete(function: F) -> F:
        description, own, rest = _sections(model)
        entries = _sections(Model)[1] | own
        if folds := re.search(r"There are \d+ folds by default\.", own.get("options", "")):
            entries["cv"] += f"    {folds[0]}\n"
        if "ismf." not in rest:
            rest = rest.partition("Examples\n")[0] + _EXAMPLE.format(function.__name__, term)
        options = list(inspect.signature(function).parameters)[2:]
        function.__doc__ = (
            f"{function.__doc__}\n\n{description}Parameters\n----------\n{_FORMULA_AND_DATA}"
            + "".join(dict.fromkeys(entries.get(name, "") for name in options))
            + _RETURNS.format(model.__name__)
            + rest
        )
        return function

    return complete


def _sections(model: type) -> tuple[str, dict[str, str], str]:
    """A class's description, the entry of each of its parameters, and the sections after those."""
    before, _, after = (inspect.getdoc(model) or "").partition("Parameters\n----------\n")
    parameters, _, rest = after.partition("\n\n")
    entries = {
        name.strip("* "): entry[0].rstrip() + "\n"
        for entry in re.finditer(r"^([^:\n]+).*(?:\n .*)*", parameters, re.MULTILINE)
        for name in entry[1].split(",")
    }
    return before.partition("\n\n")[2], entries, rest


def _model(model_class: type[M], /, unknown: dict[str, Any], **arguments: Any) -> M:
    return model_class.from_formula(**arguments, **unknown)


@_documented(SVR)
def svr(
    formula: str,
    data: Any,
    rule: str = "minimax",
    loss: str = "squared",
    epsilon: float = 0,
    kernel: str | Callable[..., Any] = "linear",
    lam: float | None = None,
    sigma: float | None = None,
    scale: bool = True,
    solver: str = "auto",
    *,
    delta: float | None = None,
    degree: int | None = None,
    rank: int | None = None,
    margin: float | None = None,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> SVR:
    """Minimin or minimax support vector regression, for an interval that hides a point."""
    return _model(SVR, **locals())


@_documented(IntReg)
def intreg(
    formula: str,
    data: Any,
    dist: str = "normal",
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> IntReg:
    """Interval-censored regression by maximum likelihood, for an interval that hides a point."""
    return _model(IntReg, **locals())


@_documented(Bounds, "mid([sbp_lo, sbp_hi])")
def bounds(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> Bounds:
    """Every least-squares fit that the intervals allow, with no assumption about the errors."""
    return _model(Bounds, **locals())


@_documented(LIR)
def lir(
    formula: str,
    data: Any,
    p: float = 0.5,
    beta: float = 0.5,
    epsilon: float = 0,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> LIR:
    """Likelihood-based imprecise regression on one predictor, which may be an interval too."""
    return _model(LIR, **locals())


@_documented(LeastSquares)
def ls(
    formula: str,
    data: Any,
    model: str = "MG",
    tau: float = 0.5,
    hukuhara: bool = True,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> LeastSquares:
    """Least squares in set arithmetic, for a response that is a range."""
    return _model(LeastSquares, **locals())


@_documented(Lasso)
def lasso(
    formula: str,
    data: Any,
    model: str = "MG",
    tau: float = 0.5,
    lam: Any = "min",
    scale: bool = True,
    hukuhara: bool = True,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> Lasso:
    """The lasso in set arithmetic, for a response that is a range."""
    return _model(Lasso, **locals())


@_documented(LassoIR)
def lasso_ir(
    formula: str,
    data: Any,
    t: float | None = None,
    tau: float = 0.5,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> LassoIR:
    """Lasso-IR, which keeps the slopes of a range's spread close to those of its mid."""
    return _model(LassoIR, **locals())


@_documented(CM)
def cm(
    formula: str,
    data: Any,
    tau: float = 0.5,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> CM:
    """The centre method for ranges: least squares of the mid on the mids."""
    return _model(CM, **locals())


@_documented(MinMax)
def minmax(
    formula: str,
    data: Any,
    tau: float = 0.5,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> MinMax:
    """The min-max method for ranges: one least-squares fit for each end."""
    return _model(MinMax, **locals())


@_documented(CRM)
def crm(
    formula: str,
    data: Any,
    tau: float = 0.5,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> CRM:
    """The centre and range method: one least-squares fit for the mid, and one for the spread."""
    return _model(CRM, **locals())


@_documented(CCRM)
def ccrm(
    formula: str,
    data: Any,
    tau: float = 0.5,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    strata: Any = None,
    missing: str = "drop",
    missing_end: str = "raise",
    cv: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **unknown: Any,
) -> CCRM:
    """The centre and range method, with no negative coefficient for the spread."""
    return _model(CCRM, **locals())
