"""Optoacoustic images of skin: projections, layers, and the vessels in each."""
