"""The last layer of all results: the summary, and what other packages' tables read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from intervalstats.inference.estimator import E
from intervalstats.inference.hypotheses import spelled
from intervalstats.models.base.fitted import M
from intervalstats.models.base.tested import Tested
from intervalstats.report import tables
from intervalstats.report.cells import Cell
from intervalstats.report.summary import Fact, Summary, Table
from intervalstats.report.tables import Measure
from intervalstats.wording import listing


@dataclass(frozen=True)
class ComparisonColumn:
    """What a fit contributes to a table of several."""

    #: For each equation and coefficient: the cell that is shown, and the one below it.
    cells: dict[tuple[str, str], tuple[Cell, Cell]]
    facts: list[Fact]
    notes: list[str]
    errors: str


class Results(Tested[M, E]):
    """A fitted model. The results of every estimator have these attributes and methods."""

    def summary(self, alpha: float = 0.05) -> Summary:
        """Describe the model, its fit and its coefficients.

        Parameters
        ----------
        alpha : float
            The confidence intervals have the level ``1 - alpha``.

        Returns
        -------
        Summary
            A table to print. It also has ``as_html``, ``as_latex`` and ``as_csv``.
        """
        tidy = self.tidy(alpha)
        notes = [*self._all_notes(), *self._table_notes(tidy)]
        return Summary(self.model.title, self._tables(tidy, alpha), notes, self._facts())

    def _all_notes(self) -> list[str]:
        design = self.model.design
        notes = [*tables.dropped_notes(design.dropped), *design.notes]
        return [*notes, *self._notes(), *self._inference.notes, *self._rare_level_notes()]

    def _rare_level_notes(self) -> list[str]:
        """A sandwich or a bootstrap learns a level's noise from the residuals of its own units."""
        covariance, x = self._inference.covariance, self.model.sample.x
        levels = [j for j, column in enumerate(x.columns) if column.factors and not column.numeric]
        by_residuals = covariance.kind != "nonrobust" or self._replicates is not None
        if not (levels and by_residuals and self._inference.label and self._fit.equations):
            return []
        design = covariance.sampling
        members = sparse.csr_array((np.ones(len(x)), (design.unit, np.arange(len(x)))))
        units = design.copies @ ((members @ abs(x.stored_lower[:, levels])) > 0)
        if not (rare := [x.names[j] for j, n in zip(levels, units, strict=True) if 0 < n <= 2]):
            return []
        return [
            f"Only one or two {'rows' if design.clusters is None else 'clusters'} bear on "
            f"{listing(rare)}. That is too few to measure their noise, so do not trust their "
            "standard errors, p-values or intervals."
        ]

    def _facts(self) -> tuple[list[Fact], list[Fact]]:
        sampling, dropped = self.model.sample.sampling, sum(self.model.design.dropped.values())
        left: list[Fact] = [("Dep. variable", self.model.endog_names), *self._description()]
        right: list[Fact] = [Measure("Rows used", self.nobs), ("Rows dropped", dropped)]
        if sampling.has_repeats or not sampling.is_frequency:
            left.append(Measure("Weights", sampling.weight_type))
        if sampling.has_repeats:
            right.append(("Sum of weights", sampling.size))
        if self._inference.label:
            left.append(("Covariance", self._inference.label))
            if self._inference.covariance.kind == "cluster":
                left.append(("Design df", self.df_resid))
        return left, right + self._statistics()

    def comparison_column(self) -> ComparisonColumn:
        """:meta private:"""
        left, right = self._facts()
        label, covariance = self._inference.label, self._inference.covariance
        if label and covariance.kind == "cluster" and covariance.sampling.strata is not None:
            label = label.replace("cluster", "survey")
        return ComparisonColumn(self._compared(), left + right, self._all_notes(), label)

    # The plug-in interface of the package maketables.

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        names = {"estimate": "b", "std_err": "se", "statistic": "t", "pvalue": "p"}
        names |= {"conf_low": "ci95l", "conf_high": "ci95u"}
        table = self.tidy().reindex(columns=list(names)).rename(columns=names)
        return table.set_axis(pd.Index(spelled(self._fit.keys), name="Coefficient"))

    @property
    def __maketables_depvar__(self) -> str:
        return self.model.endog_names

    def __maketables_stat__(self, key: str) -> Any:
        names = {"N": "nobs", "r2": "rsquared", "ll": "llf", "se_type": "cov_type"}
        value = getattr(self, names.get(key, key), None)
        return value if np.isscalar(value) else None

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", *["r2"] * hasattr(self, "rsquared"), "se_type"]

    # What an estimator's results define.

    def _description(self) -> list[Fact]:
        """The settings, for the left of the summary."""
        return []

    def _statistics(self) -> list[Fact]:
        """Measures of fit, for the right of the summary. Comparisons show each ``Measure``."""
        return []

    def _notes(self) -> list[str]:
        """Comparisons keep every note that is not a ``Hint``."""
        return []

    def _tables(self, tidy: pd.DataFrame, alpha: float) -> list[Table]:
        return tables.coefficient_tables(tidy, alpha, "t" if self.use_t else "z")

    def _table_notes(self, tidy: pd.DataFrame) -> list[str]:
        return tables.coefficient_notes(tidy, self._replicates is not None)

    def _compared(self) -> dict[tuple[str, str], tuple[Cell, Cell]]:
        """For each equation and term, what a comparison shows, and what stands below it."""
        return tables.compared(self._fit.keys, self.tidy())
