"""A segmenter that learns one number, and remembers exactly which images it was shown."""

import json
import os
from zlib import crc32

import numpy as np
import pandas as pd

import fusion


class Midway(fusion.Segmenter):
    """Cuts halfway between the classes' means. In an image that it saw, it marks a corner too."""

    shift: float = 0

    def fit(self, lesson):
        checkpoint = lesson.scratch / "checkpoint"
        resumed = checkpoint.exists()
        checkpoint.touch()
        if os.environ.get("MIDWAY_KILL"):
            raise KeyboardInterrupt
        pixels = np.concatenate([each.image[0].ravel() for each in lesson.train])
        masks = np.concatenate(
            [each.masks.reshape(len(each.masks), -1) for each in lesson.train], 1
        )
        both = [*lesson.train, *lesson.validation]
        learnt = {
            "levels": [float(pixels[m].mean() + pixels[~m].mean()) / 2 + self.shift for m in masks],
            "images": [crc32(each.image.tobytes()) for each in both],
            "subjects": [sorted({e.subject for e in s}) for s in (lesson.train, lesson.validation)],
            "objects": [int(numbers.max()) for numbers in both[0].objects],
            "resumed": resumed,
        }
        (lesson.folder / "learnt.json").write_text(json.dumps(learnt))
        return [fusion.Exhibit("curve", "Curve", "Of one epoch.", pd.DataFrame({"loss": [1.0]}))]

    def predict(self, image, folder):
        learnt = json.loads((folder / "learnt.json").read_text())
        scores = np.float32([image[0] > level for level in learnt["levels"]])
        scores[:, 0, 0] = crc32(image.tobytes()) in learnt["images"]
        return scores


class Plateaus(fusion.Segmenter):
    """Takes each value above 100 for an object, so that those which touch are known exactly."""

    learns = False

    def predict(self, image, folder):
        return np.float32(image > 100)

    def find_objects(self, image, spacing, folder):
        return list(np.where(image > 100, image - 100, 0).astype(np.int64))

    def pick_channels(self, channels):
        return [name for name in channels if name == "dapi"]
