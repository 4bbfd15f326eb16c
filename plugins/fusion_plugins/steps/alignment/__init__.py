"""Finding and applying the matrix from a fixed image's pixel indices to a moving one's."""
