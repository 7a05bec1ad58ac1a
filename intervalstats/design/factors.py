"""What an evaluated atom is: numbers, an interval, a factor with levels, or a basis."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues

from intervalstats.arrays import Array
from intervalstats.design.expression import Expression, Sources, take
from intervalstats.design.functions import Category
from intervalstats.design.rows import absent
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.wording import listing, near_match, quote, rows

_NUMBER_LIKE = re.compile(r"\s*+[-+−]?[0-9.,][0-9., ]*+(?:[eE][-+]?[0-9]+)?\s*+")


@dataclass
class Factor:
    """An atom together with the kind of values, and the levels, that it had at fit."""

    expression: Expression
    is_response: bool = False
    kind: str = ""  # "number", "interval", "category" or "basis"
    levels: list[Any] = field(default_factory=list)
    coding: Category = field(default_factory=lambda: Category(None))
    #: False when a row's value depends on the other rows, as a rank does.
    rowwise: bool = True

    @property
    def label(self) -> str:
        return self.expression.label

    def values(self, sources: Sources, index: pd.Index) -> Any:
        """A vector, a pair of ends, a ``pd.Categorical`` or a basis, checked row by row."""
        if not self.rowwise:
            raise InputError(
                f"{self.label} depends on the other rows of the data, so on new data it would mean "
                "something else. Compute it as a column before fitting, or use center(), scale(), "
                "poly() or bs(), which remember the fitted rows."
            )
        first = not self.kind
        value = self._convert(self.expression.evaluate(sources, index), sources, index)
        if first and not (self.expression.is_arithmetic or self.is_response):
            self.rowwise = self._is_rowwise(value, sources, index)
        return value

    def _convert(self, value: Any, sources: Sources, index: pd.Index) -> Any:
        if self.expression.is_pair:
            self.kind = "interval"
            return self._pair(value, sources, index)
        if isinstance(value, Category):
            if not self.kind:
                self.kind = "category"
                self.coding = Category(None, value.contrasts, value.levels, value.spans_intercept)
            return self._categorical(self._series(value.values, index))
        if _is_basis(value) and not self.is_response:
            self.kind = "basis"
            if isinstance(value, pd.DataFrame):
                value = {name: columns.to_numbers(value[name], self.label) for name in value}
            return value

        column = self._series(value, index)
        self.kind = self.kind or self._infer_kind(column)
        if self.kind == "category":
            return self._categorical(column)
        if self.kind == "number":
            numbers = self._numbers(column, quote(self.label))
            if not np.isfinite(numbers).all():
                raise InputError(
                    f"{quote(self.label)} is infinite in {rows(index[np.isinf(numbers)])}. "
                    "Only an end of an interval can be; correct or remove these rows."
                )
            return numbers
        ends = columns.interval_ends(column)
        if ends is None:
            raise InputError(
                f"{quote(self.label)} held intervals when the model was fitted, and now holds "
                f"{column.dtype} values. Make it an interval column, as ism.parse_intervals does."
            )
        self._require_defined(np.isnan(ends[0]), index)
        columns.check_order(*ends, index, quote(self.label))
        return ends

    def _series(self, value: Any, index: pd.Index) -> pd.Series:
        value = getattr(value, "__wrapped__", value)
        if isinstance(value, np.ndarray) and value.shape == (len(index), 1):
            value = value[:, 0]
        if np.shape(value) != (len(index),):
            raise InputError(
                f"{self.label} must give one value for each of the {len(index):,} rows, "
                f"and gives an array of shape {np.shape(value)}. An interval is written "
                "[lower, upper], with any function applied to each end."
            )
        return columns.align(value, index, self.label)

    def _infer_kind(self, column: pd.Series) -> str:
        holds = columns.holds(column)
        if self.is_response:
            return "number" if columns.interval_ends(column) is None else "interval"
        if holds == "text":
            self._require_clear_levels(column)
        if holds in ("text", "boolean", "category"):
            return "category"
        return "interval" if holds == "interval" else "number"

    def _numbers(self, column: pd.Series, name: str, excused: Any = False) -> Array:
        numbers = columns.to_numbers(column, name)
        self._require_defined(np.isnan(numbers) & ~np.asarray(excused), column.index)
        return numbers

    def _require_defined(self, undefined: Array, index: pd.Index) -> None:
        if undefined.any():
            raise InputError(
                f"{self.label} is undefined (NaN) in {rows(index[undefined])}, although the data "
                "are not missing there, as happens with the logarithm of a negative number. "
                "Change the expression, or remove these rows."
            )

    def _pair(self, ends: list[Any], sources: Sources, index: pd.Index) -> tuple[Array, Array]:
        _, *reads = self.expression.pairs[-1]
        found = []
        for end, keys, side, limit in zip(
            ends, reads, ("lower", "upper"), (-np.inf, np.inf), strict=True
        ):
            # A row with one end missing gets this far only under missing_end="open".
            open_ = absent(sources, keys, len(index))
            column = self._series(np.full(len(index), end) if np.ndim(end) == 0 else end, index)
            numbers = self._numbers(column, f"The {side} end of {self.label}", open_)
            found.append(np.where(open_, limit, numbers) if open_.any() else numbers)
        columns.check_order(found[0], found[1], index, self.label)
        return found[0], found[1]

    def _require_clear_levels(self, column: pd.Series) -> None:
        """Text becomes a factor unasked only when it can hardly mean anything else."""
        levels = column.unique()
        words = [level for level in levels if not _NUMBER_LIKE.fullmatch(str(level))]
        if 2 * len(words) < len(levels):
            odd = f" (but for {listing(words)}, in {rows(column.index[column.isin(words)])})"
            raise InputError(
                f"{quote(self.label)} holds numbers stored as text{odd if words else ''}. "
                "Convert it with pd.to_numeric, or read the file with decimal= or na_values=; "
                "if the values are labels, wrap the name in C()."
            )
        spellings: dict[str, Any] = {}
        for level in levels:
            twin = spellings.setdefault(" ".join(str(level).casefold().split()), level)
            if twin != level:
                raise InputError(
                    f"{quote(self.label)} has both {quote(twin)} and {quote(level)} "
                    f"({rows(column.index[column.isin([level])])}), which differ only in case or "
                    "spacing. Merge them with .str.strip().str.lower(), or keep them apart by "
                    "wrapping the name in C()."
                )

    def _categorical(self, column: pd.Series) -> pd.Categorical:
        codes, seen = pd.factorize(column)
        self._require_defined(codes < 0, column.index)
        seen = seen.tolist()
        if not self.levels:
            order = self.coding.levels
            if order is None:
                order = pd.Categorical(column).categories.tolist()
            present = set(seen)
            self.levels = [level for level in order if level in present]
        position = {level: k for k, level in enumerate(self.levels)}
        unseen = [level for level in seen if level not in position]
        if unseen:
            raise InputError(
                f"{quote(self.label)} has {listing(unseen)} in "
                f"{rows(column.index[column.isin(unseen)])}, which is not among the model's "
                f"levels ({listing(self.levels, most=8)}).{near_match(unseen[0], self.levels)} "
                "Recode or remove these rows."
            )
        recoded = np.array([position[level] for level in seen])[codes]
        return pd.Categorical.from_codes(recoded, pd.Index(self.levels, dtype=object))

    def _is_rowwise(self, value: Any, sources: Sources, index: pd.Index) -> bool:
        """Evaluate a few rows on their own, and see whether they keep their values."""
        whole = _as_matrix(value)
        own = {key: sources[key] for key in self.expression.sources}
        spaced = np.unique(np.linspace(0, len(index) - 1, 9).astype(int))
        for probe in (spaced[::-1][:-1], spaced[:2], spaced[-2:]):
            try:
                part = _as_matrix(self.values(take(own, probe), index[probe]))
            except InputError:
                return False
            expected = whole[probe]
            if part.shape != expected.shape:
                return False
            rounding = 1e-9 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
            if not np.allclose(part, expected, rtol=0, atol=rounding, equal_nan=True):
                return False
        return True


def _is_basis(value: Any) -> bool:
    """Several columns from one atom, as a spline gives, or a value with its own encoder."""
    if isinstance(value, FactorValues) and value.__formulaic_metadata__.encoder is not None:
        return True
    return isinstance(value, Mapping | pd.DataFrame) or (
        isinstance(value, np.ndarray) and value.ndim == 2
    )


def _as_matrix(value: Any) -> Array:
    if isinstance(value, pd.Categorical):
        return value.codes[:, None]
    if isinstance(value, Mapping | tuple):
        return np.column_stack(list(value.values()) if isinstance(value, Mapping) else value)
    matrix = np.asarray(value).reshape(len(value), -1)
    return matrix if matrix.dtype.kind in "fiub" else np.empty((len(value), 0))
