"""The additive model, which stands in for the default learner in an exported predictor."""
