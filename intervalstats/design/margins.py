"""The fitted rows with one predictor changed, from which marginal effects are computed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design.effects import FittedRows
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Design
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.wording import quote

_STEP = 1e-4  # of a standard deviation


@dataclass(frozen=True)
class Change:
    """A row's effect is (prediction ``after`` − prediction ``before``) / ``step``."""

    label: str
    before: Predictors
    after: Predictors
    step: Array | float = 1.0


def changes(design: Design) -> Iterator[Change]:
    """A small step in each number, and a move from a factor's first level to each other one.

    A column changes in every term that uses it, so effects pass through transforms and
    interactions. An interval has two steps: one of its mid and one of its spread.
    """
    fitted, index = FittedRows(design), design.sample.index
    observed = fitted.values

    def matrix(values: dict[str, Any]) -> Predictors:
        return fitted.spec.predictors({**observed, **values}, index)

    def using(name: str, column: pd.Series) -> dict[str, Any]:
        return fitted.values_at(fitted.inputs | {name: column.set_axis(index)}, name)

    factors = set()
    for label, key in fitted.variables().items():
        if key is not None and isinstance(ends := observed[key], tuple):
            step = _STEP * (np.std(ends[0]) + np.std(ends[1]) or 1.0)
            lower, upper = ends
            before, after = ({key: (lower + h, upper + h)} for h in (-step, step))
            yield Change(f"mid({label})", matrix(before), matrix(after), 2 * step)
            wider = matrix({key: (lower - step, upper + step)})
            yield Change(f"spr({label})", design.sample.x, wider, step)
        elif key is not None:
            low, high = _either_side(observed[key])
            yield Change(label, matrix({key: low}), matrix({key: high}), high - low)
        elif fitted.is_factor(label):
            factors.add(label)
            column, (coded, first) = fitted.inputs[label], fitted.levels(label)
            at_level = (matrix(using(label, column.iloc[[row] * len(index)])) for row in first)
            yield from _contrasts(label, list(coded.categories), at_level)
        else:
            low, high = _either_side(columns.to_numbers(fitted.inputs[label], label))
            before, after = (
                {
                    key: _without_jumps(value, observed[key])
                    for key, value in using(label, pd.Series(side)).items()
                    if not isinstance(value, pd.Categorical)
                }
                for side in (low, high)
            )
            if before:
                _require_slope(label, before, after)
                step = np.where(high > low, high - low, 1.0)
                yield Change(label, matrix(before), matrix(after), step)

    for key, atom in fitted.atoms.items():  # those made from numbers, as C(x > 0) is
        if atom.kind == "category" and not factors.issuperset(fitted.readings[key].direct):
            at_level = (
                matrix({key: pd.Categorical.from_codes([k] * len(index), observed[key].categories)})
                for k in range(len(atom.levels))
            )
            yield from _contrasts(atom.label, atom.levels, at_level)


def _contrasts(label: str, levels: list[Any], at_level: Iterator[Predictors]) -> Iterator[Change]:
    first = next(at_level)
    for level, other in zip(levels[1:], at_level, strict=True):
        yield Change(f"{label}: {level} - {levels[0]}", first, other)


def _either_side(x: Array) -> tuple[Array, Array]:
    """A step down and up. It shrinks near zero for a logarithm, and stays in a spline's range."""
    sd = np.nanstd(x)
    step = _STEP * np.clip(np.abs(x), _STEP * sd, sd)
    return np.maximum(x - step, np.nanmin(x)), np.minimum(x + step, np.nanmax(x))


def _without_jumps(value: Any, observed: Any) -> Any:
    """A term such as np.floor(x) has the slope zero, also in the rows that sit at its jumps."""
    if type(value) is not np.ndarray or value.ndim != 1:
        return value
    return np.where(np.abs(value - observed) > 0.1 * observed.std(), observed, value)


def _require_slope(label: str, before: dict[str, Any], after: dict[str, Any]) -> None:
    if all(np.array_equal(before[key], after[key]) for key in before):
        raise InputError(
            f"The model changes only in jumps with {quote(label)}, so it has no slope "
            "there. Wrap that term in C() to get the differences between its levels."
        )
