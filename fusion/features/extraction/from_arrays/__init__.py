"""Extracts features from images that are already in memory."""
