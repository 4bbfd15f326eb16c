"""Makes one row of all of a subject's: its lesions are pooled, and its visits give a change."""
