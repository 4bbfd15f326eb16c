"""SuperPlots: every cell or patch, within the subject that it belongs to."""
