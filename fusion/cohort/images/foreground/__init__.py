"""Tells the specimen from what surrounds it: background, padding and blank images."""
