"""Takes a sample through a study's steps."""
