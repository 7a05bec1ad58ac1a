"""Predictions with their confidence limits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.specification import NewRows

#: The columns of a table of predictions, for some rows and a level of 1 − alpha.
PredictionColumns = Callable[[Predictors, float], dict[str, Array]]


@dataclass(frozen=True, repr=False)
class Prediction:
    """Predictions with their uncertainty, as ``get_prediction`` returns them."""

    _columns: PredictionColumns
    _rows: NewRows
    #: A fitted row, which gives the table its headings if no new row is complete.
    _example: Predictors

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the predictions with the limits of their intervals.

        Parameters
        ----------
        alpha : float
            The intervals have the level ``1 - alpha``.

        Returns
        -------
        DataFrame
            One row for each prediction.
        """
        alpha, rows = checks.proportion("alpha", alpha), self._rows
        columns = self._columns(rows.predictors or self._example, alpha)
        values = rows.spread_out(lambda _: np.column_stack(list(columns.values())), (len(columns),))
        return pd.DataFrame(values, rows.index, list(columns))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the limits of the confidence intervals alone.

        Parameters
        ----------
        alpha : float
            The intervals have the level ``1 - alpha``.

        Returns
        -------
        DataFrame
            One row for each prediction.
        """
        return self.summary_frame(alpha).filter(regex="(?<!obs_)ci_")

    def __repr__(self) -> str:
        return "<predictions; see .summary_frame()>"
