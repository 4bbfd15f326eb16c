"""Finds what a comparison shows beyond its score."""
