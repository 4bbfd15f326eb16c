"""The public call that reads one image."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fusion.cohort.images.address import Address, locate
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.images.spacing import as_sizes
from fusion.tasks.failures import blaming_plugins

if TYPE_CHECKING:
    from xarray import DataArray


@blaming_plugins()
def read_image(
    path: str | os.PathLike[str],
    *,
    axes: str | None = None,
    scene: str | int | None = None,
    time: int | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    level: int | None = None,
    stored_units: bool = False,
    stack: bool = False,
    decays: bool = False,
) -> DataArray:
    """Read an image file, or a folder of slices or bands, with its values unchanged.

    DICOM is the exception: CT is read in Hounsfield units, and PET as body-weight SUV.

    Parameters
    ----------
    path : str or path-like
        The file or folder. It may end in a scene, as in "plate.lif#2".
    axes : str, optional
        The file's axes that are longer than one, in stored order, such as "zyx" or "cyx". So that
        one value can serve a whole cohort, it is ignored for a 2D file, a file with another number
        of axes, and a file whose named channels or place in the scanner it contradicts.
    scene : str or int, optional
        One of the file's scenes, series or variables, by name or by number from 1.
    time : int, optional
        A time point, from 1.
    spacing : float or sequence of float, optional
        The pixel size along the axes for which the file states none: one size for every axis, or
        (y, x), or (z, y, x).
    unit : {"µm", "mm"}, optional
        The unit of `spacing`.
    level : int, optional
        A level of a pyramid. The default is 0, the full resolution.
    stored_units : bool
        Leave DICOM PET in the units of its file, such as Bq/ml, and do not convert it to SUV.
    stack : bool
        Read a spectral stack. The one axis besides y and x becomes `channel`, whatever the file
        calls it, and a vector of wavenumbers in an .npz, .mat or .h5 file names the bands.
    decays : bool
        Read a lifetime image from a format such as TIFF. Its axis of time bins becomes `decay`,
        as it always does in .sdt and .ptu files.

    Returns
    -------
    DataArray
        Its dimensions are among time, channel, decay, z, y and x, in that order. The first three
        appear only if they are longer than one, and grey that was saved as RGB is one channel. The
        pixels may be a strided view, laid out as in the file.

    Examples
    --------
    >>> np.save("stack.npy", np.zeros((5, 20, 30)))
    >>> image = fusion.read_image("stack.npy", axes="zyx", spacing=(2, 0.5, 0.5), unit="µm")
    >>> image.dims, fusion.spacing_of(image)
    (('z', 'y', 'x'), (2.0, 0.5, 0.5))
    """
    address = locate(os.fspath(path), Path()) or Address(Path(path))
    choices = ReadOptions(
        axes=axes,
        scene=None if scene is None else str(scene),
        time=time,
        spacing=as_sizes(spacing),
        unit=unit,
        level=level,
        stored_units=stored_units,
        stack=stack,
        decays=decays,
    )
    return Readers.installed().read(address, choices)
