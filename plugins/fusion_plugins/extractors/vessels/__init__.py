"""Measures vessel networks, from a mask through its skeleton and its graph to its features."""
