"""Routines for spectral stacks. Their spectra are the rows of an array."""
