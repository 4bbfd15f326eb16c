"""Writes references.npz with timm and transformers, in an environment that has PyTorch.

pip install torch timm transformers scikit-image
python tests/networks/make_references.py
"""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
from skimage import data

TIMM = {
    "vgg16": "vgg16.tv_in1k",
    "resnet50": "resnet50.a1_in1k",
    "densenet121": "densenet121.tv_in1k",
    "inceptionv3": "inception_v3.tv_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
}
FILE = Path(__file__).with_name("references.npz")


def pictures(height, width):
    """The middles of scikit-image's cat and of its stained tissue, not resized."""
    crops = []
    for image in (data.cat(), data.immunohistochemistry()):
        top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
        crops.append(image[top : top + height, left : left + width])
    return np.stack(crops)


def main():
    import timm
    import torch
    from transformers import Dinov2Model

    def given(config, *shape):
        values = (pictures(*shape) / 255 - config["mean"]) / config["std"]
        return torch.tensor(values, dtype=torch.float32).permute(0, 3, 1, 2)

    torch.set_grad_enabled(False)
    found = {}
    for name, source in TIMM.items():
        model = timm.create_model(source, pretrained=True).eval()
        config = model.pretrained_cfg
        found[name] = model.forward_features(given(config, *config["input_size"][1:])).mean((2, 3))
    model = timm.create_model("resnet34.a1_in1k", pretrained=True, features_only=True).eval()
    imagenet = model.pretrained_cfg
    found["resnet34"] = torch.cat([x.mean((2, 3)) for x in model(given(imagenet, 75, 130))], 1)
    model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    found["dinov2"] = model(given(imagenet, 224, 224)).pooler_output
    made = json.dumps({name: version(name) for name in ("torch", "timm", "transformers")})
    np.savez_compressed(FILE, made=made, **{name: x.half().numpy() for name, x in found.items()})


if __name__ == "__main__":
    main()
