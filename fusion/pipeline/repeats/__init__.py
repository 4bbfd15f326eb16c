"""Measures a study's repeats, and how far its features and predictions agree with them."""
