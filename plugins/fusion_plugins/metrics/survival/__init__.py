"""Scores of a risk against a time to an event."""
