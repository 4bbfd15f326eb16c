"""The cohort as arrays, and its outcome."""
