import numpy as np
import pandas as pd
import pytest

import fusion
from fusion import InputError
from tests.features.cohorts import QUICK, arrays

VIEWS, LABELS, SUBJECTS = arrays()


def compare(**changes):
    given = {"views": VIEWS, "labels": LABELS, "subjects": SUBJECTS, **QUICK, **changes}
    return fusion.compare(**given, jobs=1)


def test_frames_are_matched_by_their_index():
    frames = {name: pd.DataFrame(values, SUBJECTS) for name, values in VIEWS.items()}
    frames["pet"] = frames["pet"][::-1]
    named = {"labels": pd.Series(LABELS, SUBJECTS), "subjects": pd.Series(SUBJECTS, SUBJECTS)}
    assert compare(views=frames, **named).summary == compare().summary
    with pytest.raises(InputError, match="different orders"):
        compare(views=frames)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"views": VIEWS["ct"]}, "dict of arrays"),
        ({"views": {"ct": VIEWS["ct"][1:]}}, "view ct 17"),
        ({"views": {"ct": [["x"]] * 18}}, "text that never varies"),
        ({"views": {"ct": np.ones((18, 4, 4))}}, "fusion.extract"),
        ({"views": {"ct": np.ones((18, 0))}}, "feature"),
        ({"subjects": None}, "subject_per_row"),
        ({"subjects": [None, *SUBJECTS[1:]]}, "no subject"),
        ({"subjects": None, "subject_per_row": True, "augmented": LABELS}, "would leak"),
        ({"labels": None}, "labels="),
        ({"labels": np.ones(18)}, "nothing to separate"),
        ({"test": ["maybe"] * 18}, "True or False"),
        ({"model": "knn"}, "Did you mean 'models'"),
        ({"models": ["kn"]}, "Did you mean 'knn'"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        compare(**changes)


def test_masked_and_infinite_values_are_missing_and_the_arrays_untouched():
    values = VIEWS["ct"].copy()
    values[0, 0], values[1, 1] = np.inf, -999
    table = compare(views={"ct": np.ma.masked_equal(values, -999)}).features
    assert np.argwhere(np.isnan(table.values)).tolist() == [[0, 0], [1, 1]]
    assert (values[0, 0], values[1, 1]) == (np.inf, -999)


def test_a_label_left_among_the_features_is_pointed_out():
    frame = pd.DataFrame(VIEWS["ct"]).assign(target=LABELS)
    assert "ct_target repeats the label" in compare(views={"ct": frame}).summary["notes"][0]


def test_two_spellings_of_a_subject_are_one():
    assert compare(subjects=["P01", "x", "p01 ", *SUBJECTS[3:]]).summary["subjects"] == 17
