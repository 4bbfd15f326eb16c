"""Holds the cohort as arrays, ready to be fitted."""
