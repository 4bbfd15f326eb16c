"""Readers of time-correlated single photon counting, for lifetime imaging."""
