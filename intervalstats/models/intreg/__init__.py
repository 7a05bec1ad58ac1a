"""Interval-censored regression by maximum likelihood."""
