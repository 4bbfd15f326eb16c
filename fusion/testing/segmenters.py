"""The contract of a segmenter."""

from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.interfaces import Example, Lesson, PicksChannels, Segmenter, SeparatesObjects
from fusion.report.drawing.render_exhibits import stored, with_text
from fusion.testing.images import blob, texture
from fusion.testing.rules import UNTOUCHED, repeatable, require, require_shape, rule, same

CHANNELS, OUTPUTS = 3, 2
PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def check_segmenter(segmenter: Segmenter) -> None:
    with TemporaryDirectory() as place:
        folder = _taught(segmenter, Path(place, "first")) if segmenter.learns else None
        outputs = OUTPUTS if segmenter.learns else CHANNELS
        image = _example(3, (37, 50)).image
        scores = repeatable(segmenter.predict, image, folder)
        if segmenter.learns:
            again = segmenter.predict(image, _taught(segmenter, Path(place, "second")))
            require(same(again, scores), "is deterministic", "two fits with one seed differ")
        for each in (image, image[:, :3, :5].astype(np.float32), np.zeros_like(image)):
            found = segmenter.predict(each, folder)
            require_shape(found, (outputs, *each.shape[1:]), "outputs, y, x")
            require(((found >= 0) & (found <= 1)).all(), "gives scores from 0 to 1")
        if isinstance(segmenter, SeparatesObjects):
            _check_objects(segmenter, image, folder, outputs)
    if isinstance(segmenter, PicksChannels):
        names = ["dapi", "actin"]
        require(set(segmenter.pick_channels(names)) <= set(names), "picks among the channels")
    for each in (scores[0], scores):
        mask = segmenter.cut(each)
        require((mask.dtype, mask.shape) == (np.dtype(bool), each.shape), "cuts scores to a mask")


def _check_objects(
    segmenter: SeparatesObjects, image: NDArray[Any], folder: Path | None, outputs: int
) -> None:
    stack = np.stack([image // 2, image, image, image // 2], axis=1)
    tiny = image[:, :3, :5].astype(np.float32)
    for each in (image, stack, image[:, None], tiny, np.zeros_like(image)):
        spacing = (2.0, 0.5, 0.5)[1 - each.ndim :]
        if (found := repeatable(segmenter.find_objects, each, spacing, folder)) is None:
            continue
        require(len(found) == outputs, "finds objects for each output", f"it gave {len(found)}")
        for labels in found:
            require_shape(labels, each.shape[1:], "those of one channel")
            is_labels = labels.dtype.kind in "biu" and labels.min() >= 0
            require(is_labels, "numbers its objects with positive integers, and the rest with 0")


def _taught(segmenter: Segmenter, place: Path) -> Path:
    """The model's folder, moved away from where it was written."""
    folder, scratch = place / "written", place / "scratch"
    folder.mkdir(parents=True)
    scratch.mkdir()
    examples = [_example(seed, (36, 44)) for seed in range(3)]
    given = deepcopy(examples)
    exhibits = segmenter.fit(Lesson(given[:2], given[2:], folder, scratch, 0, 1, lambda *_: None))
    require(same(given, examples, 0), UNTOUCHED)
    with rule("shows its training with exhibits that can be stored"):
        for exhibit in exhibits:
            stored(with_text(exhibit))
    files = [each for each in folder.rglob("*") if each.is_file()]
    require(files, "writes its model into the lesson's folder")
    for file in files:
        require(not file.read_bytes().startswith(PICKLE_STARTS), "writes no pickle", file.name)
    scratch.rename(place / "gone")
    return folder.rename(place / "moved")


def _example(seed: int, shape: tuple[int, int]) -> Example:
    masks = np.array([blob(shape, radius) for radius in (0.7, 0.4)])
    image = [texture(shape, seed + at) + 130 * masks[at % OUTPUTS] for at in range(CHANNELS)]
    return Example(np.array(image, np.uint8), masks, f"subject {seed}")
