"""Terms and their columns, by formulaic: expanding operators, and coding factors."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError
from formulaic.transforms import C

from intervalstats import memory
from intervalstats.arrays import Array
from intervalstats.design.factors import Factor
from intervalstats.design.predictors import INTERCEPT, Column, Predictors
from intervalstats.errors import FormulaError, InputError
from intervalstats.wording import count, listing, quote, rows

_PLACEHOLDER = re.compile(r"_atom_\d+_")


def placeholder(number: int) -> str:
    return f"_atom_{number}_"


def balanced_sum(keys: Sequence[str]) -> str:
    """A sum nested in halves, since formulaic expands a flat one in quadratic time."""
    if len(keys) <= 8:
        return f"({' + '.join(keys)})"
    half = len(keys) // 2
    return f"({balanced_sum(keys[:half])} + {balanced_sum(keys[half:])})"


def expand(text: str, formula: str) -> list[tuple[str, ...]]:
    """The terms of a right-hand side written in placeholders; the intercept is ``("1",)``."""
    try:
        return [tuple(factor.expr for factor in term.factors) for term in Formula(text)]
    except (FormulaicError, TypeError) as error:
        cause = _PLACEHOLDER.sub("…", str(error).splitlines()[0])
        raise FormulaError(f"The terms of {quote(formula)} cannot be expanded: {cause}") from None


@dataclass
class Terms:
    """The right-hand side: it turns the factors' values into columns, the same ones each time."""

    terms: list[tuple[str, ...]]
    factors: dict[str, Factor]
    intercept: bool
    _specs: dict[bool, ModelSpec] = field(default_factory=dict)

    def matrix(self, values: dict[str, Any], index: pd.Index, by_level: bool) -> Predictors:
        has_levels = any(factor.kind == "category" for factor in self.factors.values())
        indicators = self._matrix(values, index, True, None) if by_level and has_levels else None
        return self._matrix(values, index, False, indicators)

    def _matrix(
        self, values: dict[str, Any], index: pd.Index, by_level: bool, indicators: Predictors | None
    ) -> Predictors:
        coded = self._code(values, index, by_level)
        found: list[tuple[Column, Array, Array]] = []
        for term in self.terms:
            factors = [self.factors[key] for key in term if key in self.factors]
            levels = frozenset(factor.label for factor in factors if factor.kind == "category")
            numeric = frozenset(factor.label for factor in factors) - levels
            label = ":".join(factor.label for factor in factors)
            if term in coded:
                found += [
                    (Column(name, False, levels, numeric, label), x, x) for name, x in coded[term]
                ]
            else:
                is_interval = factors[0].kind == "interval"
                low, high = values[term[0]] if is_interval else (values[term[0]],) * 2
                found.append((Column(label, is_interval, levels, numeric, label), low, high))

        described = tuple(column for column, _, _ in found)
        if self.intercept and any(column.name == INTERCEPT for column in described):
            raise InputError(
                f"A predictor is named {INTERCEPT!r}, as the model's own constant is. "
                "Rename it, or leave it out."
            )
        lower = np.empty((len(index), len(found)), order="F")
        upper = np.empty_like(lower) if any(column.is_interval for column in described) else lower
        for j, (_, low, high) in enumerate(found):
            lower[:, j] = low
            if upper is not lower:
                upper[:, j] = high
        return Predictors(described, lower, upper, self.intercept, indicators)

    def _code(
        self, values: dict[str, Any], index: pd.Index, by_level: bool
    ) -> dict[tuple[str, ...], list[tuple[str, Array]]]:
        """The named columns of each term that is more than a copy of one atom."""
        involved = {key for term in self.terms if len(term) > 1 for key in term}
        for key, factor in self.factors.items():
            if factor.kind == "interval" and key in involved:
                raise FormulaError(
                    f"The interval {factor.label} is inside an interaction, which has no meaning "
                    "in interval arithmetic. Use mid() or spr() of it there."
                )
            if factor.kind in ("category", "basis"):
                involved.add(key)
        terms = [term for term in self.terms if term[0] in involved]
        if not terms:
            return {}
        self._require_room(terms, len(index))

        context = {
            key: self._encoder(self.factors[key], values[key], by_level)
            for key in involved & self.factors.keys()
        }
        spec = self._specs.get(by_level) or ModelSpec(
            formula=Formula(["1"] * self.intercept + [":".join(term) for term in terms]),
            ensure_full_rank=not by_level,
            na_action="ignore",
            output="numpy",
        )
        try:
            matrix = spec.get_model_matrix(pd.DataFrame(index=range(len(index))), context=context)
        except (FormulaicError, ValueError, TypeError) as error:
            labels = [factor.label for key, factor in self.factors.items() if key in involved]
            raise InputError(
                f"{listing(labels)} could not be coded: {self._spell(str(error))}"
            ) from error
        spec = self._specs[by_level] = matrix.model_spec
        array = np.asarray(matrix, dtype=float)
        names = [self._spell(name) for name in spec.column_names]
        undefined = ~np.isfinite(array)
        if undefined.any():
            j = int(np.argmax(undefined.any(axis=0)))
            raise InputError(
                f"{quote(names[j])} is undefined or infinite in {rows(index[undefined[:, j]])}. "
                "Change the term, or remove these rows."
            )
        positions = list(spec.term_indices.values())[self.intercept :]
        return {
            term: [(names[j], array[:, j]) for j in own]
            for term, own in zip(terms, positions, strict=True)
        }

    def _require_room(self, terms: list[tuple[str, ...]], nobs: int) -> None:
        sizes = {key: max(len(factor.levels), 1) for key, factor in self.factors.items()}
        width = sum(math.prod(sizes.get(key, 1) for key in term) for term in terms)
        widest = self.factors[max(sizes, key=lambda key: sizes[key])]
        memory.require(
            4 * nobs * width,
            f"A design of {count(nobs, 'row')} and {count(width, 'column')}",
            f"Use fewer terms or levels; {quote(widest.label)} has {len(widest.levels):,} levels.",
        )

    @staticmethod
    def _encoder(factor: Factor, value: Any, by_level: bool) -> Any:
        if factor.kind != "category":
            return value
        contrasts = None if by_level else factor.coding.contrasts
        return C(pd.Series(value), contrasts, spans_intercept=factor.coding.spans_intercept)

    def _spell(self, text: str) -> str:
        return _PLACEHOLDER.sub(
            lambda key: self.factors[key[0]].label if key[0] in self.factors else key[0], text
        )
