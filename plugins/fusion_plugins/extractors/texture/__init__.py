"""Holds what the texture extractors share: a quantiser, and a kernel for each kind of matrix.

region -> crop -> bins -> grid of grey levels -> matrices -> features
"""
