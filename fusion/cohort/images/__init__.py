"""Reads image files, and loads a sample's channels."""
