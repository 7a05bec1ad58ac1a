"""Models for intervals that hide a point: a rounded score, a bracket, a detection limit."""
