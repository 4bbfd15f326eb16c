"""Predictors and strategies as scikit-learn estimators."""
