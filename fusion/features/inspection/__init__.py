"""Notes and checks on a cohort's images and masks."""
