"""Reads drawn shapes as masks."""
