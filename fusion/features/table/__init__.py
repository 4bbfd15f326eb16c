"""Defines the feature table, and builds it from measurements, files or arrays."""
