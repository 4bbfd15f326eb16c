"""The project installs in a clean environment outside the checkout, and runs its demo."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
OF_THE_ORIGIN = {"direct_url.json", "RECORD", "WHEEL"}
"""The files that say where an installation came from, and what built it."""

pytestmark = [pytest.mark.install, pytest.mark.slow]


def run(*command, cwd):
    # Either kind of variable could lead back to the checkout.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    build = ("-m", "build", "--wheel", "--no-isolation", "--outdir", folder)
    run(sys.executable, *build, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for words in ("init", "add .", "commit --no-gpg-sign --message Snapshot"):
        run("git", *author, *words.split(), cwd=folder)
    return f"git+{folder.as_uri()}"


def test_a_clean_install_runs_the_demo(tmp_path):
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", environment / "bin" / "python", "install")
    # Most installed modules are never imported, so compiling them all would be wasted.
    options = ("--no-compile", "--constraint", ROOT / "constraints.txt")
    run(*pip, *options, git_url(tmp_path / "source"), cwd=tmp_path)

    printed = run(environment / "bin" / "fusion", "demo", "--out", "run", cwd=tmp_path)
    assert "simulated" in printed.lower()
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["estimate"]["value"] > 0.6
    assert (tmp_path / "run" / "report.html").is_file()
    shutil.rmtree(environment)  # pytest keeps its folders, and this one is large.


def test_the_wheel_installs_what_the_git_url_does(tmp_path):
    """Both have the same files, requirements and commands, so the wheel runs the demo too."""

    def installed(source):
        site = tmp_path / source.__name__ / "site"
        options = ("--no-compile", "--no-deps", "--target", site)
        given = source(site.with_name("source"))
        run(sys.executable, "-m", "pip", "install", *options, given, cwd=tmp_path)
        files = (file for file in site.rglob("*") if file.is_file())
        return {f.relative_to(site): f.read_bytes() for f in files if f.name not in OF_THE_ORIGIN}

    from_wheel = installed(wheel)
    assert {"fusion", "METADATA", "registry.toml"} <= {file.name for file in from_wheel}
    assert from_wheel == installed(git_url)
