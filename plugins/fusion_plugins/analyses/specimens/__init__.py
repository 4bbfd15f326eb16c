"""A typical sample of each group, for the top of the report."""
