"""The package's errors, all under :class:`IntervalStatsError`."""


class IntervalStatsError(Exception):
    """The root of every error that this package raises on purpose."""


class InputError(IntervalStatsError, ValueError):
    """The data or an option cannot be used as given."""


class FormulaError(InputError):
    """The formula is malformed or names something that does not exist."""


class TooLargeError(InputError):
    """The problem is past a stated limit, or needs more memory than is free."""


class ConvergenceError(IntervalStatsError, RuntimeError):
    """A solver's answer failed the check of optimality."""


class NoMaximumError(InputError, ConvergenceError):
    """The likelihood has no maximum on these data."""


class UnavailableError(IntervalStatsError, AttributeError):
    """These results do not have the quantity asked for."""
