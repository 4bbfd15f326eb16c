import pytest

import fusion
from fusion.testing import check


class Plates(fusion.TableFormat):
    example_headers = ("Well", "Field", "Area")
    fault: str = ""

    def recognises(self, headers):
        return self.fault == "greedy" or "Well" in headers

    def measurements(self, headers):
        return [name for name in headers if name == "Area" or self.fault == "identifier"]

    def sample_column(self, headers):
        return "Field" if "Field" in headers or self.fault == "absent" else None


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("greedy", "leaves ordinary manifests and tables alone"),
        ("identifier", "counts no identifier among the measurements: Field"),
        ("absent", "names only columns that the table has: Field"),
    ],
)
def test_a_faulty_format_is_told_the_rule(fault, rule):
    with pytest.raises(AssertionError, match=rule):
        check(Plates(fault=fault))
