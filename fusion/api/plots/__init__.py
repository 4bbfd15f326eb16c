"""Returns each figure of a report as a matplotlib figure, for users to change and save."""
