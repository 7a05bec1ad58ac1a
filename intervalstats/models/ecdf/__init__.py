"""The distribution of one column of intervals, estimated without a model."""

from intervalstats.models.ecdf.distribution import ECDF
from intervalstats.models.ecdf.reading import ecdf

__all__ = ["ECDF", "ecdf"]
