"""Decides which steps and extractors each channel gets, and with which settings."""
