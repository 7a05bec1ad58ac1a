"""Numerical routines: arrays in, a frozen record out, with optimality checked."""
