"""Computes features from intensities and from matrices of counts."""
