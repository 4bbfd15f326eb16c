"""Sets aside the columns and rows of a manifest that measure its samples once more."""
