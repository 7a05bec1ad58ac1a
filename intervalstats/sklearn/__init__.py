"""scikit-learn estimators over the same models. They need the ``sklearn`` extra.

The target ``y`` has shape (n, 2), or is a pandas interval column or :class:`Intervals`; plain
numbers are intervals of zero width.
"""

from intervalstats.sklearn.points import IntervalCensoredRegression, IntervalSVR
from intervalstats.sklearn.ranges import IntervalLasso, IntervalLinearRegression, IntervalRangeSVR

__all__ = [
    "IntervalCensoredRegression",
    "IntervalLasso",
    "IntervalLinearRegression",
    "IntervalRangeSVR",
    "IntervalSVR",
]
