"""What holds for both texture extractors, whatever they are given."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import caching
from numpy.testing import assert_array_equal

import fusion
from fusion import Extractor, InputError, Region
from fusion_plugins.imaging.compiled import kernel
from tests.extractors.regions import regions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module", params=["base_texture", "glcm"])
def name(request):
    return request.param


@given(regions())
def test_memory_layout_does_not_matter_and_input_stays_as_it_is(name, region):
    extract = fusion.create(Extractor, name).extract
    image, mask = region.image.copy(), region.mask.copy()
    expected = extract([region])
    assert_array_equal(region.image, image)
    assert_array_equal(region.mask, mask)
    for arrange in (
        np.asfortranarray,
        lambda array: np.flip(np.flip(array).repeat(2, axis=-1))[..., ::2],
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1).reshape(
            array.shape
        ),
    ):
        assert_array_equal(extract([Region.of(arrange(image), arrange(mask))]), expected)


@given(regions(dtypes=["f4", "f8"]), st.sampled_from([np.nan, np.inf, -1e30]))
def test_pixels_outside_the_mask_do_not_matter(name, region, filler):
    extract = fusion.create(Extractor, name).extract
    image = np.pad(np.where(region.mask, region.image, filler), 2, constant_values=filler)
    assert_array_equal(extract([Region.of(image, np.pad(region.mask, 2))]), extract([region]))


@given(st.lists(regions(ndims=[2]), min_size=2, max_size=5))
def test_a_row_does_not_depend_on_its_batch(name, batch):
    extract = fusion.create(Extractor, name).extract
    assert_array_equal(extract(batch), [extract([region])[0] for region in batch])


def test_threads_give_the_same_values(name):
    images = list(np.random.default_rng(0).random((12, 300, 300)))
    assert fusion.extract(images, name, jobs=2).equals(fusion.extract(images, name, jobs=1))


def test_memory_stays_under_twice_a_float32_volume(name):
    volume = np.random.default_rng(0).integers(-1000, 1000, (40, 128, 128), np.int16)
    region, extract = Region.of(volume), fusion.create(Extractor, name).extract
    extract([region])
    tracemalloc.start()
    try:
        extract([region])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * 4 * volume.size


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("levels", 1),
        ("levels", 65536),
        ("intensity_range", [5, 5]),
        ("intensity_range", [0, np.inf]),
    ],
)
def test_bad_settings_are_refused(name, setting, value):
    with pytest.raises(InputError, match=setting):
        fusion.extract([np.eye(3)], name, **{setting: value})


def test_a_kernel_compiles_where_no_folder_is_writable(monkeypatch):
    def refuse(locator):
        raise PermissionError(locator.get_cache_path())

    def double(number):
        return 2 * number

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    compiled = kernel(double)
    assert compiled(21) == 42
    assert compiled.stats.cache_path is None


def test_stored_code_follows_a_change_to_a_kernel_in_another_file(tmp_path):
    head = "from fusion_plugins.imaging.compiled import kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{head}from inner import value\n@kernel\ndef twice(): return 2 * value()\n"
    )
    script = "from outer import twice; print(twice(), len(twice.stats.cache_hits))"
    for number, expected in [(1, "2 0"), (1, "2 1"), (40, "80 0")]:
        (tmp_path / "inner.py").write_text(f"{head}@kernel\ndef value(): return {number}\n")
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        assert printed.strip() == expected
