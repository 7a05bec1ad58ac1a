"""What an evaluated atom is: numbers, an interval, a factor with levels, or a basis."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues

from intervalstats.arrays import Array
from intervalstats.design.expression import Expression, Sources, absent, take
from intervalstats.design.functions import Category
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.wording import listing, near_match, quote, rows

_NUMBER_LIKE = re.compile(
    r"\s*+[-+−]?[$€£¥]?\s*+[0-9.,][0-9., ]*+(?:[eE][-+]?[0-9]+)?\s*+[%$€£¥]?\s*+"
)


_SIDES = ("lower", "upper")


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
            if columns.interval_ends(column) is not None:
                return "interval"
            if holds == "category" and columns.holds(column.astype(object)) == "number":
                raise InputError(
                    f"{quote(self.label)} holds category codes. If they stand for brackets, map "
                    "them with ism.from_codes; if they are values, convert with .astype(float)."
                )
            return "number"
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
        found = []
        for k, (keys, side) in enumerate(zip(self.expression.pairs[-1][1:], _SIDES, strict=True)):
            # A row with one end missing gets this far only under missing_end="open".
            open_ = absent(sources, keys, len(index))
            column = self._end(ends[k], index)
            numbers = self._numbers(column, f"The {side} end of {self.label}", open_)
            if open_.any():
                numbers = np.where(open_, self._opened(k, sources, index), numbers)
            found.append(numbers)
        columns.check_order(found[0], found[1], index, self.label)
        return found[0], found[1]

    def _end(self, end: Any, index: pd.Index) -> pd.Series:
        return self._series(np.full(len(index), end) if np.ndim(end) == 0 else end, index)

    def _opened(self, k: int, sources: Sources, index: pd.Index) -> Array:
        """End k as its missing cells run to infinity, so that np.maximum(lo, 0) stops at zero.

        Both infinities are tried, since the expression may be decreasing.
        """
        outward, reach = (-1, 1)[k], []
        for limit in (-np.inf, np.inf):
            filled = {
                key: pd.Series(columns.to_numbers(values, key), index).fillna(limit)
                if isinstance(values := sources[key], pd.Series)
                and columns.holds(values) == "number"
                else values
                for key in self.expression.sources
            }
            end = self._end(self.expression.evaluate(filled, index)[k], index)
            reach.append(outward * columns.to_numbers(end, self.label))
        farthest = np.maximum(*reach)
        return outward * np.where(np.isfinite(farthest), farthest, np.inf)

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
        if len(levels) > max(0.8 * len(column), 20):
            raise InputError(
                f"{quote(self.label)} is text that differs in nearly every row, such as "
                f"{quote(levels[0])}, so as a factor it would fit each row by itself. Convert it "
                "to numbers (a date to days), leave it out, or wrap the name in C()."
            )
        spellings: dict[str, Any] = {}
        for level in levels:
            plain = unicodedata.normalize("NFKC", str(level)).casefold()
            twin = spellings.setdefault(" ".join(plain.split()), level)
            if twin != level:
                raise InputError(
                    f"{quote(self.label)} has both {quote(twin)} and {quote(level)} "
                    f"({rows(column.index[column.isin([level])])}), which differ only in case, "
                    "spacing or encoding. Merge them with .str.normalize('NFKC').str.strip()"
                    ".str.lower(), or keep them apart by wrapping the name in C()."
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
        own = {key: sources[key] for key in (*self.expression.sources, *self.expression.branches)}
        spaced = np.unique(np.linspace(0, len(index) - 1, 9).astype(int))
        probes = [spaced[::-1][:-1], spaced[:2], spaced[-2:]]
        for key, column in own.items():  # trimming and winsorising change the extremes alone
            if isinstance(column, pd.Series) and columns.holds(column) == "number":
                numbers = np.nan_to_num(columns.to_numbers(column, key))
                probes.append(np.array([numbers.argmin(), numbers.argmax()]))
        for probe in probes:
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
