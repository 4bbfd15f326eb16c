"""Prepares a region before it is measured, by normalisation, resampling and filters."""
