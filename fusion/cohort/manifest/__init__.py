"""Reads the manifest: its samples, subjects, classes and files."""
