"""The commands that start from a finished run and fit models again: `plan` and `export`."""
