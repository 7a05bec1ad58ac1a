"""The first layer of all results: coefficients and predictions, without their uncertainty."""

from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design.specification import NewRows
from intervalstats.errors import UnavailableError
from intervalstats.inference.estimator import E
from intervalstats.inference.linear import spans
from intervalstats.models.base.model import Model

M = TypeVar("M", bound=Model[Any, Any])


class Fitted(Generic[M, E]):
    """A model together with its estimate."""

    #: Whether a prediction is an interval, and so a frame with ``lower`` and ``upper``.
    predicts_intervals: ClassVar[bool] = False

    def __init__(self, model: M, estimate: E) -> None:
        self.model, self._fit = model, estimate

    def __repr__(self) -> str:
        return f"<{self.model.name} results for {self.model.formula}; see .summary()>"

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self.model.sample)

    @property
    def df_model(self) -> int:
        """The number of coefficients besides the constant, in the first equation."""
        self._require_coefficients()
        return len(next(iter(self._fit.equations.values())).coef) - self._has_constant

    @cached_property
    def _has_constant(self) -> bool:
        """Whether there is an intercept, or columns that add up to one, as in ``0 + g``."""
        sample = self.model.sample
        return sample.x.intercept or spans(sample.x, np.ones(len(sample)), sample.weights)

    @property
    def params(self) -> Any:
        """The coefficients. With two equations, index them first, as in ``params["mid"]``."""
        self._require_coefficients()
        return self._by_term(self._fit.coef)

    def _require_coefficients(self) -> None:
        if not self._fit.equations:
            raise UnavailableError(
                "This fit is a curve and has no coefficients. Use predict() or get_margeff()."
            )

    def _term_index(self) -> pd.Index:
        if len(self._fit.shown) < 2:
            return pd.Index([name for _, name in self._fit.keys])
        return pd.MultiIndex.from_tuples(self._fit.keys, names=["equation", "term"])

    def _by_term(self, values: Array) -> Any:
        return pd.Series(values, index=self._term_index())

    @cached_property
    def _fitted(self) -> Array:
        return self._fit.predict(self.model.sample.x)

    def _by_row(self, values: Array, index: pd.Index | None = None) -> Any:
        index = self.model.sample.index if index is None else index
        if values.ndim == 1:
            return pd.Series(values, index=index, copy=True)
        return pd.DataFrame(values, index=index, columns=["lower", "upper"], copy=True)

    @property
    def fittedvalues(self) -> Any:
        """The predictions for the rows used."""
        return self._by_row(self._fitted)

    def predict(self, data: Any = None) -> Any:
        """Predict for each row of a table.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors; the response's columns are not needed. By default, the fitted rows.

        Returns
        -------
        Series or DataFrame
            The predictions on the index of ``data``, with the columns ``lower`` and ``upper`` if
            they are intervals. A row with a missing predictor gets NaN.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.predict({"alcohol": [9, 12]}).round(1).tolist()
        [5.1, 6.2]
        """
        if data is None:
            return self.fittedvalues
        new = self.model.new_rows(data)
        shape = (2,) * self.predicts_intervals
        return self._by_row(new.spread_out(self._fit.predict, shape), new.index)

    def _rows(self, data: Any, response: bool = False) -> NewRows:
        if data is not None:
            return self.model.new_rows(data, response)
        sample = self.model.sample
        return NewRows(
            sample.index, np.ones(len(sample), bool), sample.x, (sample.lower, sample.upper)
        )
