"""Of all that a run writes, only its study file names this computer's folders."""

import shutil
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusion
from fusion.registry import remove_registry
from fusion.storage.paths import conceal_paths, reveal_paths, without_folders
from tests.features.cohorts import QUICK, image_cohort, noise, study_of, write

OWNER = "Jane Roe"
SOURCE = '''
from pathlib import Path
from sklearn.linear_model import Ridge
import fusion

class Scaled(fusion.Extractor):
    """Its file counts as too large for a predictor to keep."""
    file: Path
    def files(self): return []
    def features(self, ndim): return ["mean"]
    def extract(self, regions):
        return [[each.values.mean() * float(self.file.read_text())] for each in regions]
    def explain(self, examples): raise OSError(f"cannot draw '{self.file}'")

class Picky(fusion.Model):
    file: Path
    def estimator(self, task, rows, features, seed): raise OSError(f"no room in {self.file}")
'''
REGISTRY = '[extractor.scaled]\nobject = "private:Scaled"\n[model.picky]\nobject = "private:Picky"'


def leaks(folder, secret):
    """The files under `folder` that hold the text, in the encoding of text files or of arrays."""
    found = []
    for file in filter(Path.is_file, folder.rglob("*")):
        content = file.read_bytes()
        if file.suffix == ".npz":
            with zipfile.ZipFile(file) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        if any(secret.encode(encoding) in content for encoding in ("utf-8", "utf-32-le")):
            found.append(file.relative_to(folder).as_posix())
    return sorted(found)


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / OWNER / "cohort").mkdir(parents=True)
    image_cohort(folder, 8, ct=noise)
    return folder


def test_only_the_study_file_names_folders_and_all_else_still_works(home, tmp_path):
    write(home / "private.py", SOURCE)
    fusion.add_registry(registry := write(home / "own.toml", REGISTRY))
    manifest = home / "manifest.csv"
    manifest.write_text(
        manifest.read_text().replace(",ct", f",{home}/ct").replace(f"{home}/", "", 1)
    )
    sizes = write(home / "sizes.csv", "subject,size", *(f"P{n},{n * 7 % 5}.5" for n in range(8)))
    files = [str(write(home / name / "factor.txt", str(n + 2))) for n, name in enumerate("ab")]
    study = study_of(
        manifest,
        views={"size": str(sizes)},
        features={"all": [{"use": "scaled", "file": file} for file in files]},
        compare=QUICK | {"models": ["ridge", {"use": "picky", "file": files[0]}], "explain": True},
        information={"resamples": 0},
    )
    try:
        result = fusion.run(study, run := tmp_path / "run", jobs=1)
        assert result.summary["failed"][0]["reason"] == (
            "the model 'picky' from own.toml raised OSError: no room in factor.txt "
            "(private.py, line 17)"
        )
        for secret in (OWNER, tmp_path.name):
            assert leaks(run, secret) == ["information/study.toml", "study.toml"]
        calls = fusion.predict(run, manifest, use="blend", jobs=1)
        (tmp_path / "far/away").mkdir(parents=True)
        moved = run.rename(tmp_path / "far/away/run")
        assert fusion.load(moved).study == result.study
        assert fusion.predict(moved, manifest, use="blend", jobs=1).equals(calls)
    finally:
        remove_registry(registry)


def test_a_run_beside_its_cohort_finds_it_without_a_study_file_and_after_a_move(home, tmp_path):
    fusion.run(study_of(home / "manifest.csv", compare=QUICK), home / "run", jobs=1)
    moved = Path(shutil.move(home, tmp_path / "moved"))
    assert fusion.load(moved / "run").study.cohort.manifest == moved / "manifest.csv"
    (moved / "run/study.toml").unlink()
    assert fusion.load(moved / "run").study.cohort.manifest == moved / "manifest.csv"


@pytest.mark.parametrize(
    "text", ["5 mg/dl, and/or 1/2", "the scene /entry/data", "https://example.org/tmp/a", "a / b"]
)
def test_text_that_holds_no_path_is_left_alone(text, tmp_path):
    assert without_folders(text) == text
    assert conceal_paths({"scene": text}, tmp_path) == {"scene": text}


NAMES = st.lists(st.sampled_from(["a", "b c", "é", "x.y"]), max_size=4)


@given(to_run=NAMES, to_file=NAMES)
def test_a_concealed_path_comes_back(tmp_path_factory, to_run, to_file):
    root = tmp_path_factory.mktemp("private")
    file = write(root.joinpath(*to_file, "table.csv"), "")
    run = write(root.joinpath(*to_run, "run/study.toml"), f"any = ['{file}']").parent
    values = {"views": {"ct": ["CT_*", str(file)]}, "seed": 1}
    concealed = conceal_paths(values, run)
    assert root.name not in str(concealed)
    assert reveal_paths(concealed, run) == values
    assert without_folders(f"See {file}, or ('{file}').") == "See table.csv, or ('table.csv')."


SEGMENTER = '''
from pathlib import Path
import fusion

class Cut(fusion.Segmenter):
    level: Path
    start: Path
    """A folder that only training needs."""
    def fit(self, lesson): return []
    def predict(self, image, folder): return (image > float(self.level.read_text())).astype("f4")
'''


def test_a_trained_segmenter_keeps_the_files_that_it_needs_and_no_path(home, tmp_path):
    write(home / "cutting.py", SEGMENTER)
    fusion.add_registry(
        registry := write(home / "own.toml", '[segmenter.cut]\nobject = "cutting:Cut"')
    )
    manifest = image_cohort(home, 8, ct=noise, mask=lambda row: (noise(row) > 99).astype("u1"))
    level = write(home / "level.txt", "99")
    use = {"use": "cut", "level": str(level), "start": str(home)}
    try:
        fusion.train_segmenter(manifest, tmp_path / "model", segmenter=use, jobs=1)
        level.unlink()
        model = (tmp_path / "model").rename(tmp_path / "moved")
        scores = fusion.evaluate_segmenter(model, manifest, tmp_path / "scores")
        fusion.segment(model, manifest, tmp_path / "masks")
    finally:
        remove_registry(registry)
    assert set(scores.samples["dice"]) == {1}
    assert not any(leaks(tmp_path / name, OWNER) for name in ("moved", "scores", "masks"))
