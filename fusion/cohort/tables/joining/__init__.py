"""Matches the rows of a table to those of the manifest, and adds its columns."""
