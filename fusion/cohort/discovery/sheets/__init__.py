"""Finds the sheets that describe the subjects of a folder, and the columns to use."""
