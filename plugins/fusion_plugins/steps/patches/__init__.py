"""Steps that cut a sample into patches."""
