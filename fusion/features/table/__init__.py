"""The feature table, and the ways to make one."""
