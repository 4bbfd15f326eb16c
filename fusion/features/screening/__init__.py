"""Keeps copies of subjects and of the label out of a feature table."""
