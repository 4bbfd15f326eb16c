"""The feature maps of one image."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xarray import DataArray, Dataset

from fusion.errors import listed, nearest
from fusion.features.maps.blocks import Block
from fusion.features.maps.files import NIFTI, format_of, plan_files, write_nifti, write_ome_tiff
from fusion.features.maps.grid import Grid
from fusion.features.maps.sliding import Slide
from fusion.storage import guard, replacing
from fusion.storage.paths import without_folders
from fusion.tasks import Progress

FORMAT = 1


class FeatureMaps(Mapping[str, DataArray]):
    """Each feature's map by its name: an image on the input's grid, with NaN outside the mask.

    Only the values in the mask are kept, and a whole image is made each time one is asked for. So
    the maps of a small region in a large scan take little memory. `fusion.feature_maps` makes it.

    Attributes
    ----------
    settings : dict
        The extractor with its settings, the radius and the stride. Each written file has them too.
    """

    def __init__(
        self,
        parts: Mapping[str, tuple[Sequence[Block], int]],
        grid: Grid,
        slide: Slide,
        settings: dict[str, Any],
        inputs: Sequence[Path],
    ) -> None:
        self._parts, self._grid, self._slide, self._inputs = parts, grid, slide, inputs
        self.settings = settings

    def __getitem__(self, name: str) -> DataArray:
        if name not in self._parts:
            raise KeyError(f"There is no map of {name}. {nearest(str(name), self._parts)}")
        pixels = np.full(self._grid.blank.shape, np.nan, self._slide.dtype)
        blocks, row = self._parts[name]
        for block in blocks:
            block.paint(pixels, row, self._slide.stride)
        return self._grid.image(pixels, name)

    def __contains__(self, name: object) -> bool:
        return name in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self._grid.blank.shape))
        return f"<FeatureMaps of {shape} pixels: {listed(self, 4)}>"

    def to_dataset(self) -> Dataset:
        """Return all the maps at once, as an `xarray.Dataset`. Each is a whole image."""
        return Dataset(dict(self))

    def save(
        self,
        out: str | os.PathLike[str],
        *,
        format: str | None = None,
        force: bool = False,
        progress: Progress | None = None,
    ) -> list[Path]:
        """Write the maps as files that overlay the image.

        Parameters
        ----------
        out : str or path-like
            A folder, which gets a file for each map. Or a file: one that ends in .ome.tif holds the
            maps as named channels, and one that ends in .nii.gz or .nii holds a single map.
        format : {"nifti", "ome-tiff"}, optional
            That of the files in a folder. By default NIfTI if the image says where it lies in the
            scanner, and otherwise OME-TIFF.
        force : bool
            Write into a folder that is not empty, and replace files of the same name.
        progress : callable, optional
            It is given the stage's name, the number of files written and their total.

        Returns
        -------
        list of Path
            The files.
        """
        files = plan_files(Path(out), format, list(self), self._grid, force, self._inputs)
        about = without_folders(json.dumps({"format": FORMAT, **self.settings}, default=str))
        report = progress or (lambda *_: None)
        report("Writing", 0, len(files))
        for done, (file, features) in enumerate(files.items(), start=1):
            with guard.writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                with replacing(file) as temporary:
                    if format_of(file) == NIFTI:
                        write_nifti(temporary, self[features[0]], self._grid, about)
                    else:
                        write_ome_tiff(temporary, self, features, self._grid, about)
            report("Writing", done, len(files))
        return list(files)
