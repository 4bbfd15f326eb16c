"""Reads subjects, classes, channels, dates and wells from the names of files and folders."""
