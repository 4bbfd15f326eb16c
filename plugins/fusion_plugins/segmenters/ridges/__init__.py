"""Finds vessels of any width as ridges, and draws each out to half its own height."""
