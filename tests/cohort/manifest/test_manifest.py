"""Which columns are images and masks, and seeded variants of one manifest."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.rows import read_manifest
from fusion.study import Cohort
from tests.features.cohorts import write

ROWS = 5
KINDS = {
    "file": ("P{}/é 1.png", None),
    "hash": ("P{}/well#2.png", None),
    "part": ("P{}/plate.tif", "scene 1.5"),
    "stack": ("P{}/stack", None),
    "series": ("P{}/ct", "bone"),
    "suffixless": ("P{}/ct/IM1", None),
    "beside": ("scan{}", None),
    "numeric": ("10{}", None),
}
NAMES = ["patient", "sample", "code", "group"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Each subject's folder, and each group's, could itself be read as a stack."""
    root = tmp_path_factory.mktemp("cohort")
    files = ["P{}/é 1.png", "P{}/é 2.png", "P{}/well#2.png", "P{}/plate.tif", "P{}/stack/1.tif"]
    files += ["P{}/stack/2.tif", "P{}/ct/IM1", "scan{}/a.dcm", "10{}/I", "G0/{}.png", "G1/{}.png"]
    for path in (root / file.format(row) for file in files for row in range(ROWS)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(128) + b"DICM")
    return root


def parse(path, has_views=False, **settings):
    cohort, problems = Cohort(manifest=path, label="label", subject="subject", **settings), []
    return read_manifest(path, cohort, Readers.installed(), has_views, problems), problems


@given(
    kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=4, unique=True),
    names=st.lists(st.sampled_from(NAMES), unique=True),
    mask=st.sampled_from(list(KINDS)),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    random=st.randoms(use_true_random=False),
)
def test_any_layout_gives_the_same_records(root, kinds, names, mask, separator, encoding, random):
    columns = {
        "subject": [f"P{row}" for row in range(ROWS)],
        "label": list("ababa"),
        "age": ["61", "58.5", "NA", "70", "44"],
        "date": ["1/2/2020"] * ROWS,
        "note": ["see p. 3", "", "=1+1", "a; b, c", "P1"],
    }
    for name in names:
        columns[name] = [f"G{row % 2}" if name == "group" else f"P{row}" for row in range(ROWS)]
    expected = [{} for _ in range(ROWS)]
    for header, kind in [*zip(kinds, kinds, strict=True), ("mask", mask)]:
        (pattern, part), blank = KINDS[kind], random.randrange(2 * ROWS)
        columns[header] = []
        for row in range(ROWS):
            cell = pattern.format(row).replace("/", random.choice("/\\"))
            cell += f"#{part}" if part else ""
            columns[header].append(random.choice(["", "NA"]) if row == blank else f" {cell}")
            if row != blank:
                expected[row][header] = Address(root / pattern.format(row), part)
    headers = random.sample(list(columns), len(columns))
    with (root / "m.csv").open("w", encoding=encoding, newline="") as file:
        rows = zip(*(columns[header] for header in headers), strict=True)
        csv.writer(file, delimiter=separator).writerows([headers, *rows])
    manifest, problems = parse(root / "m.csv")
    assert problems == []
    assert manifest.images == [header for header in headers if header in kinds]
    assert [{**each.images, **each.masks} for each in manifest.records] == expected
    assert [each.subject for each in manifest.records] == columns["subject"]


def test_folders_named_after_subjects(root):
    path = write(root / "m.csv", "subject,label,ct", "scan0,a,scan0", "scan1,b,scan1")
    assert parse(path)[0].images == ["ct"]
    assert parse(path, has_views=True)[0].images == []
    path = write(root / "m.csv", "subject,label,sample", "P0,a,scan0", "P1,b,scan1")
    assert parse(path)[0].images == []
    assert parse(path, images=["sample"])[0].images == ["sample"]


def test_missing_and_empty_folders_are_reported(root):
    (root / "P0/empty").mkdir()
    rows = [f"P{n},a,P{n}/{name}" for n, name in enumerate(["empty", "gone", "gone", "ct"])]
    _, problems = parse(write(root / "m.csv", "subject,label,ct", *rows))
    assert "'P0/empty' holds no scan" in problems[0]
    assert ["no file" in problem for problem in problems[1:]] == [True, True]


def test_a_shared_folder_is_listed_no_more_often_for_more_rows(root, monkeypatch):
    listings, iterdir = [], Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda path: listings.append(path) or iterdir(path))
    counts = []
    for count in (160, 1600):
        rows = [f"S{row},a,P0/stack#{row}" for row in range(count)]
        listings.clear()
        assert parse(write(root / "m.csv", "subject,label,ct", *rows))[1] == []
        counts.append(len(listings))
    assert 0 < counts[1] <= counts[0] + 2


def columns(folder, has_views=False, **contents):
    """Each keyword is a suffix and a column, and gives the content of its four files, or None."""
    rows = [",".join([f"P{n}", "a", *(f"f{n}.{end}" for end in contents)]) for n in range(4)]
    for end, texts in contents.items():
        for n, text in enumerate(texts):
            if text is not None:
                write(folder / f"f{n}.{end}", text)
    path = write(folder / "m.csv", ",".join(["subject,label", *contents]), *rows)
    manifest, problems = parse(path, has_views)
    return manifest.images, problems


@pytest.mark.parametrize("has_views", [False, True])
@pytest.mark.parametrize("absent", [1, 3])
def test_missing_text_matrices_are_reported(tmp_path, has_views, absent):
    texts = [None] * absent + ["1 2\n3 4"] * (4 - absent)
    images, problems = columns(tmp_path, has_views, png="abcd", txt=texts)
    assert images == ["png", "txt"]
    assert ["no file" in problem for problem in problems] == [True] * absent


def test_notes_are_passed_over_but_not_drawings_or_unknown_images(tmp_path):
    notes = {"txt": "abcd", "pdf": "abcd", "json": ['{"EchoTime": 2}'] * 4}
    assert columns(tmp_path, png="abcd", **notes) == (["png"], [])
    assert columns(tmp_path, png="abcd", json=['{"shapes": []}'] * 4)[0] == ["png", "json"]
    assert "no reader knows" in columns(tmp_path, png="abcd", mrxs="abcd")[1][0]
    assert "no reader knows" in columns(tmp_path, txt="abcd")[1][0]


@pytest.mark.parametrize("marker", ["original_glcm_Contrast", "ImageNumber"])
def test_the_paths_in_an_exported_table_are_measured_only_if_asked(root, marker):
    path = write(root / "m.csv", f"subject,label,Image,Mask,{marker}", "P0,a,G0/0.png,G1/0.png,1")
    assert parse(path, has_views=True)[0].images == []
    asked = parse(path, has_views=True, images=["Image"])[0]
    assert (asked.images, asked.masks) == (["Image"], ["Mask"])
