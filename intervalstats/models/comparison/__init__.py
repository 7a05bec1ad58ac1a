"""Several models side by side: their coefficients, and their held-out scores."""

from intervalstats.models.comparison.table import Comparison, compare
from intervalstats.models.comparison.validation import cross_validate

__all__ = ["Comparison", "compare", "cross_validate"]
