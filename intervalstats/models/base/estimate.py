"""What an estimator returns for one sample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.predictors import INTERCEPT, Predictors


@dataclass(frozen=True)
class Equation:
    """One block of coefficients. ``cov`` is given only where a formula for it is valid."""

    names: tuple[str, ...]
    coef: Array
    cov: Array | None = None
    df: float = np.inf
    #: The coefficients that sit on a constraint, where the usual intervals do not hold.
    constrained: Array | None = None

    def __call__(self, x: Array) -> Array:
        """The linear predictor for columns that do not include the intercept's."""
        constant = len(self.coef) - x.shape[1]
        return x @ self.coef[constant:] + self.coef[:constant].sum()


def with_intercept(names: tuple[str, ...], intercept: bool) -> tuple[str, ...]:
    return (INTERCEPT, *names) if intercept else names


@dataclass(frozen=True)
class Line:
    """The prediction of a single linear equation, at the predictors' mids."""

    equation: Equation

    def __call__(self, x: Predictors) -> Array:
        return self.equation(x.mid)


@dataclass(frozen=True)
class Estimate:
    """Named equations (the one name ``""`` if there is one), and the function that predicts.

    Estimators subclass this to keep their diagnostics.
    """

    equations: dict[str, Equation]
    function: Callable[[Predictors], Array]

    @property
    def keys(self) -> list[tuple[str, str]]:
        return [(part, name) for part, block in self.equations.items() for name in block.names]

    @property
    def coef(self) -> Array:
        return np.concatenate([np.zeros(0), *(block.coef for block in self.equations.values())])
