"""Quadratic programmes: least squares with signs, inequalities or an L1 penalty."""
