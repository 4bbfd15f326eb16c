"""Fits all that is learnt inside one training fold."""
