"""Finds and separates nuclei or round cells, without training."""
