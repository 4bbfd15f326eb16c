"""Aligns scans that state their place, such as CT, PET and MRI, by their edges."""
