"""From a pilot: its learning curve, and the subjects that would settle its questions."""
