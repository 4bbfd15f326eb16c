"""Finds which features and views a model relies on."""
