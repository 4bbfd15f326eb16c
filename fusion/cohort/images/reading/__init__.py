"""Reads one file, or one folder of numbered files, as an image or a mask."""
