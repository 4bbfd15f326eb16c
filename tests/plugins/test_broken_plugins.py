"""A plugin that is at fault is named, and stops nothing else."""

import json
import re

import pytest

import fusion
from fusion.registry import load

HOOK = "import fusion\n@fusion.hookimpl\ndef "
FAULTS = {
    "raises": "raise RuntimeError('no licence')",
    "exits": "raise SystemExit(3)",
    "prints": "print('hello'); import absent_module",
    "hookless": "",
    "misspelt": HOOK + "fusion_entrys(): return []",
    "argument": HOOK + "fusion_entries(settings): return []",
    "strings": HOOK + "fusion_entries(): return ['glcm']",
}
SOUND = HOOK + "fusion_entries(): return [fusion.Listing('metric', 'fine', 'fine:Fine')]"

LATER = HOOK + "fusion_entries(): return [fusion.Listing('lens', 'new', 'a:B', interface=2)]"


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    for name, source in {**FAULTS, "sound": SOUND, "later": LATER}.items():
        (about := folder / f"{name}-1.0.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (about / "entry_points.txt").write_text(f"[fusion]\n{name} = plugin_{name}\n")
        (folder / f"plugin_{name}.py").write_text(source)
    return folder


def test_list_names_each_broken_plugin_and_goes_on(cli, site):
    done = cli("plugins list --json", site=site)
    assert {each["source"] for each in json.loads(done.stdout)} == {"built-in", "sound"}
    for name in FAULTS:
        assert f"The plugin '{name}' is broken" in done.stderr


def test_another_interface_version_is_named_with_its_remedy(cli, site, tmp_path):
    for name, version in {"old": 0, "now": 1, "new": 2}.items():
        unknown = "" if version == 1 else "key = 1"
        text = f'interface = {version}\n[model.{name}]\nobject = "a:B"\n{unknown}'
        (tmp_path / f"{name}.toml").write_text(text)
    registries = "--registry old.toml --registry now.toml --registry new.toml"
    done = cli(f"plugins list --json {registries}", site=site)
    own = {each["name"] for each in json.loads(done.stdout) if each["source"] != "built-in"}
    assert own == {"fine", "now"}
    for pattern in (
        "'later' was skipped.* version 2, .* serves version 1. Upgrade fusion",
        "new.toml' was skipped.* version 2, .* Upgrade fusion",
        "old.toml' was skipped.* version 0, .* Upgrade the plugin",
    ):
        assert re.search(pattern, done.stderr)


def test_a_run_goes_on_beside_broken_plugins_and_entries(cli, site, cohort, tmp_path):
    (tmp_path / "own.toml").write_text('[reader.lost]\nobject = "absent_module:Lost"')
    cli("extract manifest.csv --registry own.toml --out out.csv", site=site)
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 1 + len(cohort["scan"])


def test_an_unknown_name_points_at_the_broken_plugins(cli, site):
    message = cli("plugins show glcn", site=site, status=2).stderr
    assert "Did you mean 'glcm'?" in message
    assert "no licence" in message


@pytest.mark.parametrize("line", ["plugins list", "plugins show knn"])
def test_two_entries_of_one_name_are_both_named(cli, tmp_path, line):
    (tmp_path / "own.toml").write_text('[model.knn]\nobject = "mine:Knn"')
    message = cli(f"{line} --registry own.toml", status=2).stderr
    assert "built-in (fusion_plugins.models.smoothers.knn:Knn)" in message
    assert "own.toml (mine:Knn)" in message
    assert "Traceback" not in message


def test_an_entry_without_its_library_is_listed_as_unavailable(cli, tmp_path):
    (tmp_path / "own.toml").write_text('[model.far]\nobject = "a:B"\nneeds = "absent_module"')
    listed = json.loads(cli("plugins list --json --registry own.toml").stdout)
    assert [each["available"] for each in listed if each["name"] == "far"] == [False]
    assert "[needs absent_module]" in cli("plugins list --registry own.toml").stdout


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"object": "absent_module:Thing"}, "importing it raised ModuleNotFoundError"),
        ({"object": "fusion:Metric"}, "must subclass fusion.Model"),
        ({"object": "fusion:Model"}, "must implement estimator"),
        ({"object": "a:B", "needs": ["numpy", "absent_module"]}, "pip install absent_module$"),
    ],
)
def test_an_entry_that_cannot_load_says_why(fields, cause):
    with pytest.raises(fusion.InputError, match=f"The model 'odd' from somewhere .*{cause}"):
        load(fusion.Listing("model", "odd", source="somewhere", **fields))


@pytest.mark.parametrize(
    "text",
    [
        "not toml",
        "model = 3",
        'interface = "1"',
        '[model.a]\nobject = "a:B"\nexamples = 3',
        '[model.a]\nobject = "a:B"\nexample_settings = 3',
        "[model.a]",
        "[model.a]\nobject = 3",
        '[modle.a]\nobject = "a:B"',
        '[model.a]\nobject = "a:B"\nsumary = "A"',
        '[model.a]\nobject = "a:B"\nneeds = ["absent.module"]',
    ],
)
def test_a_faulty_registry_is_refused_by_name(tmp_path, text):
    (path := tmp_path / "own.toml").write_text(text)
    with pytest.raises(fusion.InputError, match=r"own\.toml is not a usable registry"):
        fusion.add_registry(path)
