"""The saved predictor: made from a run, stored, and applied to new samples."""
