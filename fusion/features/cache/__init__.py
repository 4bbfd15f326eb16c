"""Keeps each sample's features between runs."""
