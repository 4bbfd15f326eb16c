"""Holds what the texture extractors share: a quantiser, and a kernel for each kind of matrix.

A region becomes a grid of grey `levels`, from which `matrices` are counted, to which the `formulas`
of the features are applied. `standard` joins the three for the default features of `radiomics`.
"""
