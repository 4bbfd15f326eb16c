"""All that is learnt inside one training fold."""
