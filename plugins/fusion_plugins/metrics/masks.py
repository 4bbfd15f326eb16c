"""How well a mask matches a reference. Each is NaN where empty masks leave it undefined."""

import numpy as np

from fusion import Mask, MaskMetric


def _counts(reference: Mask, found: Mask) -> tuple[int, int, int]:
    """Count the pixels in both masks, in the reference, and in the found mask."""
    both, wanted, drawn = (int(np.count_nonzero(m)) for m in (reference & found, reference, found))
    return both, wanted, drawn


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else np.nan


class Dice(MaskMetric):
    """Twice the overlap, over the sum of both areas."""

    limits = (0, 1)

    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        both, wanted, drawn = _counts(reference, found)
        return _ratio(2 * both, wanted + drawn)


class Iou(MaskMetric):
    """The overlap over the union: the Jaccard index."""

    limits = (0, 1)

    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        both, wanted, drawn = _counts(reference, found)
        return _ratio(both, wanted + drawn - both)


class Precision(MaskMetric):
    """The share of the found pixels that are in the reference."""

    limits = (0, 1)

    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        both, _, drawn = _counts(reference, found)
        return _ratio(both, drawn)


class Recall(MaskMetric):
    """The share of the reference's pixels that were found."""

    limits = (0, 1)

    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        both, wanted, _ = _counts(reference, found)
        return _ratio(both, wanted)


class Kappa(MaskMetric):
    """Cohen's kappa over the pixels: 0 is the agreement that chance gives."""

    limits = (-1, 1)

    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        (both, wanted, drawn), size = _counts(reference, found), reference.size
        chance = wanted * drawn
        return _ratio(2 * (both * size - chance), (wanted + drawn) * size - 2 * chance)


class Hausdorff(MaskMetric):
    """The furthest that a pixel of either mask lies from the other, in the image's unit."""

    higher_is_better = False
    limits = (0, float("inf"))

    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        from scipy.ndimage import distance_transform_edt

        if not (reference.any() and found.any()):
            return np.nan
        return max(
            float(np.asarray(distance_transform_edt(~target, sampling=spacing))[start].max())
            for start, target in ((reference, found), (found, reference))
        )
