"""Reads and measures new samples as a study's own were, and compares their acquisition."""
