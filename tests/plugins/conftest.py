import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile


@pytest.fixture
def python(tmp_path):
    """Runs Python in the test's folder, with `site` on its import path."""

    def run(*arguments, site=None, status=0):
        paths = [str(each) for each in (site, os.environ.get("PYTHONPATH")) if each]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def cli(python):
    """Runs `fusion` in a process of its own, so that what it registers goes no further."""
    return lambda line, **options: python("-P", "-m", "fusion", *line.split(), **options)


@pytest.fixture
def cohort(tmp_path):
    """Writes manifest.csv for twelve subjects, and returns each column's images."""
    rng = np.random.default_rng(0)
    images = {"film": [], "scan": []}
    lines = ["subject,label,film,scan"]
    for number in range(12):
        for column, kept in images.items():
            kept.append(rng.integers(3 * number, 100 + 60 * (number % 2), (8, 8), dtype=np.uint8))
            tifffile.imwrite(tmp_path / f"{column}{number}.tif", kept[-1])
        lines.append(f"s{number:02},{number % 2},film{number}.tif,scan{number}.tif")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    return {column: np.array(kept) for column, kept in images.items()}
