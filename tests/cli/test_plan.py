"""The command `plan`."""

from pathlib import Path

import numpy as np
import pandas as pd

import fusion
from fusion.storage.guard import digest_files


def test_a_plan_is_printed_and_written_and_overwrites_nothing(cli):
    views = dict(zip(("ct", "pet"), np.random.default_rng(0).normal(size=(2, 24, 3)), strict=True))
    fusion.compare(views, np.arange(24) % 2, subject_per_row=True, repeats=1, jobs=1).save("run")
    before = digest_files(Path("run"))
    printed = " ".join(cli("plan run --jobs 1").split())
    assert "80% power" in printed and "upper end is unbounded" in printed
    assert "training subjects both views" in printed
    assert digest_files(Path("run")) == before

    Path("run/plan.txt").write_text("My own plan.")
    assert "holds plan.txt" in cli("plan run --out run", 2)
    cli("plan run --out run --power 0.9 --force --jobs 1")
    assert Path("run/plan.kept.txt").read_text() == "My own plan."
    assert "90% power" in Path("run/plan.txt").read_text()
    assert before.items() <= digest_files(Path("run")).items()
    pd.testing.assert_frame_equal(
        pd.read_csv("run/questions.csv"), fusion.plan("run", power=0.9, jobs=1).questions
    )
    assert "Learning curve" in Path("run/plan.svg").read_text()


def test_a_folder_that_is_no_run_is_refused(cli):
    assert "not a finished run" in cli("plan nowhere --out plan", 2)
    assert not Path("plan").exists()
