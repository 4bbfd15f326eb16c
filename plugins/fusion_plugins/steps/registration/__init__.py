"""Aligns the images of one sample."""
