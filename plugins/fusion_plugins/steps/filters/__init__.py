"""Image filters. Each is a step, and an image type of the extractor `radiomics`.

The convolutional ones are defined in Depeursinge et al., Standardised convolutional filtering for
radiomics, arXiv:2006.05470, which is known as IBSI 2.
"""
