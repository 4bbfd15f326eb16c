"""Reads NIfTI, Analyze, NRRD and MetaImage files."""
