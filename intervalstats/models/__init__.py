"""The estimators: each a model class beside its results class, on the bases in ``base``."""
