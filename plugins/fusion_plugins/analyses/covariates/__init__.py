"""Checks whether the score says more than age, sex and the like, and for whom it works."""
