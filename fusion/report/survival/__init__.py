"""The report's account of a time to an event."""
