"""The summary against its declared types, and the migration of old ones. The data are simulated."""

import json
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np
import pytest

import fusion

TESTS = Path(__file__).parents[1]
OLD_RUNS = [TESTS / "results/format1/run", TESTS / "stored/release_0_2_0/pictures"]


@pytest.fixture(scope="module")
def summary():
    rng = np.random.default_rng(0)
    labels = np.arange(24) % 2
    views = {name: rng.normal(size=(24, 4)) + labels[:, None] for name in "abc"}
    views["c"][:3] = np.nan
    return fusion.compare(
        views,
        labels,
        range(24),
        sites=np.arange(24) // 12,
        models=["ridge"],
        selectors=["anova"],
        keep=[2],
        costs={"a": 1, "b": 2, "c": 3},
        search="forward",
        repeats=1,
        permutations=19,
        jobs=1,
    ).summary


def test_the_summary_is_a_plain_dictionary_with_its_keys_in_the_declared_order(summary):
    assert json.loads(json.dumps(summary)) == summary
    declared = list(fusion.Summary.__annotations__)
    assert [*summary, "analyses"] == declared


def has_type(value, hint):
    if hint is Any:
        return True
    origin, parts = get_origin(hint), get_args(hint)
    if is_typeddict(hint):
        hints = get_type_hints(hint)
        return value.keys() == hints.keys() and all(has_type(value[k], hints[k]) for k in hints)
    if origin in (Union, UnionType):
        return NoneType in parts if value is None else has_type(value, parts[0])
    if origin in (list, dict):
        items = value.values() if origin is dict else value
        return isinstance(value, origin) and all(has_type(each, parts[-1]) for each in items)
    return value in parts if origin is Literal else isinstance(value, hint)


def test_new_and_old_summaries_have_the_declared_types(summary):
    for each in [summary, *(fusion.load(folder).summary for folder in OLD_RUNS)]:
        for key, hint in get_type_hints(fusion.Summary).items():
            assert key == "analyses" or has_type(each[key], hint), key


@pytest.mark.parametrize("folder", OLD_RUNS)
def test_migration_keeps_every_stored_value_and_adds_the_missing_keys(folder):
    stored = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    loaded = fusion.load(folder).summary
    assert list(loaded.items())[: len(stored)] == list(stored.items())
    assert loaded.keys() >= fusion.Summary.__required_keys__
