"""The words and the figure of `fusion plan`."""
