"""Gathers the figures and tables that accompany a run's scores."""
