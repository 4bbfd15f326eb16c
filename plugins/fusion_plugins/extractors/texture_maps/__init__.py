"""The standard intensity and texture features in a sliding window."""
