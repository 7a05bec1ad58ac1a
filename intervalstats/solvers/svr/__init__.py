"""Minimin and minimax support vector regression, solved with a certificate."""
