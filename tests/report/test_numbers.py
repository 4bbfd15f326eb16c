import pytest

from fusion.report import wording
from fusion.report.sections.bar_axis import Scale


def test_a_scale_ends_on_round_numbers():
    scale = Scale.over([0.43, None, 0.97])
    assert scale.ticks == (0.4, 0.6, 0.8, 1.0)
    assert [scale.at(value) for value in (0.4, 0.7, 1.0, 2.0)] == [0, 50, 100, 100]


@pytest.mark.parametrize("values", [[], [None], [0.0], [1.0, 1.0], [-3e9]])
def test_a_scale_always_has_a_length(values):
    scale = Scale.over(values)
    assert (scale.at(scale.ticks[0]), scale.at(scale.ticks[-1])) == (0, 100)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.021, -0.08, 0.12), "+0.02 (-0.08 to +0.12)"),
        ((0.0003, 0.0001, 0.0005), "+0.0003 (+0.0001 to +0.0005)"),
        ((1e-17, -1e-17, None), "+0.00 (+0.00 to n/a)"),
    ],
)
def test_a_small_gain_keeps_a_digit(numbers, text):
    figure = dict(zip(("value", "low", "high"), numbers, strict=True))
    assert wording.interval(figure, signed=True) == text
