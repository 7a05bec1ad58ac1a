"""Folds, the choice of a tuning value, and the bootstrap, for any callable."""
