"""Turns samples into a feature table, through steps, patches, extractors and the cache."""
