"""The rows that a model is fitted to, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design.expression import Sources, take
from intervalstats.design.predictors import Predictors
from intervalstats.design.rows import MissingRule, read_weights
from intervalstats.design.specification import Specification, specify
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.wording import count, quote, rows


@dataclass(frozen=True)
class Sample:
    """Predictors, the response's ends and positive weights: all that an estimator sees."""

    x: Predictors
    lower: Array
    upper: Array
    weights: Array
    index: pd.Index
    #: Whole-number weights count repeated rows. Other weights leave the row as the unit.
    counted: bool
    #: Clusters: rows with one code stay together in folds, replicates and standard errors.
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def mid(self) -> Array:
        return (self.lower + self.upper) / 2

    @property
    def spr(self) -> Array:
        return (self.upper - self.lower) / 2

    @property
    def size(self) -> int:
        """The number of observations, counting a row as often as a whole weight says."""
        return round(self.weights.sum()) if self.counted else len(self)

    def reweighted(self, weights: Array) -> "Sample":
        """The rows that have a positive weight among these new ones."""
        keep = np.flatnonzero(weights)
        return replace(
            self,
            x=self.x.take(keep),
            lower=self.lower[keep],
            upper=self.upper[keep],
            weights=weights[keep],
            index=self.index[keep],
            groups=None if self.groups is None else self.groups[keep],
        )


@dataclass(frozen=True)
class Design:
    """A sample, with the record of how it was drawn from the user's table."""

    sample: Sample
    specification: Specification
    frame: pd.DataFrame
    used: Array  # positions in the frame
    sources: Sources
    dropped: dict[str, int]
    notes: tuple[str, ...]

    def labels(self, given: Any, name: str) -> Array:
        """Codes 0, 1, … for a column name, or for a label per row of the data or of the fit."""
        if isinstance(given, str):
            column = columns.pick(self.frame, given).iloc[self.used]
        elif isinstance(given, pd.Series) and given.index.equals(self.sample.index):
            column = given
        elif not isinstance(given, pd.Series) and np.shape(given) == self.used.shape:
            column = columns.align(given, self.sample.index, name)
        else:
            column = columns.align(given, self.frame.index, name).iloc[self.used]
        blank = columns.is_blank(column)
        if blank.any():
            raise InputError(
                f"{name} is missing in {rows(column.index[blank])}. Every row needs a label."
            )
        codes = pd.factorize(column)[0]
        if codes.max() == 0:
            raise InputError(f"{name} has the same label in every row, and two or more are needed.")
        return codes


def build_design(
    formula: str,
    data: Any,
    variables: Mapping[str, Any],
    weights: Any,
    groups: Any,
    rule: MissingRule,
    by_level: bool,
) -> Design:
    frame = columns.as_frame(data)
    reserved = [name for name in (weights, groups) if isinstance(name, str)]
    specification, sources = specify(formula, frame, variables, rule, by_level, reserved)

    keep = np.ones(len(frame), dtype=bool)
    dropped: dict[str, int] = {}
    empty = []

    def drop(mask: Array, cause: str) -> None:
        if lost := int(np.count_nonzero(mask & keep)):
            dropped[cause] = dropped.get(cause, 0) + lost
            keep[mask] = False

    for factor in (specification.response, *specification.factors):
        whole, half = rule.gaps(factor.expression, sources, frame.index)
        drop(whole, "missing response" if factor.is_response else "missing predictor")
        drop(half, "one end missing")
        if len(frame) and whole.all():
            empty.append(f" {quote(factor.label)} is missing in every row.")

    values = np.ones(len(frame))
    if weights is not None:
        given = columns.pick(frame, weights) if isinstance(weights, str) else weights
        values[keep] = read_weights(columns.align(given, frame.index, "weights")[keep])
        drop(values == 0, "zero weight")

    if not keep.any():
        causes = ", ".join(f"{number:,} for {cause}" for cause, number in dropped.items())
        raise InputError(
            f"No rows are left to fit: the data have {count(len(frame), 'row')}"
            + (f", all dropped ({causes})." if causes else ".")
            + "".join(empty[:3])
            + " Check how the data were read, or leave the empty terms out."
        )

    used, index = np.flatnonzero(keep), frame.index
    if dropped:
        sources, index, values = take(sources, used), index[used], values[used]
    lower, upper = specification.response_ends(sources, index)
    predictors = specification.predictors(sources, index)
    counted = weights is None or bool(np.all(values == np.round(values)) and values.sum() < 2**53)
    sample = Sample(predictors, lower, upper, values, index, counted)
    notes = _edge_notes(specification, sources)
    design = Design(sample, specification, frame, used, sources, dropped, notes)
    if groups is None:
        return design
    return replace(design, sample=replace(sample, groups=design.labels(groups, "groups")))


def _edge_notes(specification: Specification, sources: Sources) -> tuple[str, ...]:
    levels = {factor.label for factor in specification.factors if factor.kind == "category"}
    return tuple(
        f"The first bin of {quote(name)} is read as starting at {edge:g}; "
        "pd.cut(include_lowest=True) labels it 0.001 lower."
        for name, values in sources.items()
        if isinstance(values, pd.Series)
        and name not in levels
        and (edge := columns.lowered_edge(values)) is not None
    )
