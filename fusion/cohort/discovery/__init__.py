"""Proposes a manifest for a folder of images."""
