"""Feature maps: the features of an extractor in a window that slides over an image."""
