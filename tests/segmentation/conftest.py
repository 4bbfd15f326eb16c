from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from fusion import registry
from tests.cli.conftest import cli  # noqa: F401


@pytest.fixture(autouse=True)
def midway(monkeypatch):
    monkeypatch.setattr(registry, "_registry_files", [])
    monkeypatch.setattr(fusion.tasks, "_worker_setup", [])
    fusion.add_registry(Path(__file__).with_name("registry.toml"))
    yield
    registry.catalogue.cache_clear()


@pytest.fixture
def manifest(tmp_path):
    """Simulated squares. Of 16 mice with two images each, the first image of six is annotated."""
    rng, rows = np.random.default_rng(0), []
    for mouse in range(16):
        for side in "ab":
            name, mask = f"mouse{mouse:02}{side}", np.zeros((24, 24), np.uint8)
            mask[4 : 8 + mouse, 4:10] = 1
            image = np.uint8(rng.integers(1, 60, mask.shape) + 150 * mask)
            tifffile.imwrite(tmp_path / f"{name}.tif", image)
            tifffile.imwrite(tmp_path / f"{name}_drawn.tif", mask)
            drawn = f"{name}_drawn.tif" if mouse < 6 and side == "a" else ""
            rows.append((name, name[:-1], "xy"[mouse % 2], f"{name}.tif", drawn, mask.sum()))
    columns = ["sample", "subject", "label", "image", "mask", "size"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "manifest.csv", index=False)
    return tmp_path / "manifest.csv"
