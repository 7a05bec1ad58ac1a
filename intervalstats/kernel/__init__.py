"""Kernel regression for any model: scaling, tuning and the adaptive kernel."""
