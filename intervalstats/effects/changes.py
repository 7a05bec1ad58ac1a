"""The fitted rows with one predictor changed, from which marginal effects are computed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Design
from intervalstats.effects.curves import FittedRows, find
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


def changes(design: Design, variables: Iterable[str] | None = None) -> Iterator[Change]:
    """A small step in each number, and a move from a factor's first level to each other one.

    A column changes in every term that uses it, so effects pass through transforms and
    interactions. An interval has two steps: one of its mid and one of its spread.
    ``variables`` names the predictors to change, by default all.
    """
    fitted = FittedRows(design)
    found: dict[str, Iterator[Change]] = {}  # generators, which build nothing until they are read
    factors = set()
    for label, key in fitted.variables().items():
        if key is not None:
            found[label] = _of_atom(fitted, label, key)
        elif fitted.is_factor(label):
            factors.add(label)
            found[label] = _of_factor(fitted, label)
        elif any(
            atom.kind != "category" and label in fitted.readings[each].direct
            for each, atom in fitted.atoms.items()
        ):
            found[label] = _of_number(fitted, label)
    for key, atom in fitted.atoms.items():  # those made from numbers, as C(x > 0) is
        if atom.kind == "category" and not factors.issuperset(fitted.readings[key].direct):
            found[atom.label] = _of_made_factor(fitted, key)
    names = found if variables is None else [find(name, found, "variables") for name in variables]
    return chain.from_iterable(found[name] for name in names)


def _of_atom(fitted: FittedRows, label: str, key: str) -> Iterator[Change]:
    if not isinstance(value := fitted.values[key], tuple):
        low, high = _either_side(value)
        yield Change(label, fitted.changed({key: low}), fitted.changed({key: high}), high - low)
        return
    lower, upper = value
    step = _STEP * (np.std(lower) + np.std(upper) or 1.0)
    before, after = (fitted.changed({key: (lower + h, upper + h)}) for h in (-step, step))
    yield Change(f"mid({label})", before, after, 2 * step)
    wider = fitted.changed({key: (lower - step, upper + step)})
    yield Change(f"spr({label})", fitted.changed({}), wider, step)


def _of_factor(fitted: FittedRows, name: str) -> Iterator[Change]:
    column, (coded, first) = fitted.inputs[name], fitted.levels(name)
    constant = (column.iloc[np.full(len(column), row)] for row in first)
    at_level = (fitted.changed(fitted.using(name, each)) for each in constant)
    yield from _contrasts(name, list(coded.categories), at_level)


def _of_made_factor(fitted: FittedRows, key: str) -> Iterator[Change]:
    atom, observed = fitted.atoms[key], fitted.values[key]
    at_level = (
        fitted.changed({key: pd.Categorical.from_codes([k] * len(observed), observed.categories)})
        for k in range(len(atom.levels))
    )
    yield from _contrasts(atom.label, atom.levels, at_level)


def _of_number(fitted: FittedRows, name: str) -> Iterator[Change]:
    low, high = _either_side(columns.to_numbers(fitted.inputs[name], name))
    before, after = (
        {
            key: _without_jumps(value, fitted.values[key])
            for key, value in fitted.using(name, pd.Series(side), skip="category").items()
        }
        for side in (low, high)
    )
    if all(type(each) is np.ndarray and (each == after[key]).all() for key, each in before.items()):
        raise InputError(
            f"The model changes only in jumps with {quote(name)}, so it has no slope "
            "there. Wrap that term in C() to get the differences between its levels."
        )
    step = np.where(high > low, high - low, 1.0)
    yield Change(name, fitted.changed(before), fitted.changed(after), step)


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
