"""The predictor of `fusion export`, which holds parameters and no training row."""
