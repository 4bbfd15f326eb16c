"""A trained network's file: tensors and a JSON header, from which no code is run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.special import expit

from fusion import Floats, InputError
from fusion_plugins.segmenters.keras.graph import Arrays, Node, assemble, describe, reach
from fusion_plugins.segmenters.keras.objects import Separated
from fusion_plugins.segmenters.keras.scaling import contrast_radii, levels_of
from fusion_plugins.segmenters.keras.tiles import tiled_logits

NAME, FORMAT = "network.safetensors", 2
"""Format 1 is the same without `local_contrast`."""


def write_tensors(file: Path, header: dict[str, Any], arrays: Arrays) -> None:
    """Write the file in one step, so that a killed process leaves the earlier one whole."""
    file.parent.mkdir(parents=True, exist_ok=True)
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    temporary = file.with_suffix(".part")
    temporary.write_bytes(save(ordered, {"fusion": json.dumps({"format": FORMAT, **header})}))
    temporary.replace(file)


def read_tensors(file: Path, remedy: str) -> tuple[dict[str, Any], Arrays]:
    try:
        with cast(Any, safe_open(file, "np")) as stored:
            header = json.loads(stored.metadata()["fusion"])
            found, names = header["format"], stored.keys()
            arrays = {name: stored.get_tensor(name) for name in names}
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} cannot be read ({error}). {remedy}") from error
    if found not in range(1, FORMAT + 1):
        raise InputError(
            f"{file} has format {found}, and this version reads formats up to {FORMAT}. "
            "Upgrade fusion."
        )
    return header, arrays


@dataclass(frozen=True)
class Trained:
    model: Any
    reach: int
    ranges: Floats | None
    """The training set's, or None where each image is scaled by its own."""
    background: Floats
    """For `Levels.ranges`."""
    separated: Sequence[Separated] = ()
    local_contrast: int = 0
    """The radius of the local contrast that follows the channels in the model's input, if any."""

    @property
    def outputs(self) -> int:
        """The number of masks. The interiors of those that are `separated` follow them."""
        return int(self.model.output_shape[-1]) - len(self.separated)

    def scores(self, stack: NDArray[Any], tile: int) -> NDArray[np.float32]:
        """Score a stack's masks and interiors. A pixel missing in every channel scores 0."""
        channels = self.model.input_shape[-1] // (2 if self.local_contrast else 1)
        outputs = self.model.output_shape[-1]
        if (given := stack.shape[1]) != channels:
            raise InputError(
                f"The network was trained on {channels} channels, and this image has {given}. "
                "Give it the channels that it was trained on."
            )
        ranges, is_noise = self.ranges, np.zeros(channels, bool)
        if ranges is None:
            levels = levels_of(stack)
            ranges, is_noise = levels.ranges(self.background), levels.is_noise(self.background)
        radii = contrast_radii(self.local_contrast, is_noise)
        scores = np.empty((outputs, len(stack), *stack.shape[2:]), np.float32)
        for z, image in enumerate(stack):
            tiles = tiled_logits(self.model, self.reach, image, ranges, tile, radii)
            for place, logits in tiles:
                scores[:, z][place] = expit(logits) * np.isfinite(image[place]).any(axis=0)
        return scores


def write(
    folder: Path,
    model: Any,
    ranges: Floats | None,
    background: Floats,
    separated: Sequence[Separated] = (),
    local_contrast: int = 0,
) -> None:
    nodes, weights = describe(model)
    header = {
        "channels": model.input_shape[-1],
        "ranges": None if ranges is None else ranges.tolist(),
        "background": [None if np.isnan(level) else level for level in background.tolist()],
        "separated": separated,
        "local_contrast": local_contrast,
        "layers": nodes,
    }
    write_tensors(folder / NAME, header, weights)


def read(folder: Path | None) -> Trained:
    """Load a trained model. It is built only once, however many slices it is used on."""
    if folder is None or not (folder / NAME).is_file():
        raise InputError(
            f"There is no trained network{f' in {folder}' if folder else ''}. "
            "Make one with `fusion segment train`."
        )
    status = (file := folder.absolute() / NAME).stat()
    return _read(file, status.st_ino, status.st_size, status.st_mtime_ns)


@lru_cache(4)
def _read(file: Path, *state: int) -> Trained:
    remedy = "Restore it from a copy, or train the model again."
    header, weights = read_tensors(file, remedy)
    try:
        nodes, ranges = [Node(*node) for node in header["layers"]], header["ranges"]
        model = assemble(nodes, weights, header["channels"])
        shared = None if ranges is None else np.array(ranges, float)
        background = np.array(header.get("background"), float)
        separated = [Separated(*each) for each in header.get("separated", ())]
        radius = int(header.get("local_contrast", 0))
        return Trained(model, reach(nodes), shared, background, separated, radius)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{file} does not describe a network ({error!r}). {remedy}") from error
