"""Reads the microscope makers' own formats."""
