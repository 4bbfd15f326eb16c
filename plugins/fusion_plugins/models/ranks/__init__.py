"""Kernel models on normal scores, which are the default learner."""
