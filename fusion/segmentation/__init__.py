"""Trains, stores and scores segmenters."""
