"""The matrices of the range models: which mids and spreads enter which equation."""

from dataclasses import dataclass

import numpy as np

from intervalstats.arrays import Array, is_constant
from intervalstats.design.predictors import Column, Predictors


@dataclass(frozen=True)
class Layout:
    """The columns of one equation. Each is a part of a predictor: mid, spr, abs, lower or upper."""

    parts: tuple[tuple[str, int], ...]
    columns: tuple[Column, ...]  # the predictor behind each
    by_level: bool = False

    @classmethod
    def of(cls, x: Predictors, parts: list[tuple[str, int]], by_level: bool = False) -> "Layout":
        coded = x.by_level if by_level else x
        return cls(tuple(parts), tuple(coded.columns[j] for _, j in parts), by_level)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(
            _name(part, column) for (part, _), column in zip(self.parts, self.columns, strict=True)
        )

    def matrix(self, x: Predictors) -> Array:
        x = x.by_level if self.by_level else x
        matrix = np.empty((len(x), len(self.parts)), order="F")
        for column, (part, j) in zip(matrix.T, self.parts, strict=True):
            if part in ("lower", "upper"):
                column[:] = getattr(x, part)[:, j]
                continue
            (np.subtract if part == "spr" else np.add)(x.upper[:, j], x.lower[:, j], out=column)
            column *= 0.5
            if part == "abs":
                np.abs(column, out=column)
        return matrix

    def varying(self, x: Predictors) -> "Layout":
        """Without the spreads and absolute mids that the intercept makes redundant, or are zero."""
        coded = x.by_level if self.by_level else x

        def informative(part: str, j: int, rows: slice) -> bool:
            lower, upper = coded.lower[rows, j], coded.upper[rows, j]
            values = upper - lower if part == "spr" else np.abs(upper + lower)
            if not x.intercept:
                return bool(values.any())
            # A width carries the rounding error of its ends, not that of a number of its own size.
            return not is_constant(values, 2 * np.abs([lower, upper]).max())

        keep = [
            k
            for k, (part, j) in enumerate(self.parts)
            if part not in ("spr", "abs")
            or informative(part, j, slice(100))  # nearly always settles it
            or informative(part, j, slice(None))
        ]
        return Layout.of(x, [self.parts[k] for k in keep], self.by_level)


def _name(part: str, column: Column) -> str:
    name = f"mid({column.name})" if column.is_interval else column.name
    if part == "abs":
        return f"|{name}|" if column.numeric else name
    return {"mid": name, "spr": f"spr({column.name})"}.get(part, column.name)


def every(part: str, x: Predictors) -> list[tuple[str, int]]:
    """This part of each predictor that has it. A point has no spread."""
    return [(part, j) for j, column in enumerate(x.columns) if column.is_interval or part != "spr"]


def mid_layout(x: Predictors, cross_terms: bool, by_level: bool = False) -> Layout:
    """The mids and, with cross terms, the spreads."""
    coded = x.by_level if by_level else x
    return Layout.of(x, every("mid", coded) + every("spr", coded) * cross_terms, by_level)


def spread_layout(x: Predictors, cross_terms: bool) -> Layout:
    """The spreads and, with cross terms, the absolute mids, with an indicator for every level.

    A term is left out when an interaction splits it by level, since that spans it.
    """
    if not cross_terms:
        return Layout.of(x, every("spr", x))
    coded = x.by_level
    split = {(column.factors, column.numeric) for column in coded.columns if column.factors}
    mids = [
        ("abs", j)
        for j, column in enumerate(coded.columns)
        if not any(column.factors < more and column.numeric == same for more, same in split)
    ]
    return Layout.of(x, every("spr", coded) + mids, by_level=True)
