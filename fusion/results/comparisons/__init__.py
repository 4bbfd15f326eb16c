"""Compares fusion with single views, a reference and simple measures, for the summary."""
