"""The methods, their record in the run folder, and the checklists. The data are simulated."""

import hashlib
import platform
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression

import fusion
from fusion.features.extraction import sample_job

RELEASED = Path(__file__).parents[1] / "results" / "format1" / "run"
QUICK = {"repeats": 1, "folds": 3, "jobs": 1}
IDS = np.arange(24)


def arrays(**more):
    rng = np.random.default_rng(0)
    views = {name: rng.normal(size=(24, 4)) + IDS[:, None] % 2 for name in ("ct", "<b>|*pet*")}
    given = {"labels": IDS % 2, "subjects": IDS, "models": "ridge", "permutations": 0}
    return views, fusion.compare(views, **{**given, **QUICK, **more})


def statuses(result, guideline):
    table = result.methods.checklist
    return table[table["guideline"] == guideline].set_index("item")["status"]


def sha(content):
    return hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("cache", [True, False])
def test_an_image_run_tells_what_it_used_even_later(cache, tmp_path, monkeypatch):
    cohort = shutil.copytree(RELEASED / "cohort", tmp_path / "cohort")
    study = fusion.load(RELEASED).study
    study = fusion.Study.checked(
        {
            "cohort": {**dict(study.cohort), "manifest": cohort / "manifest.csv"},
            "steps": [{"use": "gaussian", "sigma": 1.5}],
            "features": {"texture": [{"use": "glcm", "levels": 8}]},
            "compare": {"models": "knn", "repeats": 1, "permutations": 19, "seed": 7},
        }
    )
    hashed, digest = [], sample_job.content_digest
    monkeypatch.setattr(sample_job, "content_digest", lambda p: hashed.append(p) or digest(p))
    result = fusion.run(study, tmp_path / "run", cache=cache, jobs=1)
    assert sorted(hashed) == sorted(cohort.glob("*.tif"))

    expected = {file.name: sha(file.read_bytes()) for file in cohort.iterdir()}
    stored = pd.read_csv(tmp_path / "run" / "input_hashes.csv")
    assert dict(zip(stored["name"], stored["sha256"], strict=True)) == expected
    text = result.methods.text
    assert sha("".join(f"{each}\n" for each in sorted(expected.values())).encode()) in text
    for words in ("10 subjects", "sigma = 1.5", "levels = 8", "seed 7", "20 labellings"):
        assert words in text
    assert f"scikit-learn {sklearn.__version__}" in text
    assert f"Python {platform.python_version()}" in text
    assert statuses(result, "METRICS")[["13", "18"]].tolist() == ["supported", "supported"]

    shutil.rmtree(cohort)
    monkeypatch.setattr(fusion, "__version__", "99")
    monkeypatch.setattr(platform, "python_version", lambda: "99")
    later = fusion.load(tmp_path / "run").methods
    assert later.text == text
    assert later.markdown() == (tmp_path / "run" / "methods.md").read_text(encoding="utf-8")
    assert "sigma = 1.5" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


class Weighted(fusion.Extractor):
    needs_range = True
    revision: str | None = None

    def pinned(self):
        return {} if self.revision else {"revision": "abc123"}

    def features(self, ndim):
        return ["mean"]

    def extract(self, regions):
        return [[region.values.mean()] for region in regions]


def test_revisions_and_ranges_are_stated():
    cohort = fusion.load(RELEASED).study.cohort
    compare = {"models": "knn", "repeats": 1, "permutations": 0}
    study = {"cohort": cohort, "features": {"own": [Weighted()]}, "compare": compare}
    result = fusion.run(fusion.Study.checked(study), jobs=1)
    for words in ("revision = abc123", "intensity range", "Weighted (passed from Python)"):
        assert words in result.methods.text
    assert statuses(result, "METRICS")["18"] == "partly supported"


def test_a_released_run_says_what_it_did_not_record(tmp_path):
    fusion.load(RELEASED).save(tmp_path)
    result = fusion.load(tmp_path)
    assert "Not recorded by this run" in result.methods.text
    assert result.methods.versions == {"fusion": "0.1.0"}
    assert not (tmp_path / "input_hashes.csv").exists()
    assert statuses(result, "METRICS")["13"] == "left to the author"
    assert statuses(result, "CLEAR")["34"] == "partly supported"


def test_arrays_are_hashed_and_names_stay_text():
    views, result = arrays(models=LogisticRegression(C=3))
    hashes = result.methods.inputs.set_index("name")["sha256"]
    assert hashes["ct"] == sha(views["ct"].tobytes())
    assert "LogisticRegression(C=3)" in result.methods.text
    assert r"\<b\>\|\*pet\*" in result.methods.markdown()
    other = arrays(labels=IDS // 12)[1].methods.inputs.set_index("name")["sha256"]
    assert (other != hashes)[lambda changed: changed].index.tolist() == ["label"]


def test_a_bare_run_claims_little():
    result = arrays(nested=False)[1]
    metrics, clear = statuses(result, "METRICS"), statuses(result, "CLEAR")
    assert metrics.index.tolist()[5:] == [str(number) for number in range(1, 31)]
    assert clear.index.tolist() == [str(number) for number in range(1, 59)]
    assert "supported" not in metrics.tolist()
    assert set(metrics[["4", "19", "21", "22", "23", "26", "27"]]) == {"left to the author"}
    for words in ("not nested", "No permutation test", "supplied as numbers"):
        assert words in result.methods.text
    assert "ComBat" not in result.methods.text


def test_options_reach_the_text_and_the_checklist():
    result = arrays(
        labels=["", *IDS[1:] % 2],
        sites=IDS // 2 % 2,
        covariates={"age": 40 + IDS % 7},
        test=IDS >= 16,
        selectors="anova",
        keep=[1, 2],
        models="knn",
        **dict.fromkeys(("harmonise", "cleanse", "tune", "balance"), True),
    )[1]
    for words in (
        "23 subjects from 2 sites",
        "8 formed a separate test set",
        "1 because it has no label",
        "ComBat",
        "anova, and the top 1 or 2",
        "bootstrap draws",
        "No such test was possible for the covariates age",  # Eight subjects are too few.
    ):
        assert words in result.methods.text
    metrics = statuses(result, "METRICS")
    assert set(metrics[["4", "19", "27"]]) == {"partly supported"}
    assert set(metrics[["15", "21"]]) == {"supported"}


def test_an_information_run_has_methods_that_follow_its_settings(tmp_path):
    views = {name: np.random.default_rng(0).normal(size=(24, 4)) for name in ("ct", "<b>")}
    settings = {"standardise": False, "controls": False, "resamples": 7, "seed": 3}
    fusion.information(views, subjects=IDS // 2, out=tmp_path, metrics="pc95", jobs=1, **settings)
    text = (tmp_path / "methods.md").read_text(encoding="utf-8")
    for words in ("24 rows", "12 subjects", "centred", "measure pc95", "7 random", "seed 3"):
        assert words in text
    assert "noise" not in text
    assert "<b>" not in text
    assert "2 views: ct, &lt;b&gt;" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_methods_and_hashes_name_no_folder_of_this_machine(tmp_path):
    home = tmp_path / "someone"
    images = shutil.copytree(RELEASED / "cohort", home / "images")
    manifest = pd.read_csv(images / "manifest.csv", dtype=str)
    (home / "study").mkdir()
    manifest.map(lambda x: str(images / x) if x.endswith(".tif") else x).to_csv(
        home / "study/manifest.csv", index=False
    )
    cohort = {**dict(fusion.load(RELEASED).study.cohort), "manifest": home / "study/manifest.csv"}
    compare = {"models": "ridge", "repeats": 1, "permutations": 0, "explain": False}
    study = {"title": "Simulated *cells*", "cohort": cohort, "features": {"texture": "glcm"}}
    fusion.run(fusion.Study.checked({**study, "compare": compare}), home / "run", jobs=1)
    for name in ("report.html", "methods.md", "input_hashes.csv", "summary.json"):
        assert b"someone" not in (home / "run" / name).read_bytes()
    assert ".../images/ct0.tif" in pd.read_csv(home / "run/input_hashes.csv")["name"].tolist()
    assert r"Simulated \*cells\*" in (home / "run/methods.md").read_text(encoding="utf-8")


def test_a_test_set_and_a_lone_candidate_are_told_as_they_were():
    views, result = arrays(labels=IDS / 2, test=IDS % 3 == 0, permutations=19)
    assert "on the same test subjects" in result.methods.text
    assert "permuted by subject without the test set" in result.methods.text
    assert not fusion.plot_honest(result).axes[0].lines, "Guessing was not scored on the test set."
    lone = fusion.compare({"ct": views["ct"]}, IDS % 2, IDS, models="ridge", **QUICK).methods.text
    assert "no choice was made" in lone
    assert "concatenation" not in lone
