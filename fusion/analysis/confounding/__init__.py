"""Checks whether something other than the biology explains a score."""
