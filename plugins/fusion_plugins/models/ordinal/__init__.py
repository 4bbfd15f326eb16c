"""The proportional-odds model of ordered classes."""
