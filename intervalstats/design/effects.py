"""Rows along which one predictor varies while the others stay at typical values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from intervalstats.arrays import Array, median
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Design
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.wording import listing, near_match, quote

_GRID = 200


@dataclass(frozen=True)
class Effect:
    label: str
    #: Each fitted row's value, as two ends; for a factor, the number of its level.
    observed: tuple[Array, Array]
    grid: Array
    levels: list[str] | None
    predictors: Predictors  # one row for each grid value
    alone: bool  # whether the model has no other predictor


def vary(design: Design, name: str | None) -> Effect:
    """Vary a column of the data, or an interval term by its mid. The default is the first."""
    spec, sample = design.specification, design.sample
    variables = _variables(design)
    if not variables and name is None:
        zero = np.zeros(len(sample))
        return Effect("", (zero, zero), zero[:1], ["all rows"], sample.x.take(slice(1)), True)
    known = {label.replace(" ", ""): label for label in variables}
    label = next(iter(variables)) if name is None else name
    label = label if label in variables else known.get(str(label).replace(" ", ""), "")
    if not label:
        raise InputError(
            f"x must name a predictor ({listing(list(variables), last='or')}), not "
            f"{quote(name)}.{near_match(name, variables)}"
        )

    levels, key = None, variables[label]
    if key is not None:
        value = spec.terms.factors[key].values(design.sources, sample.index)
        observed = value if isinstance(value, tuple) else (value, value)
    elif _is_factor(design, label):
        coded = pd.Categorical(design.sources[label]).remove_unused_categories()
        levels, observed = [str(level) for level in coded.categories], (coded.codes * 1.0,) * 2
    else:
        observed = (columns.to_numbers(design.sources[label], label),) * 2

    ends = np.concatenate(observed)
    ends = ends[np.isfinite(ends)]
    grid = np.linspace(ends.min(), ends.max(), _GRID)
    if levels is not None:
        grid = np.arange(len(levels), dtype=float)
    index = pd.RangeIndex(len(grid))
    sources = _typical_rows(design, index)
    if levels is not None:
        codes, first = np.unique(coded.codes, return_index=True)
        sources[label] = design.sources[label].iloc[first[codes >= 0]].set_axis(index)
    elif key is None:
        sources[label] = pd.Series(grid)
    values = spec.values(sources, index)
    if key is not None and isinstance(values[key], tuple):
        spread = (observed[1] - observed[0]) / 2
        typical = np.median(spread[np.isfinite(spread)]) if np.isfinite(spread).any() else 0
        grid = np.linspace(grid[0] + typical, grid[-1] - typical, _GRID)
        values[key] = grid - typical, grid + typical
    elif key is not None:
        values[key] = grid
    predictors = spec.terms.matrix(values, index, spec.by_level)
    return Effect(label, observed, grid, levels, predictors, len(variables) == 1)


def _variables(design: Design) -> dict[str, str | None]:
    """What can be varied: columns, and terms (with their keys) that are not made of plain ones."""
    found: dict[str, str | None] = {}
    for key, factor in design.specification.terms.factors.items():
        expression = factor.expression
        plain = [
            name
            for name in expression.sources
            if isinstance(source := design.sources[name], pd.Series)
            and (factor.kind == "category" or columns.interval_ends(source) is None)
            and columns.holds(source) != "other"
        ]
        if factor.kind in ("number", "interval") and (expression.pairs or not plain):
            found[factor.label] = key
        elif not expression.pairs:
            found |= dict.fromkeys(plain)
    return found


def _is_factor(design: Design, name: str) -> bool:
    source = design.sources[name]
    return columns.holds(source) != "number" or any(
        factor.kind == "category"
        and name in factor.expression.sources
        and source.nunique() == len(factor.levels)
        for factor in design.specification.factors
    )


def _typical_rows(design: Design, index: pd.Index) -> dict[str, Any]:
    """Each source at its median or its commonest level; an interval's two ends from one row."""
    weights, position = design.sample.weights, {}
    for name, source in design.sources.items():
        column = source if isinstance(source, pd.Series) else source.iloc[:, 0]
        ordered = columns.holds(column) in ("interval", "other") or column is not source
        if not ordered and _is_factor(design, name):
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            position[name] = np.argmax(codes == np.argmax(np.bincount(codes, weights)))
        else:
            rank = pd.factorize(column, sort=True)[0]
            position[name] = np.argmax(rank == median(rank, weights * (rank >= 0)))
    for factor in design.specification.factors:
        if factor.expression.pairs:
            names = list(factor.expression.sources)
            position |= dict.fromkeys(names, position[names[0]])
    return {
        name: source.iloc[np.full(len(index), position[name])].set_axis(index)
        for name, source in design.sources.items()
    }
