"""Which items of the reporting guidelines METRICS and CLEAR a run supports."""
