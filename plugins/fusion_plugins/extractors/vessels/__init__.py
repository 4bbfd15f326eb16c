"""Vessel networks: from a mask to its skeleton, its graph and its features."""
