"""Computes the geometry of a mask for the extractor `shape`.

One scan of the mask's boundary gives its mesh, its diameters and its moments.
"""
