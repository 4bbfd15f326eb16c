"""Finds the new samples that are too unlike the training samples to be given a call."""
