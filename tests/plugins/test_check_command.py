"""`fusion plugins check` gives a line for each entry, and an exit status."""

import numpy as np
import pytest

MODULE = """
import fusion

class Peak(fusion.Extractor):
    gain: float

    def features(self, ndim):
        return ["peak"]

    def extract(self, regions):
        return [[self.gain * float(region.values.max())] for region in regions]

class Second(Peak):
    def extract(self, regions):
        return [[region.values[1]] for region in regions]

class Redden(fusion.Step):
    def apply(self, sample):
        return fusion.Sample(sample.name, {"red": 2 * sample.images["red"]})
"""
REGISTRY = """
[extractor.second]
object = "own_entries:Second"
example_settings = { gain = 1 }

[extractor.peak]
object = "own_entries:Peak"
example_settings = { gain = 1 }

[extractor.unset]
object = "own_entries:Peak"

[model.lost]
object = "absent_module:Lost"

[model.far]
object = "absent_module:Far"
needs = "absent_module"

[reader.plain]
object = "fusion_plugins.readers.arrays:Numpy"

[step.redden]
object = "own_entries:Redden"
"""


@pytest.fixture
def check(cli, tmp_path):
    (tmp_path / "own_entries.py").write_text(MODULE)
    (tmp_path / "own.toml").write_text(REGISTRY)
    (tmp_path / "later.toml").write_text("interface = 2")
    return lambda line, status: cli(f"plugins check --registry own.toml {line}", status=status)


def test_every_entry_that_is_not_built_in_gets_a_line(check):
    lines = check("--registry later.toml", status=1).stdout.splitlines()
    expected = [
        ("FAILED", "later.toml' was skipped", "interface version 2"),
        ("FAILED", "extractor second", "accepts a region of one pixel", "own_entries.py:15"),
        ("passed", "extractor peak"),
        ("UNCHECKED", "extractor unset", "'gain' is required", "unset:key=value"),
        ("FAILED", "model lost", "ModuleNotFoundError"),
        ("UNCHECKED", "model far", "pip install absent_module"),
        ("UNCHECKED", "reader plain", "--example"),
        ("FAILED", "step redden", "KeyError('red')"),
    ]
    for line, parts in zip(lines, expected, strict=True):
        assert all(part in line for part in parts), line


def test_settings_and_examples_come_from_the_command_line(check, tmp_path):
    np.save(tmp_path / "red.npy", np.arange(12).reshape(3, 4))
    done = check("unset:gain=2 plain redden --example red.npy", status=0)
    assert done.stdout.splitlines() == [
        "passed     extractor unset",
        "passed     reader plain: on red.npy",
        "passed     step redden: on red.npy",
    ]


def test_an_unchecked_entry_is_no_success(check):
    assert check("reader", status=2).stdout.startswith("UNCHECKED  reader plain")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("glcn", "Did you mean 'glcm'"),
        ("demo", "No demo of a plugin is installed"),
        ("tiff --example absent.tif", "There is no example"),
    ],
)
def test_bad_requests_are_refused(check, line, remedy):
    assert remedy in check(line, status=2).stderr
