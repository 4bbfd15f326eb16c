"""Applies ImageJ's calibration of values, by which it also stores signed 16-bit images."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fusion import InputError

LINE, NONE = 0, 20
SIGNED = [-32768, 1]
"""The coefficients of the line by which ImageJ stores signed 16-bit values as unsigned ones."""


def _polynomial(x: Any, *coefficients: float) -> Any:
    return np.polynomial.polynomial.polyval(x, coefficients)


FUNCTIONS: dict[int, Callable[..., Any]] = {
    **dict.fromkeys((LINE, 1, 2, 3), _polynomial),
    4: lambda x, a, b, *_: a * np.exp(b * x),
    5: lambda x, a, b, *_: a * x**b,
    6: lambda x, a, b, *_: a * np.log(b * np.maximum(x, 0.5)),
    7: lambda x, a, b, c, d, *_: d + (a - d) / (1 + (x / c) ** b),
    21: lambda x, *_: np.log10(255 / np.maximum(x, 0.5)),
}
"""ImageJ's functions by their code: polynomials, exponential, power, log, Rodbard and density."""


def calibrate(pixels: Any, metadata: Mapping[str, Any], as_mask: bool) -> Any:
    """Return the values that ImageJ measures. `pixels` may be a Dask array.

    A mask often inherits the calibration of its image, so it only has its sign restored.
    """
    function = metadata.get("cf", NONE)
    if function == NONE or pixels.dtype.kind != "u" or pixels.itemsize > 2:
        return pixels
    coefficients = [float(metadata[f"c{n}"]) for n in range(5) if f"c{n}" in metadata]
    if function == LINE and coefficients == SIGNED and pixels.itemsize == 2:
        return (pixels.astype(np.uint16) ^ np.uint16(0x8000)).view(np.int16)
    if as_mask or (function == LINE and coefficients in ([], [0, 1])):
        return pixels
    if function not in FUNCTIONS:
        raise InputError(
            f"Its values have ImageJ's calibration function {function}, which is not supported. "
            "Convert it to 32-bit in ImageJ, which applies the function, and save it again."
        )
    with np.errstate(all="ignore"):
        stored = np.arange(256**pixels.itemsize, dtype=float)
        table = FUNCTIONS[function](stored, *coefficients).astype(np.float32)
    table = np.maximum(table, 0) if metadata.get("zeroclip") else table
    if isinstance(pixels, np.ndarray):
        return table[pixels]
    return pixels.map_blocks(table.take, meta=np.empty((0,) * pixels.ndim, table.dtype))
