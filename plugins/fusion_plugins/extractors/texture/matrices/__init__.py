"""Counts pairs, runs, zones and neighbours in a grid of grey levels."""
