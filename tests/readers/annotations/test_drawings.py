import json
import zipfile

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiread, roiwrite
from scipy.ndimage import binary_erosion, binary_fill_holes
from skimage.measure import points_in_poly

import fusion
from fusion import InputError, as_image
from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.masks.regions import place_mask
from fusion.testing import check
from fusion_plugins.readers.annotations.geojson import GeoJson
from tests.features.cohorts import feature as column
from tests.features.cohorts import table_of, write
from tests.readers.drawings import feature, polygon_roi, write_drawing

THIN = {"freeline", "line1", "line2", "multipoint", "point", "polyline"}


def region(path, shape=(60, 80), label=None):
    image = as_image(np.zeros(shape, np.uint8), ("z", "y", "x")[-len(shape) :])
    mask = Readers.installed().read_mask(Address(path), ReadOptions(mask_label=label), image)
    return place_mask(mask, image, label)


def box(left, top, right, bottom, kind=ROI_TYPE.RECT, **fields):
    return ImagejRoi(roitype=kind, left=left, top=top, right=right, bottom=bottom, **fields)


def square(low, high):
    return [[low, low], [high, low], [high, high], [low, high]]


def block(left, top, right, bottom):
    inside = np.zeros((60, 80), bool)
    inside[top:bottom, left:right] = True
    return inside


def inside_rings(rings, shape):
    centres = np.argwhere(np.ones(shape))[:, ::-1] + np.array([0.5 - 1e-6, 0.5 + 1e-9])
    return np.logical_xor.reduce([points_in_poly(centres, r) for r in rings]).reshape(shape)


@pytest.fixture
def saved(tmp_path):
    def save(*rois):
        roiwrite(tmp_path / "RoiSet.zip", rois, name=map(str, range(len(rois))), mode="w")
        with zipfile.ZipFile(tmp_path / "RoiSet.zip", "a") as archive:
            archive.writestr("__MACOSX/._0.roi", "not a ROI")
        return tmp_path / "RoiSet.zip"

    return save


@pytest.mark.parametrize("suffix", [".roi", ".json", ".geojson"])
def test_whole_numbers_are_pixel_corners(tmp_path, suffix):
    path = write_drawing(tmp_path / f"a{suffix}", [[3, 5], [13, 5], [13, 9], [3, 9]])
    assert_array_equal(region(path), block(3, 5, 13, 9))
    assert_array_equal(region(path, (2, 60, 80)), [block(3, 5, 13, 9)] * 2)
    with pytest.raises(InputError, match="drawing, not an image"):
        fusion.read_image(path)
    with pytest.raises(InputError, match=r"lies off its image.*80 wide and 4 high"):
        region(path, (4, 80))
    path.write_bytes(path.read_bytes()[:66])
    with pytest.raises(InputError, match="truncated"):
        region(path)


def test_each_real_roi_matches_another_librarys_parse(data):
    shape = (160, 200)
    y, x = np.indices(shape) + 0.5
    files = sorted((data / "formats/roi/read-roi").glob("*.roi"))
    assert len(files) == 23
    for path in files:
        if path.stem in THIN:
            with pytest.raises(InputError, match=r"enclose no region: \w*(line|point) '"):
                region(path, shape)
            continue
        found = region(path, shape).values
        (known,) = json.loads(path.with_suffix(".json").read_text()).values()
        if "ex1" in known:
            major = complex(known["ex2"] - known["ex1"], known["ey2"] - known["ey1"]) / 2
            turned = (x - known["ex1"] + 1j * (y - known["ey1"]) - major) / major
            expected = np.hypot(turned.real, turned.imag / known["aspect_ratio"]) < 1
        elif "x" in known:
            expected = inside_rings([np.column_stack([known["x"], known["y"]])], shape)
        elif "paths" in known:
            # The parse lists a curve's control points, and then its end.
            rings = [np.concatenate([np.reshape(s, (-1, 2)) for s in p]) for p in known["paths"]]
            expected = inside_rings(rings, shape)
        else:
            across = 2 * (x - known["left"]) / known["width"] - 1
            down = 2 * (y - known["top"]) / known["height"] - 1
            distance = np.hypot if known["type"] == "oval" else np.maximum
            expected = distance(abs(across), abs(down)) < 1
        curved = any(len(step) > 2 for ring in known.get("paths", ()) for step in ring)
        assert found.any()
        assert (found != expected).sum() <= curved * 0.06 * expected.sum(), path.name


def test_real_roi_sets(data):
    path = data / "formats/roi/EduROIs.zip"
    found = region(path, (707, 707))
    for number, roi in enumerate(roiread(path), start=1):
        x, y = roi.coordinates().T  # Traced along pixel edges, so the shoelace area is exact.
        assert (found["object"] == number).sum() == abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    mixed = data / "formats/roi/ijzip.zip"
    with pytest.raises(InputError, match=r"point 'multi_points', line 'line'.*angle 'angle'"):
        region(mixed, (600, 800))
    assert region(mixed, (600, 800), "rect").sum() == 55 * 61


def test_a_roi_inside_another_is_a_hole_and_others_unite(saved):
    outer, inner, island = (2, 2, 40, 40), (10, 10, 30, 30), (15, 15, 20, 20)
    crossing, apart = (25, 18, 50, 22), (60, 5, 70, 9)
    found = region(saved(*(box(*each) for each in (inner, apart, island, outer, crossing, apart))))
    ring = block(*outer) & ~block(*inner)
    assert_array_equal(found, ring | block(*island) | block(*crossing) | block(*apart))
    assert set(np.unique(found["object"])) == {0, 3, 4, 5, 6}


def test_curves_have_their_analytic_areas(saved):
    def area(roi):
        return region(saved(roi), (420, 420)).sum()

    rounded = box(5, 5, 405, 205, rounded_rect_arc_size=120)
    assert area(rounded) == pytest.approx(400 * 200 - (4 - np.pi) * 60**2, rel=1e-3)
    # The parabola cuts off two thirds of its triangle, and the cubic three fifths of its box.
    for path, expected in (
        ([0, 0, 0, 2, 200, 400, 400, 0, 4], 400 * 400 / 3),
        ([0, 0, 0, 3, 0, 400, 400, 400, 400, 0, 4], 0.6 * 400 * 400),
    ):
        steps = np.array(path, np.float32)
        composite = box(0, 0, 400, 400, multi_coordinates=steps, shape_roi_size=len(path))
        assert area(composite) == pytest.approx(expected, rel=2e-3)
    angles = np.arange(8) * np.pi / 4
    spline = polygon_roi(210 + 200 * np.column_stack([np.cos(angles), np.sin(angles)]))
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    assert area(spline) == pytest.approx(np.pi * 200**2, rel=5e-3)


def test_slice_positions(saved):
    named = box(20, 20, 22, 22, name="0004-0021-0021")
    path = saved(box(0, 0, 9, 9, position=1), box(2, 2, 5, 5, z_position=3), named)
    assert region(path, (4, 60, 80)).sum(("y", "x")).values.tolist() == [81, 0, 9, 4]
    with pytest.raises(InputError, match="on slice 3, and its image has 2"):
        region(path, (2, 60, 80))
    with pytest.raises(InputError, match="several time points"):
        region(saved(box(0, 0, 9, 9, t_position=1), box(1, 1, 9, 9, t_position=2)))


def test_real_labelme_files(data):
    path, shape = data / "formats/labelme/primitives.json", (450, 560)
    with pytest.raises(InputError, match=r"circle.*rectangle \(2 drawn\).*`mask_label`"):
        region(path, shape)
    with pytest.raises(InputError, match=r"560 wide and 450 high.*450 wide and 560 high"):
        region(path, shape[::-1], "circle")
    for label in ("line", "line_strip", "point", "all"):
        with pytest.raises(InputError, match="enclose no region"):
            region(path, shape, label)
    assert region(path, shape, "rectangle").sum() == 100 * 100 + 151 * 102
    assert region(path, shape, "circle").sum() == pytest.approx(np.pi * (30**2 + 41**2), rel=5e-3)
    octagon = region(path, shape, "octagon").values
    assert 0.6 * 100**2 < octagon[305:405, 417:517].sum() == octagon.sum() < 0.9 * 100**2

    path = data / "formats/labelme/apc2016_obj3.json"
    for drawn in json.loads(path.read_text())["shapes"]:
        # LabelMe's own export draws with Pillow, and includes the outline.
        picture = Image.new("1", (1210, 907))
        ImageDraw.Draw(picture).polygon(list(map(tuple, drawn["points"])), fill=1, outline=1)
        found, theirs = region(path, (907, 1210), drawn["label"]).values, np.array(picture)
        assert found[binary_erosion(theirs, iterations=2)].all()
        assert (found != theirs).sum() < 0.02 * theirs.sum()


def test_real_qupath_files(data):
    path, shape = data / "formats/qupath/Single_cells.geojson", (1000, 1000)
    with pytest.raises(InputError, match=r"single_cells_demo \(121 drawn\)"):
        region(path, shape)
    assert region(path, shape, "class_1").sum() == 686 * 416
    numbers = region(path, shape, "single_cells_demo")["object"].values
    stated = {
        number: cell["properties"]["measurements"]["Cell: Area"]
        for number, cell in enumerate(json.loads(path.read_text())["features"], start=1)
        if cell["properties"]["objectType"] == "cell"
    }
    areas = np.bincount(numbers.ravel())[list(stated)]
    assert np.corrcoef(areas, list(stated.values()))[0, 1] > 0.99

    path = data / "formats/qupath/TD_01_verysmall_mIF.geojson"
    rings = [f["geometry"]["coordinates"][0] for f in json.loads(path.read_text())["features"][:6]]
    expected = inside_rings([rings[n] for n in (0, 3, 5)], (400, 400))
    assert (region(path, shape, "class_1").values[:400, :400] != expected).sum() < 5
    with pytest.raises(InputError, match="point 'calib1'"):
        region(path, shape, "calib1")


def test_geojson_holes_parts_classes_and_planes(tmp_path):
    path = tmp_path / "a.geojson"
    parts = [[square(0, 20), square(5, 10)], [square(30, 40)]]
    tumour = feature("MultiPolygon", parts, "Tumor")
    path.write_text(json.dumps([tumour]))
    expected = block(0, 0, 20, 20) & ~block(5, 5, 10, 10) | block(30, 30, 40, 40)
    assert_array_equal(region(path), expected)
    assert binary_fill_holes(expected).sum() == expected.sum() + 25
    with pytest.raises(InputError, match=r"no part 'Stroma' among: 1: Tumor"):
        region(path, label="Stroma")
    numbered = tmp_path / "numbered.geojson"
    numbered.write_text(json.dumps([feature("Polygon", [square(0, 9)], name) for name in "13"]))
    with pytest.raises(InputError, match=r"no label 2.*1, 3"):
        region(numbered, label=2)
    stroma = feature("Polygon", [square(1, 3)], "Stroma", plane={"c": -1, "z": 2, "t": 0})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [tumour, stroma]}))
    assert region(path, (3, 60, 80), "all").sum(("y", "x")).values.tolist() == [475, 0, 4]


def test_a_cohort_chooses_by_setting_or_by_cell(tmp_path):
    for seed in (1, 2):
        pixels = np.ones((5, 60, 80), np.uint8)  # So that a region's energy is its size.
        pixels[-1] = seed + 1
        tifffile.imwrite(tmp_path / f"{seed}.tif", pixels, photometric="minisblack")
    shapes = [
        feature("Polygon", [square(0, 10)], "Tumor", plane={"z": 1}),
        feature("Polygon", [square(20, 30)], "Tumor"),
        feature("Polygon", [square(40, 43)], "Stroma"),
    ]
    (tmp_path / "a.geojson").write_text(json.dumps(shapes))

    def sizes(part):
        rows = ("subject,label,ct,mask", "a,x,1.tif,a.geojson", f"b,y,2.tif,a.geojson#{part}")
        cohort = {"mask_label": "tumor", "axes": "zyx"}
        sections = {"features": {"f": ["radiomics"]}, "steps": ["objects"]}
        table = table_of(write(tmp_path / "m.csv", *rows), cohort, **sections)
        return column(table, "ct_firstorder_Energy").tolist()

    assert sizes("Stroma") == [100, 100, 9]
    assert sizes("all") == [100, 100, 100, 100, 9]
    with pytest.raises(InputError, match="no part 'Necrosis'"):
        sizes("Necrosis")


class Cropping(GeoJson):
    def read_mask(self, path, choose, image):
        return super().read_mask(path, choose, image)[1:]


def test_the_contract_covers_masks(tmp_path):
    path = write_drawing(tmp_path / "a.geojson", square(2, 8))
    with pytest.raises(AssertionError, match="draws a region on its image's grid"):
        check(Cropping(), [path])
