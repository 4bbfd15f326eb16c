"""Thumbnails of the subjects that a run most often gets wrong."""
