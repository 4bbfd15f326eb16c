"""Checks a cohort's images and masks, and writes notes on them."""
