"""An edit of the source extracts features again if, and only if, it could change them."""

import importlib
import sys
from pathlib import Path

import pytest

import fusion
from fusion.features.cache import keys
from fusion.features.cache.store import digest, identity
from fusion.features.extraction import sample_job
from fusion.software import source_digest
from tests.features.cache.test_cache import extractions  # noqa: F401
from tests.features.cohorts import QUICK, image_cohort, noise, study_of, table_of, write

OWN = ("fusion", "fusion_plugins")
STUDY = {"steps": ["gaussian"], "features": {"a": ["base_texture", "glcm"]}}
MEMOS = (keys._code, keys.module_key, source_digest._read_module, source_digest.own_digest)


@pytest.fixture
def edit(monkeypatch):
    """Make a module, or all of a package, look edited to the next command."""
    edited = []
    read_text, read_bytes = Path.read_text, Path.read_bytes

    def addition(file):
        return "".join("# Edited.\n" for place in edited if file.is_relative_to(place))

    def forget():
        for memo in MEMOS:
            memo.cache_clear()

    def change(module):
        file = source_digest._module_files(OWN)[module]
        edited.append(file.parent if file.stem == "__init__" else file)
        forget()

    monkeypatch.setattr(Path, "read_text", lambda f, *a, **k: read_text(f, *a, **k) + addition(f))
    monkeypatch.setattr(Path, "read_bytes", lambda f: read_bytes(f) + addition(f).encode())
    yield change
    forget()


def test_code_that_cannot_change_features_extracts_nothing(tmp_path, extractions, edit):  # noqa: F811
    table_of(manifest := image_cohort(tmp_path, 2, ct=noise), **STUDY)
    for name in ("report", "evaluation", "results", "pipeline", "api", "cli", "prediction"):
        edit(f"fusion.{name}")
    for name in ("models", "strategies", "metrics", "extractors.mazda", "steps.registration"):
        edit(f"fusion_plugins.{name}")
    table_of(manifest, **STUDY)
    assert len(extractions) == 4


@pytest.mark.parametrize(
    ("module", "again"),
    [
        ("fusion_plugins.extractors.glcm", {"Glcm"}),
        ("fusion_plugins.extractors.base_texture", {"BaseTexture"}),
        ("fusion_plugins.steps.gaussian", {"Glcm", "BaseTexture"}),
        ("fusion_plugins.modalities.generic", {"Glcm", "BaseTexture"}),
        ("fusion_plugins.readers.tiff.values", {"Glcm", "BaseTexture"}),
        ("fusion.features.extraction.regions", {"Glcm", "BaseTexture"}),
        ("fusion.cohort.masks.placement", {"Glcm", "BaseTexture"}),
    ],
)
def test_an_edit_extracts_what_uses_it(tmp_path, extractions, edit, module, again):  # noqa: F811
    table_of(manifest := image_cohort(tmp_path, 2, ct=noise), **STUDY)
    extractions.clear()
    edit(module)
    table_of(manifest, **STUDY)
    assert set(extractions) == again


@pytest.mark.parametrize(
    ("entry", "used"),
    [
        ("segmenters.keras.entries", "fusion_plugins.segmenters.keras.loss"),  # In a function.
        ("extractors.networks.pretrained", "fusion_plugins.networks.transformer"),  # By its name.
        ("steps.masks.segment", "fusion.segmentation.model"),  # As a public name.
    ],
)
def test_lazy_imports_are_followed(entry, used):
    assert used in source_digest.modules_used([f"fusion_plugins.{entry}"], OWN)


def test_every_import_that_the_linter_finds_is_followed():
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph(*OWN, exclude_type_checking_imports=True, cache_dir=None)
    assert len(graph.modules) > 300
    for module in graph.modules:
        found = source_digest.modules_used([module], OWN)
        assert graph.find_modules_directly_imported_by(module) <= found.keys(), module


def test_all_code_that_runs_for_a_sample_is_in_its_key(tmp_path, monkeypatch):
    ran, covered, opening = set(), [sample_job.__name__], sample_job.ExtractionJob._open

    def traced(job, *arguments, **options):
        entries = (*job.recipe.loader.readers.readers, *job.recipe.entries)
        covered.extend(type(entry).__module__ for entry in entries)
        sys.setprofile(lambda frame, *_: ran.add(frame.f_globals.get("__name__") or ""))
        try:
            return opening(job, *arguments, **options)
        finally:
            sys.setprofile(None)

    monkeypatch.setattr(sample_job.ExtractionJob, "_open", traced)
    steps = ["gaussian", "threshold", {"use": "tiles", "count": 2}]
    table_of(image_cohort(tmp_path, 2, ct=noise), **{**STUDY, "steps": steps})
    own = {module for module in ran if module.partition(".")[0] in OWN}
    assert "fusion_plugins.extractors.glcm" in own
    assert own <= source_digest.modules_used(covered, OWN).keys()


@pytest.mark.parametrize(
    ("line", "follows"),
    [
        ("pass", False),
        ("from fusion_plugins.extractors.glcm import Glcm", True),
        ("fusion.create(fusion.Extractor, 'glcm')", True),
    ],
)
def test_a_plugin_follows_the_built_in_code_that_it_uses(
    tmp_path, monkeypatch, edit, line, follows
):
    lines = "import fusion", "class Entry(fusion.Demo):", "    def write(self):", f"        {line}"
    write(tmp_path / "lab_demo.py", *lines)
    monkeypatch.syspath_prepend(tmp_path)
    entry = importlib.import_module("lab_demo").Entry()
    before = digest(identity(entry))
    edit("fusion_plugins.extractors.glcm")
    after = digest(identity(entry))
    del sys.modules["lab_demo"]
    assert (before != after) == follows


@pytest.mark.parametrize("module", ["fusion.evaluation.fitting", "fusion_plugins.models"])
def test_checkpoints_notice_an_edit_of_the_learning_code(tmp_path, monkeypatch, edit, module):
    from fusion.evaluation import checkpoints

    tasks, resumed = [], checkpoints.Checkpoints.resumed

    def watched(self, function, given, compute):
        tasks.append((function, given))
        return resumed(self, function, given, compute)

    monkeypatch.setattr(checkpoints.Checkpoints, "resumed", watched)
    monkeypatch.setattr("fusion.report.page.write_report", lambda *_: None)
    study = study_of(image_cohort(tmp_path, 12, ct=noise), compare={**QUICK, "permutations": 9})
    fusion.run(study, tmp_path / "run", jobs=1)
    before = {checkpoints._key(*each) for each in tasks}
    assert before and before == {checkpoints._key(*each) for each in tasks}
    edit(module)
    assert before.isdisjoint(checkpoints._key(*each) for each in tasks)
