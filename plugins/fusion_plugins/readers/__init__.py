"""Readers for the file formats of images and masks."""
