"""Reads TIFF and the formats that are built on it."""
