"""Models whose predictions are linear in the labels, which makes permutations cheap."""
