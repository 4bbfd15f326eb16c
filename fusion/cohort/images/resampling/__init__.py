"""Brings a cohort's images and masks to one pixel size."""
