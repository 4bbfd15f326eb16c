"""Turns mask files into regions on their images' grids."""
