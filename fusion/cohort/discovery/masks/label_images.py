"""Recognises label images, and sorts out what Cellpose and StarDist leave beside them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fusion.cohort.discovery.layout import Item
from fusion.cohort.discovery.scenes import CONTAINERS, list_parts
from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.masks.regions import has_many_objects
from fusion.errors import InputError

PROBED = 8
"""The number of mask files that are opened to see whether they are label images."""
_TOOLS = ("cp", "cellpose", "stardist")
_BY_PRODUCT = re.compile(r"(?i)(.+?)_(cp|cp_output|outlines|flows|dP)(_cp_masks)?\.(png|tiff?)")
_LABEL_FILES = ("_cp_masks.tif", "_cp_masks.png", "_masks.tif", "_masks.png")
_SAME_OBJECTS = (*_LABEL_FILES, "_rois.zip", "_seg.npy")
"""The ways in which Cellpose saves one image's objects, from the most to the least useful."""
_PICTURES = (".png", ".tif", ".tiff")
_LABEL_PART = re.compile(r"(?i)(.*/)?(labels?|masks?|seg|segmentation|gt)")


def without_by_products(items: Sequence[Item]) -> tuple[list[Item], list[Path]]:
    """Return the images with one mask each, and the flows, outlines and copies beside them."""
    best: dict[tuple[Path, str], int] = {}
    for item in items:
        if found := _saved_objects(item.path):
            place, rank = found
            best[place] = min(rank, best.get(place, rank))
    segmented = {name for _, name in best}
    kept, others = [], []
    for item in items:
        product, found = _BY_PRODUCT.fullmatch(item.path.name), _saved_objects(item.path)
        if (product and product[1] in segmented) or (found and found[1] > best[found[0]]):
            others.append(item.path)
        else:
            kept.append(item)
    of_images = {word for item in kept if not item.is_mask for word in item.parts[-1]}
    return [_without_tool(item, of_images) if item.is_mask else item for item in kept], others


def _saved_objects(file: Path) -> tuple[tuple[Path, str], int] | None:
    """Return the folder and the image's name of a file that Cellpose saved, and the file's rank."""
    folder = file.parent.parent if file.parent.name == "masks" else file.parent
    for rank, ending in enumerate(_SAME_OBJECTS):
        if file.name.endswith(ending):
            return (folder, file.name.removesuffix(ending)), rank
    return None


def _without_tool(mask: Item, of_images: set[str]) -> Item:
    *folders, name = mask.parts
    is_added = name and name[-1].lower() in _TOOLS and name[-1] not in of_images
    return replace(mask, parts=(*folders, name[:-1])) if is_added else mask


def are_label_images(masks: Sequence[Path], readers: Readers) -> bool:
    """Whether one of a few of the masks numbers many objects, so that the others do too."""
    pictures = [file for file in masks if file.suffix.lower() in _PICTURES]
    for file in pictures[:: len(pictures) // PROBED + 1]:
        with suppress(InputError):  # `fusion check` will report it.
            if has_many_objects(readers.read(Address(file), ReadOptions(axes="zyx"), lazy=True)):
                return True
    return False


def image_and_labels(file: Path, readers: Readers) -> tuple[str, str] | None:
    """Return the names of a file's two arrays, if they are an image and its labels."""
    names = list_parts(file, readers) if file.suffix.lower() in CONTAINERS else []
    labels = [name for name in names if _LABEL_PART.fullmatch(name)]
    images = [name for name in names if name not in labels]
    return (images[0], labels[0]) if len(images) == len(labels) == 1 else None
