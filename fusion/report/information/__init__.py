"""The report of an information run."""
