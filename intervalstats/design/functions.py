"""The functions that a formula can call, besides the caller's own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from intervalstats.arrays import Array
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.wording import rows


@dataclass(frozen=True)
class Category:
    """``C(values, contrasts, levels=...)``: a request to treat values as a factor's levels."""

    values: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True


def _ends(name: str, *arguments: Any) -> tuple[Any, Any]:
    """The ends of the interval term given to a function, on its index if it has one."""
    term = arguments[0] if len(arguments) == 1 else arguments
    ends: tuple[Array, ...] | None = None
    if isinstance(term, pd.Series):
        index, ends = term.index, columns.interval_ends(term)
    elif isinstance(term, list | tuple) and len(term) == 2:
        pair = pd.DataFrame(dict(enumerate(term)))
        index, ends = pair.index, tuple(columns.to_numbers(pair[k], "An end") for k in (0, 1))
    if ends is None:
        raise InputError(f"{name}() takes an interval term: {name}([lo, hi]) or {name}(column).")
    lower, upper = ends
    columns.check_order(lower, upper, index, "The interval")
    open_ = np.isinf(lower) | np.isinf(upper)
    if name in ("mid", "spr") and open_.any():
        raise InputError(
            f"{name}() is not defined for the open ends in {rows(index[open_])}. "
            "Replace them by finite limits."
        )
    labelled = isinstance(term, pd.Series) or any(isinstance(end, pd.Series) for end in term)
    return (pd.Series(lower, index), pd.Series(upper, index)) if labelled else (lower, upper)


def lower_end(*term: Any) -> Any:
    return _ends("lower", *term)[0]


def upper_end(*term: Any) -> Any:
    return _ends("upper", *term)[1]


def mid(*term: Any) -> Any:
    lower, upper = _ends("mid", *term)
    return (lower + upper) / 2


def spr(*term: Any) -> Any:
    lower, upper = _ends("spr", *term)
    return (upper - lower) / 2


def exp10(x: Any) -> Any:
    """``10**x``; formulaic's function of this name computes ``x**10``."""
    return np.power(10.0, x)


# Part of the syntax: a caller's function of the same name does not replace these.
RESERVED = {"C": Category, "I": TRANSFORMS["I"], "mid": mid, "spr": spr}
BUILT_IN = {**TRANSFORMS, "exp10": exp10, "sqrt": np.sqrt, "inf": np.inf, "Inf": np.inf}
BUILT_IN |= {"lower": lower_end, "upper": upper_end}

_BRACKETS = "Write an interval as [lower, upper]."
R_HABITS = {
    "Surv": f"{_BRACKETS} If a missing end means an open one, add missing_end='open'.",
    "cbind": _BRACKETS,
    "c": f"{_BRACKETS} A list of values also takes square brackets.",
    "interval": _BRACKETS,
    "factor": "Write C(x) for a factor.",
    "as.factor": "Write C(x) for a factor.",
    "relevel": "Write C(x, contr.treatment('level')) to choose the reference level.",
    "ifelse": "Write np.where(condition, yes, no).",
    "ns": "Write cr(x, df=4, constraints='center') for a natural spline.",
    "s": "Write bs(x, df=5) for a spline.",
    "pmin": "Write np.minimum(a, b).",
    "pmax": "Write np.maximum(a, b).",
    "offset": "Subtract an offset from both ends of the response: [lo - z, hi - z].",
    "TRUE": "Write True.",
    "FALSE": "Write False.",
}
