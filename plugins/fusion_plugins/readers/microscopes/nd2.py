"""Reads Nikon ND2 files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from fusion import RGB, Choose, InputError, Reader, check_size
from fusion_plugins.readers.microscopes.axes import micrograph
from fusion_plugins.readers.microscopes.instrument import Instrument

if TYPE_CHECKING:
    from xarray import DataArray


class Nd2(Reader):
    """One stage position of a Nikon ND2 file."""

    suffixes = (".nd2",)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        from nd2 import ND2File

        with ND2File(path) as file:
            loop = next((each for each in file.experiment if each.type == "XYPosLoop"), None)
            titles = dict(enumerate(each.name for each in loop.parameters.points)) if loop else {}
            count = file.sizes.get("P", 1)
            position = choose([titles.get(n) or f"Position {n + 1}" for n in range(count)])
            check_size([size for code, size in file.sizes.items() if code != "P"])
            # The library has no setting against filling absent frames with zeros.
            vars(file._rdr)["_missing_frame"] = _refuse_frame
            pixels = file.asarray(position)
            if "S" in file.sizes and not file.is_legacy:
                pixels = pixels[..., ::-1]  # The library leaves them as stored: blue first.
            channels = file.metadata.channels or []
            # An uncalibrated axis is given as 1 µm.
            known = channels[0].volume.axesCalibrated if channels else ()
            steps = zip("xyz", file.voxel_size(), known, strict=False)
            sizes = {dim: step for dim, step, calibrated in steps if calibrated}
            bands = {"C": [each.channel.name for each in channels], "S": RGB}
            objective = channels[0].microscope.objectiveName if channels else None
            instrument = Instrument(objective, file.attributes.bitsPerComponentSignificant)
            return micrograph(pixels, list(file.sizes), bands, sizes).assign_attrs(instrument.attrs)


def _refuse_frame(index: int = 0) -> NoReturn:
    raise InputError(
        "Frames are missing, as when an acquisition is aborted. Export the complete ones."
    )
