"""Regression on interval data: ``import intervalstats as ism``.

Models are usually made from a formula, by ``import intervalstats.formula.api as ismf``.
"""

from intervalstats import datasets
from intervalstats.errors import (
    ConvergenceError,
    FormulaError,
    InputError,
    IntervalStatsError,
    NoMaximumError,
    TooLargeError,
    UnavailableError,
)
from intervalstats.intervals.coarse import (
    aggregate,
    from_bins,
    from_center,
    from_rounded,
)
from intervalstats.intervals.codes import from_codes
from intervalstats.intervals.dates import from_dates
from intervalstats.intervals.laboratory import from_dilutions, from_flags
from intervalstats.intervals.text import parse_intervals
from intervalstats.intervals.vector import Intervals
from intervalstats.models.base import Model
from intervalstats.models.bounds import Bounds
from intervalstats.models.comparison import compare, cross_validate
from intervalstats.models.descriptive import corr, describe, plot_intervals
from intervalstats.models.ecdf import ECDF, ecdf
from intervalstats.models.intreg.model import IntReg
from intervalstats.models.lir import LIR
from intervalstats.models.ranges.baselines import CCRM, CM, CRM, MinMax
from intervalstats.models.ranges.lasso import Lasso
from intervalstats.models.ranges.lasso_ir import LassoIR
from intervalstats.models.ranges.ls import LeastSquares
from intervalstats.models.ranges.range_svr import RangeSVR
from intervalstats.models.rank_test import RankTest, rank_test
from intervalstats.models.semiparametric.model import Ordinal, PHReg
from intervalstats.models.svr.model import SVR
from intervalstats.results.results import Results

__version__ = "0.3.0"

__all__ = [
    "CCRM",
    "CM",
    "CRM",
    "ECDF",
    "LIR",
    "SVR",
    "Bounds",
    "ConvergenceError",
    "FormulaError",
    "InputError",
    "IntReg",
    "IntervalStatsError",
    "Intervals",
    "Lasso",
    "LassoIR",
    "LeastSquares",
    "MinMax",
    "Model",
    "NoMaximumError",
    "Ordinal",
    "PHReg",
    "RangeSVR",
    "RankTest",
    "Results",
    "TooLargeError",
    "UnavailableError",
    "aggregate",
    "compare",
    "corr",
    "cross_validate",
    "datasets",
    "describe",
    "ecdf",
    "from_bins",
    "from_center",
    "from_codes",
    "from_dates",
    "from_dilutions",
    "from_flags",
    "from_rounded",
    "parse_intervals",
    "plot_intervals",
    "rank_test",
]
