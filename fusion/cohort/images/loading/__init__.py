"""Loads one row of the manifest as a sample of channels and masks, whole or by windows."""
