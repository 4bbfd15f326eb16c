"""Reads tables and workbooks, and joins them to the manifest."""
