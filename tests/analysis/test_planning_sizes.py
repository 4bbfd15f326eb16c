"""The sizes of a plan, against textbook answers."""

from math import inf

import numpy as np
import pytest
from scipy.stats import ncx2, norm

from fusion.analysis.planning import questions as ask
from fusion.analysis.planning.power import PilotTest, count_directions, growth_for
from fusion.analysis.planning.sizes import interval_width, round_up, sizes_needed
from fusion.evaluation.added_value.claims import AddedValue

ONE = ask.Directions(np.ones(2), 1.0)


def growth(subject, outlook="likely", power=0.8):
    return growth_for(lambda times: subject.power(times, outlook), power)


def added(*others_add, view_adds=None):
    others_add = np.array(others_add)
    return AddedValue(others_add, np.array(view_adds or others_add[::-1]), 40, 1e-9)


@pytest.mark.parametrize("power", [0.5, 0.8, 0.95])
def test_one_direction_gives_the_size_of_a_z_test(power):
    test, needed = PilotTest(2 * norm.sf(4), 1, 0.05), norm.isf(0.025) + norm.ppf(power)
    for outlook, z in {"likely": 4, "best": 4 + 1.645, "worst": 4 - 1.645}.items():
        assert growth(test, outlook, power) == pytest.approx((needed / z) ** 2, rel=1e-3)


@pytest.mark.parametrize(("freedom", "needed"), [(1, 7.85), (4, 11.94), (10, 16.24)])
def test_the_range_covers_and_the_size_is_as_often_too_large_as_too_small(freedom, needed):
    """`needed` is the noncentrality for 80% power, from the tables of the chi-squared test."""
    seen = ncx2.ppf((np.arange(100) + 0.5) / 100, freedom, 5)
    tests = [PilotTest(p_value, freedom, 0.05) for p_value in ncx2.sf(seen, freedom, 0)]
    for outlook, share in {"best": 5, "likely": 50, "worst": 95}.items():
        assert sum(growth(test, outlook) > needed / 5 for test in tests) == share


@pytest.mark.parametrize("p_value", [0.051, 0.2, 0.49, 0.51, 0.99, 1.0])
def test_what_is_not_shown_has_no_upper_end(p_value):
    (row,) = sizes_needed([ask.better_than_chance(p_value, 0.001, ONE)], 0.8, 40, 16).itertuples()
    assert not row.settled
    assert row.high == inf
    assert row.low <= row.subjects
    assert (80 < row.subjects < inf) if p_value < 0.5 else row.subjects == inf


def test_the_smallest_p_value_sets_no_lower_end():
    (row,) = sizes_needed([ask.better_than_chance(0.001, 0.001, ONE)], 0.8, 400, 16).itertuples()
    assert (row.low, row.at_most) == (16, True)


def test_directions_are_counted_without_the_bias_of_a_small_sample():
    rng = np.random.default_rng(0)
    noise, factors = rng.normal(size=(30, 400)), rng.normal(size=(300, 3)).repeat(20, axis=1)
    assert count_directions(noise - noise.mean(axis=0), 29) > 300
    assert count_directions(factors - factors.mean(axis=0), 299) == pytest.approx(3, rel=0.05)
    assert count_directions(np.zeros((9, 4)), 8) == 1


def test_the_stronger_of_two_claims_pays_for_the_other():
    strong, weak = ask.views_add(added(0.9, 2 * norm.sf(4)), ONE, ["ct", "pet"])
    assert (strong.text, strong.settled) == ("ct adds to pet", True)
    assert (weak.text, weak.settled) == ("pet adds to ct", False)
    needed = norm.isf(0.025 / 2) + norm.ppf(0.8)
    assert growth(strong) == pytest.approx((needed / 4) ** 2, rel=1e-3)


def test_fusion_needs_every_view_to_be_improved():
    both, one, neither = (
        growth(ask.fusion_helps(added(0.1, other), ONE, False)) for other in (0.1, 1e-6, 0.6)
    )
    assert growth(PilotTest(0.1, 1, 0.05)) < one < both < neither == inf


def test_a_pilot_whose_tests_pass_without_a_gain_is_not_called_large_enough():
    assert growth(ask.fusion_helps(added(1e-9, 1e-9), ONE, False)) > 2


def test_a_gain_that_is_known_to_be_useful_cannot_be_ruled_out():
    question = ask.no_useful_gain({"value": 0.1, "low": 0.03, "high": 0.17}, 0.02, False)
    assert growth(question, "best") == inf


def test_an_interval_halves_with_four_times_the_subjects():
    figure = {"value": 0.7, "low": 0.55, "high": 0.83}
    assert interval_width(figure, (0, 1), 4) == pytest.approx(0.14)
    cut = {"value": 0.95, "low": 0.75, "high": 1}
    assert [interval_width(cut, (0, 1), n) for n in (1, 100)] == pytest.approx([0.25, 0.04])


def test_sizes_are_rounded_up():
    assert list(map(round_up, (16.1, 99.5, 120, 120.5, 3456))) == [17, 100, 120, 130, 3500]
