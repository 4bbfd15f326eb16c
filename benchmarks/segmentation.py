"""The segmenters' weight map, input pipeline and prediction, on one core and simulated images.

python -m benchmarks.segmentation [NAME ...]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fusion
from benchmarks.timing import cpu_time, race
from benchmarks.weight_map import cells, one_transform_per_cell
from fusion_plugins.segmenters.keras.fit import limit_threads
from fusion_plugins.segmenters.keras.loop import Course
from fusion_plugins.segmenters.keras.model_file import write
from fusion_plugins.segmenters.keras.patches import prepare
from fusion_plugins.segmenters.keras.weight_map import weight_map

NAMES = ("unet", "unetpp", "resnet", "unet_resnet34")


def weights(mask):
    fast, plain = race(
        {"ours": lambda: weight_map(mask), "peer": lambda: one_transform_per_cell(mask)}, rounds=2
    ).values()
    print(f"Weight map, 200 cells: {fast:.3f} s against {plain:.2f} s, {plain / fast:.0f} times")


def network(name, mask, folder, **settings):
    """On three 16-bit channels."""
    segmenter, mask = fusion.create(fusion.Segmenter, name, **settings), np.tile(mask, (1, 2, 2))
    image = np.random.default_rng(0).poisson(200 + 800 * mask.repeat(3, 0)).astype(np.uint16)
    examples = [fusion.Example(image, mask, "a")]
    material = prepare(
        segmenter, fusion.Lesson(examples, [], folder, folder, 0, 1, lambda *_: None)
    )
    model = Course(segmenter, material, 0, folder).model()
    batch = next(material.batches(segmenter, 0, 0))
    write(folder, model, None, material.background, (), segmenter.local_contrast)
    step, predicting = race(
        {
            "step": lambda: model.train_on_batch(*batch),
            "predict": lambda: segmenter.predict(image, folder),
        },
        rounds=2,
        clock=cpu_time,
    ).values()
    start = cpu_time()
    count = sum(1 for epoch in range(3) for _ in material.batches(segmenter, 0, epoch))
    feeding = (cpu_time() - start) / count
    print(
        f"{name}, {segmenter.batch} patches of {material.side}: a step takes {step:.3f} s and its "
        f"input {feeding / step:.1%} of that; "
        f"it predicts {mask.size / predicting / 1e6:.1f} megapixels a second"
    )


if __name__ == "__main__":
    limit_threads(1)
    weights(drawn := cells(200, 512))
    with TemporaryDirectory() as scratch:
        for each in sys.argv[1:] or NAMES:
            network(each, drawn, Path(scratch))
        network("unet", drawn, Path(scratch), strided=False)
