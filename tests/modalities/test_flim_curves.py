"""A text file of an IRF gives its counts as people save it, or is refused with the cause."""

import pytest

import fusion
from fusion_plugins.modalities.flim.references import read_curves

COUNTS = [3, 3, 18, 236, 1493, 4900, 2100, 300, 20, 3]
ROWS = [f"{0.25 * at},{count}" for at, count in enumerate(COUNTS)]


def read(tmp_path, lines):
    (file := tmp_path / "irf.csv").write_text("\n".join(["time,counts", *lines]))
    return read_curves(file)


@pytest.mark.parametrize(
    "lines",
    [
        ROWS,
        ["ns,-", "-,-", *ROWS, "", "End"],
        ['"' + row.replace(",", '","') + '"' for row in ROWS],
        [",".join(row.split(",")[::-1]) for row in ROWS],
    ],
    ids=["plain", "units and a footer", "quoted", "counts first"],
)
def test_counts_and_bin_width_are_read(tmp_path, lines):
    curves = read(tmp_path, lines)
    assert (curves.counts[0].tolist(), curves.bin_width) == (COUNTS, 0.25)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([*ROWS[:3], "0.75,n/a", *ROWS[4:]], "line 5 is unlike"),
        ([row.replace("1493", '"1,493"') for row in ROWS], "line 6 is unlike"),
        ([row.split(",")[0] for row in ROWS], "times and no counts"),
        ([f"{count},{count}" for count in COUNTS], "neither of its two columns"),
        ([], "no line holds only numbers"),
    ],
)
def test_no_bin_is_silently_lost_or_misread(tmp_path, lines, cause):
    with pytest.raises(fusion.InputError, match=cause):
        read(tmp_path, lines)
