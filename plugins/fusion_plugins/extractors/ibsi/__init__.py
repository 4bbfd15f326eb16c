"""Holds the features of IBSI 1 (arXiv:1612.07003) that `radiomics` gives only when asked."""

from fusion_plugins.extractors.ibsi.names import ibsi_names

__all__ = ["ibsi_names"]
