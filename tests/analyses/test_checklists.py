"""The checklists as an entry. tests/report/test_methods.py checks the status of their items."""

import numpy as np

import fusion

QUICK = {"models": "ridge", "repeats": 1, "permutations": 0, "jobs": 1, "subject_per_row": True}


def simulate(**options):
    rng = np.random.default_rng(0)
    views, age = {"a": rng.normal(size=(24, 3))}, rng.normal(size=24)
    return fusion.compare(views, np.arange(24) % 2, covariates={"age": age}, **QUICK, **options)


def test_every_item_of_both_guidelines_is_listed_once():
    items = simulate().methods.checklist.groupby("guideline")["item"].agg(list)
    assert items["CLEAR"] == [str(n) for n in range(1, 59)]
    assert items["METRICS"] == [*(f"Condition {n}" for n in range(1, 6)), *map(str, range(1, 31))]


def test_skipped_analyses_leave_no_trace_in_the_saved_run(tmp_path):
    simulate(skipped_analyses=["checklists", "covariates"]).save(tmp_path)
    result = fusion.load(tmp_path)
    assert result.methods.checklist.empty
    assert result.summary["covariates"] is None
    for name in ("report.html", "methods.md"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert "Reporting checklists" not in text
        assert "Likelihood-ratio" not in text
