"""The methods text of a run."""
