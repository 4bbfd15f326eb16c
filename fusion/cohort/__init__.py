"""Reads a manifest, and loads the samples, images and masks that it lists."""
