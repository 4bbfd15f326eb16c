"""Converts DICOM PET to the standardised uptake value."""
