"""Shows how well the features and the predictions agree with their repeats."""
