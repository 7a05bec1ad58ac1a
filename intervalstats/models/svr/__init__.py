"""Minimin and minimax support vector regression."""
