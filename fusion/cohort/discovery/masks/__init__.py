"""Tells masks from images, and gives each mask to its image."""
