"""The tables and sentences of each section of the report."""
