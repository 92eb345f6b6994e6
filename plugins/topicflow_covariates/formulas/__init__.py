"""R-style formulas as design matrices."""
