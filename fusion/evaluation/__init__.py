"""Turns a feature table into held-out predictions, scores, intervals and a p-value."""
