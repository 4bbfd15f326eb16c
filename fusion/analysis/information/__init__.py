"""Measures how much information views hold, alone and together, without labels."""
