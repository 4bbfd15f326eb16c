"""Finds the projections, layers and vessels in optoacoustic images of skin."""
