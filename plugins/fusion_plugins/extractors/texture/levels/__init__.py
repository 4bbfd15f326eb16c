"""Turns a region into a grid of grey levels."""
