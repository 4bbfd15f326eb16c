"""A checkpoint with ResNet34's layout and tensor names, but narrow, shallow and random."""

import numpy as np


def save_small_resnet(folder):
    """One block a stage: with an identity shortcut in the first, and a strided one after."""
    from safetensors.numpy import save_file

    rng, tensors = np.random.default_rng(0), {}

    def unit(conv, norm, inputs, size):
        tensors[f"{conv}.weight"] = rng.normal(0, 0.2, (8, inputs, size, size))
        for part in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{part}"] = rng.uniform(0.5, 1, 8)

    unit("conv1", "bn1", 3, 7)
    for stage in range(1, 5):
        block = f"layer{stage}.0"
        for n in (1, 2):
            unit(f"{block}.conv{n}", f"{block}.bn{n}", 8, 3)
        if stage > 1:
            unit(f"{block}.downsample.0", f"{block}.downsample.1", 8, 1)
    save_file({n: x.astype(np.float32) for n, x in tensors.items()}, folder / "model.safetensors")
    return folder
