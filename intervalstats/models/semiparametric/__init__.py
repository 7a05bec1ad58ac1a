"""Regression with a baseline of any shape: ``phreg`` and ``ordinal``, one estimator with a link."""
