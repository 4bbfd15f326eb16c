"""What a run shows beyond its scores."""
