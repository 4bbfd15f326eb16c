"""What a user's mypy sees of the wheel."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import fusion

pytestmark = [pytest.mark.install, pytest.mark.slow]

PROGRAM = """
import fusion

def subjects(result: fusion.Result) -> int:
    return int(result.summary["subjects"])

def again() -> fusion.Result:
    return fusion.run("study.toml")

print(fusion.run("study.toml").summary, subjects(fusion.demo("out")))
fusion.run("study.toml").sumary  # type: ignore[union-attr]
fusion.load(3)  # type: ignore[arg-type]
fusion.load("run").methods.text + 1  # type: ignore[operator]
fusion.StrategyClassifier(views=3)  # type: ignore[arg-type]
fusion.compar  # type: ignore[attr-defined]
"""


def test_the_public_names_have_types(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    # mypy takes PYTHONPATH as installed packages, which need py.typed. Strict mode reports any
    # `ignore` that was not needed, so each of those lines must be caught.
    (tmp_path / "user.py").write_text(PROGRAM + "".join(f"fusion.{n}\n" for n in fusion.__all__))
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--verbose", "user.py"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert str(tmp_path / "site" / "fusion" / "__init__.py") in done.stderr
