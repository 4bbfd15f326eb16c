"""Image routines that several entries share."""
