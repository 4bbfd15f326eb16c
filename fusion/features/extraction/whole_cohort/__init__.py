"""Goes over all the samples of a cohort: to find their common form, to fit, and to measure."""
