"""Entries that draw masks."""
