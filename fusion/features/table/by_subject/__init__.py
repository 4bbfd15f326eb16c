"""Merges each subject's rows into one, by pooling lesions and by subtracting visits."""
