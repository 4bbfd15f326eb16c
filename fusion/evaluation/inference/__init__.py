"""Scores, intervals, permutation tests and calibration."""
