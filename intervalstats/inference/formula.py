"""Inference by formula: a sandwich for the parameters, and the delta method for the rest."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from intervalstats.arrays import Array
from intervalstats.inference.base import Inference
from intervalstats.inference.statistics import Contrast, Statistic


class ByFormula(Inference):
    """The covariance bread · meat · bread', for the equations that have an influence."""

    @property
    def label(self) -> str:
        return "" if self.estimate.influence is None else self.covariance.label

    @property
    def notes(self) -> list[str]:
        covariance = self.covariance
        plain = covariance.sampling.is_frequency and not covariance.sampling.is_grouped
        if not self.label or (plain and covariance.kind != "HAC"):
            return []
        return [f"Standard errors {covariance.description}."]

    @property
    def trusts_model(self) -> bool:
        design = self.covariance.sampling
        return self.covariance.kind == "nonrobust" and design.is_frequency and not design.is_grouped

    @property
    def _least_squares(self) -> bool:
        return self.estimate.influence is not None and self.estimate.influence.least_squares

    @property
    def _coefficients(self) -> Array:
        """For each parameter, the number of coefficients that its residuals have lost."""
        sizes = [len(block.coef) for block in self.estimate.equations.values()]
        return np.repeat(sizes if self._least_squares else sizes[:1] * len(sizes), sizes)

    @cached_property
    def root(self) -> Array:
        influence, size = self.estimate.influence, len(self.estimate.vector)
        if influence is None:
            return np.full((size, 1), np.nan)
        if self.covariance.kind == "nonrobust":
            meat = influence.model_meat()
        else:
            meat = self.covariance.meat(influence.scores())
        known = influence.bread() @ _square_root(meat)
        root = np.full((size, known.shape[1]), np.nan)
        root[self.estimate.positions(influence.parts)] = known
        return root * self._correction[:, None]

    @property
    def _correction(self) -> Array:
        return np.sqrt(self.covariance.correction(self._coefficients, self._least_squares))

    @cached_property
    def _coefficient_errors(self) -> Array:
        influence = self.estimate.influence
        if influence is not None and (errors := influence.errors(self.covariance)) is not None:
            return errors * self._correction
        return np.linalg.norm(self.coef_root, axis=1)

    @property
    def df(self) -> Array:
        df = self.covariance.df(self._coefficients, self._least_squares)
        return df[self.estimate.positions(self.estimate.shown)]

    def errors(self, statistic: Statistic) -> Array:
        if isinstance(statistic, Contrast) and statistic.matrix is None:
            return self._coefficient_errors.copy()
        return statistic.errors(self.estimate, self.root)


def _square_root(meat: Array) -> Array:
    """An L with L L' equal to the meat. Few clusters leave it singular, and L then is narrow."""
    sizes = np.sqrt(np.maximum(np.diag(meat), 0))
    scale = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    factor, order, rank, _ = lapack.dpstrf(meat * scale * scale[:, None], tol=1e-13, lower=True)
    root = np.zeros((len(meat), max(rank, 1)))
    root[order - 1, :rank] = np.tril(factor)[:, :rank]
    return root * sizes[:, None]
