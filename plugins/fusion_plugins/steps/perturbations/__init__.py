"""Small changes to masks and images, which show how robust the features are."""
