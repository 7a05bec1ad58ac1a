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
from intervalstats.design.specification import NewRows, Specification, specify
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.sampling import Sampling
from intervalstats.wording import count, quote, rows


@dataclass(frozen=True)
class Sample:
    """Predictors, the response's ends and the sampling design: all that an estimator sees."""

    x: Predictors
    lower: Array
    upper: Array
    index: pd.Index
    sampling: Sampling

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def mid(self) -> Array:
        return (self.lower + self.upper) / 2

    @property
    def spr(self) -> Array:
        return (self.upper - self.lower) / 2

    @property
    def weights(self) -> Array:
        return self.sampling.weights

    def reweighted(self, weights: Array) -> "Sample":
        """The rows that have a positive weight among these new ones."""
        keep = np.flatnonzero(weights)
        return replace(
            self,
            x=self.x.take(keep),
            lower=self.lower[keep],
            upper=self.upper[keep],
            index=self.index[keep],
            sampling=self.sampling.take(keep, weights[keep]),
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

    @property
    def response_label(self) -> str:
        return self.specification.response.label

    def new_rows(self, data: Any, response: bool = False) -> NewRows:
        return self.specification.new_rows(data, response)

    def rebuilt(self, train: Array, test: Array) -> tuple[Sample, Sample]:
        """The two samples of a fold, from a weight in each for every row of the fit."""
        return self.sample.reweighted(train), self.sample.reweighted(test)

    def labels(self, given: Any, name: str) -> pd.DataFrame | None:
        """Columns of labels, from a name, a list of names, or a label for each row.

        The rows of the fit come first, and then the dropped ones if they have labels too.
        """
        if given is None:
            return None
        found = [columns.pick(self.frame, each) for each in self._names(given)]
        if not found:
            is_table = isinstance(given, pd.DataFrame)
            found = [column for _, column in given.items()] if is_table else [given]
        return pd.concat([self._labels(each, name) for each in found], axis=1, ignore_index=True)

    def _names(self, given: Any) -> list[str]:
        names = _as_names(given)
        known = all(name in self.frame.columns for name in names)
        return names if known or len(names) not in (len(self.frame), len(self.used)) else []

    def _labels(self, given: Any, name: str) -> pd.Series:
        index = self.sample.index
        if (
            given.index.equals(index)
            if isinstance(given, pd.Series)
            else (np.shape(given) == self.used.shape)
        ):
            column = columns.align(given, index, name)
        else:
            dropped = np.setdiff1d(np.arange(len(self.frame)), self.used, assume_unique=True)
            column = columns.align(given, self.frame.index, name).iloc[np.r_[self.used, dropped]]
        blank = columns.is_blank(column)
        if blank[: len(index)].any():
            raise InputError(
                f"{name} is missing in {rows(index[blank[: len(index)]])}. Every row needs a label."
            )
        return column.mask(blank).reset_index(drop=True)


def _as_names(given: Any) -> list[str]:
    names = list(given) if isinstance(given, list | tuple) else [given]
    return names if all(isinstance(name, str) for name in names) else []


def build_design(
    formula: str,
    data: Any,
    variables: Mapping[str, Any],
    rule: MissingRule,
    *,
    weights: Any,
    weight_type: str | None,
    groups: Any,
    strata: Any,
    by_level: bool,
    takes_bar: bool,
) -> Design:
    frame = columns.as_frame(data)
    reserved = [name for given in (weights, groups, strata) for name in _as_names(given)]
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
    sampling = (
        Sampling(values) if weights is None else Sampling.weighted(values, weight_type, index)
    )
    sample = Sample(predictors, lower, upper, index, sampling)
    notes = _edge_notes(specification, sources)
    design = Design(sample, specification, frame, used, sources, dropped, notes)
    sampling = sampling.grouped(design.labels(groups, "groups"), design.labels(strata, "strata"))
    return replace(design, sample=replace(sample, sampling=sampling))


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
