"""Interval-censored regression with random effects, such as ``(1 + t | id)``."""
