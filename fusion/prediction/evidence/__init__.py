"""Scores single patches, of a run or of new samples, so that an analysis can map them."""
