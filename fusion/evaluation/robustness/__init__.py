"""Intraclass correlations of features that were measured repeatedly, and the filter on them."""
