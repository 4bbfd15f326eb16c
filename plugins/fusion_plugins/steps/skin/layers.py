"""Finds the layers of the skin from how the signal varies with depth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask

CELL, BLUR, REACH = 100, 10, 200
"""The side of a column of skin, the smoothing in depth, and the depth searched for a peak,
in µm.
"""
SLACK = 30
"""How far the surface may be misjudged without leaving a rim of melanin, in µm."""
STRIP, THINNEST = 400, 60
"""A sheet spans strips of this width, and is thicker than most vessels, in µm."""
LARGER = (1, 2, 4, 8)
"""The factors by which those lengths are tried in a projection."""
ONSET, FADED, CLEARANCE = 0.25, 0.05, 6


def layers_of(slices: NDArray[Any], spacing: Sequence[float], plexus: float) -> tuple[Mask, Mask]:
    """Return the epidermal and dermal layers of (slices, depth, x) voxels of `spacing` µm.

    The epidermal layer is the first bright band of each column, from a quarter of its peak down to
    half of it, and `plexus` beyond. It follows the surface with the columns' median thickness, so
    that a dermal vessel cannot pull it down. The dermis ends where every column has faded.
    """
    from scipy.ndimage import gaussian_filter, median_filter

    cells = _pool(_pool(slices, 2, spacing[2]), 0, spacing[0])
    cells = gaussian_filter(cells, (0, BLUR / spacing[1], 0))
    cells -= np.quantile(cells.mean(axis=(0, 2)), 0.1)
    # This is the noise at the depths with no signal.
    noise = np.quantile(cells.std(axis=(0, 2)), 0.1)
    if (brightest := cells.mean(axis=(0, 2)).max()) <= CLEARANCE * noise + 1e-6:
        return np.zeros(slices.shape, bool), np.zeros(slices.shape, bool)
    end = np.flatnonzero(cells.max(axis=(0, 2)) >= max(FADED * brightest, CLEARANCE * noise))[-1]

    columns = gaussian_filter(cells, (1.5, 0, 1.5))
    depth = np.arange(slices.shape[1])[:, None]
    onset = _first_depth(columns > ONSET * np.median(columns.max(axis=1)))
    near = np.where((depth >= onset) & (depth <= onset + REACH / spacing[1]), columns, 0)
    peak, summit = near.max(axis=1, keepdims=True), near.argmax(axis=1, keepdims=True)
    top = _first_depth(columns > ONSET * peak)
    thickness = np.median(_first_depth((columns < peak / 2) & (depth > summit)) - top)
    top = _spread(median_filter(top, (9, 1, 9), mode="mirror"), slices.shape)
    above = depth < top + thickness + plexus / spacing[1]
    return above & (depth >= top), ~above & (depth <= end)


def is_upside_down(epidermis: Mask, dermis: Mask, vessels: Mask) -> bool:
    """Whether more vessels lie above the skin than in it, and next to none in the dermis.

    In a volume the sheet of melanin is found either way up. In a projection it may not be, so
    that has `is_projection_upside_down`.
    """
    outside = np.arange(vessels.shape[1])[:, None] < epidermis.argmax(axis=1, keepdims=True)
    above, upper, lower = (np.count_nonzero(vessels & at) for at in (outside, epidermis, dermis))
    return bool(above > upper + 10 * lower)


def is_projection_upside_down(grey: NDArray[Any], spacing: Sequence[float]) -> bool:
    """Whether a (depth, x) projection has much signal above its sheet of melanin, and little below.

    Wide vessels can pass for parts of the sheet, and then leave nothing on either side of it. So
    until one side prevails, the skin's structures are taken to be ever larger.
    """
    for size in LARGER:
        above, within, below = _signal_around_sheet(grey, np.divide(spacing, size))
        if max(above, below) > 4 * min(above, below) + within / 10:
            return bool(above > below)
    return False


def _signal_around_sheet(grey: NDArray[Any], spacing: Floats) -> Floats:
    """Return the signal above the sheet of melanin, within it and below it.

    The sheet is all that is bright all across the image or, if it is thick, across a
    strip of it. So it may be tilted, and a wide vessel beneath it cannot take its place.
    """
    from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d

    smooth = gaussian_filter1d(grey, BLUR / spacing[0], axis=0)
    across = np.quantile(smooth, 0.1, axis=1)
    across, mean = (each - np.quantile(each, 0.1) for each in (across, smooth.mean(axis=1)))
    across[across < mean / 2] = 0  # A vessel that wanders across the image is no sheet.
    sums = np.zeros(3)
    strips = min(max(round(grey.shape[1] * spacing[1] / STRIP), 1), grey.shape[1])
    for strip in np.array_split(smooth, strips, axis=1):
        even, signal = np.quantile(strip, 0.1, axis=1), strip.mean(axis=1)
        even = minimum_filter1d(even, 2 * round(THINNEST / 2 / spacing[0]) + 1)
        even = np.maximum(even - np.quantile(even, 0.1), across)
        signal -= np.quantile(signal, 0.1)
        if even.max() > ONSET * signal.max():
            is_sheet = (even > even.max() / 2) | (across > ONSET * even.max())
            rim = round((THINNEST / 2 + SLACK) / spacing[0])
            top, end = np.flatnonzero(maximum_filter1d(is_sheet, 2 * rim + 1))[[0, -1]]
            signal = (signal - FADED * signal.max()).clip(0)
            sums += [part.sum() for part in np.split(signal, [top, end])]
    return sums


def subtract_melanin(slices: NDArray[Any], epidermis: Mask, spacing: Sequence[float]) -> None:
    """Subtract, in place, the signal that the whole skin has at each depth below its surface.

    In a slice or a projection, the sheet of melanin would otherwise pass for one long vessel.
    """
    from scipy.ndimage import gaussian_filter, gaussian_filter1d, maximum_filter1d

    if not (found := epidermis.any(axis=1)).any():
        return
    top = epidermis.argmax(axis=1)
    top = np.where(found, top, np.median(top[found]))
    top = gaussian_filter(top, (CELL / 2 / spacing[0], CELL / 2 / spacing[2]), mode="nearest")
    thickness = int(np.median(epidermis.sum(axis=1)[found]))
    below, depth = np.arange(-thickness, 2 * thickness), np.arange(slices.shape[1])
    y, x = (each[:: found.sum() // 2000 + 1] for each in np.nonzero(found))
    rows = (top[y, x] + below[:, None]).round().astype(int).clip(0, depth[-1])
    sheet = np.quantile(slices[y, rows, x], 0.25, axis=1)
    # A dermal vessel may span the image, and is not melanin.
    sheet[below >= thickness - 1] = np.minimum.accumulate(sheet[below >= thickness - 1])
    sheet = maximum_filter1d(sheet, 2 * round(SLACK / spacing[1]) + 1)
    sheet = gaussian_filter1d(sheet, BLUR / spacing[1])
    for plane, surface in zip(slices, top, strict=True):
        plane -= np.interp(depth[:, None] - surface, below, sheet)
        np.maximum(plane, 0, out=plane)


def _pool(pixels: NDArray[Any], axis: int, step: float) -> Floats:
    """Average the pixels in cells of about `CELL` µm along one axis."""
    length = pixels.shape[axis]
    parts = np.array_split(pixels, min(max(round(length * step / CELL), 1), length), axis)
    return np.stack([part.mean(axis, dtype=float) for part in parts], axis)


def _first_depth(where: Mask) -> Floats:
    """Return the first marked depth in each column, or one beyond the last depth if there
    is none.
    """
    first = np.where(where.any(axis=1), where.argmax(axis=1), where.shape[1])
    return np.asarray(first[:, None], float)


def _spread(edge: Floats, shape: tuple[int, ...]) -> Floats:
    from scipy.ndimage import zoom

    factors = (shape[0] / edge.shape[0], 1, shape[2] / edge.shape[2])
    return np.asarray(zoom(edge, factors, order=1, mode="nearest", grid_mode=True).round(6))
