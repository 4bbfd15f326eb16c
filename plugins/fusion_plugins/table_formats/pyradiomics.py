"""The output of PyRadiomics' batch command."""

import re
from collections.abc import Sequence

from fusion import FileColumn, TableFormat

_FEATURE = re.compile(r"_(shape|shape2D|firstorder|glcm|glrlm|glszm|gldm|ngtdm)_[A-Z1-9]")
_DIAGNOSTIC = re.compile(r"(^|_)(diagnostics|general_info)_")


class PyRadiomicsTable(TableFormat):
    """PyRadiomics' features, with one row for each image and mask.

    The diagnostics, and the columns that were copied from the batch file, are not features.
    """

    example_headers = (
        *("ID", "Image", "Mask", "diagnostics_Mask-original_VoxelNum"),
        *("original_shape_Sphericity", "wavelet-LLH_glcm_Id"),
    )

    def recognises(self, headers: Sequence[str]) -> bool:
        marked = {"Image", "Mask"} <= set(headers) or any(map(_DIAGNOSTIC.search, headers))
        return marked and any(map(_FEATURE.search, headers))

    def measurements(self, headers: Sequence[str]) -> list[str]:
        return [name for name in headers if _FEATURE.search(name) and not _DIAGNOSTIC.search(name)]

    def sample_column(self, headers: Sequence[str]) -> str | None:
        return "Image" if "Image" in headers else None

    def file_columns(self, headers: Sequence[str]) -> list[FileColumn]:
        files = [name for name in headers if name in ("Image", "Mask")]
        return [FileColumn(name, is_mask=name == "Mask") for name in files]
