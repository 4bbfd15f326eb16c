"""Takes a sample's images through the steps and the extractors."""
