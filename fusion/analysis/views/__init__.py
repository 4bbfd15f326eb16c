"""Finds what each view contributes."""
