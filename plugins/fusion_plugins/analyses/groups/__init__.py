"""Tests how each feature differs between the classes, with subjects as the unit."""
