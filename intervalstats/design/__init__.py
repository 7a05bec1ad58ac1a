"""From a formula and a table to the arrays that models fit."""
