"""The formula interface: ``import intervalstats.formula.api as ismf``."""
