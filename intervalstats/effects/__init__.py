"""How predictions change with one predictor: curves to draw, and marginal effects."""
