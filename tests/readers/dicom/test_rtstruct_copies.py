"""A structure set marks the same voxels on a converted copy of its scan, in any voxel order."""

import numpy as np
import pytest
import SimpleITK as sitk

from fusion import read_image
from tests.readers.scans import box, mask_of, series, structures


@pytest.mark.parametrize("order", ["LPS", "RAI", "PIL", "LIP", "SRA"])
def test_contours_lie_on_a_copy_whose_slices_are_stored_along_any_axis(tmp_path, order):
    folder = series(tmp_path / "ct")
    scan = sitk.ReadImage(sorted(map(str, folder.iterdir())))
    sitk.WriteImage(sitk.DICOMOrient(scan, order), copy := tmp_path / "copy.nii")
    outlines = structures(tmp_path / "rs.dcm", a=[box(z, 2, 3, 7, 11) for z in (1, 2, 3)])
    marked = read_image(copy).values[mask_of(outlines, copy)]
    expected = sitk.GetArrayFromImage(scan)[1:4, 2:7, 3:11]
    np.testing.assert_array_equal(np.sort(marked), np.sort(expected, axis=None))
