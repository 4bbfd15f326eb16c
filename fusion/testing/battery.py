"""Picks the checks for an entry's kind."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fusion import interfaces as kinds
from fusion.registry import catalogue, check_kind, create
from fusion.testing.analyses import check_analysis
from fusion.testing.extractors import check_extractor
from fusion.testing.files import check_demo, check_reader
from fusion.testing.learners import check_model, check_strategy
from fusion.testing.metrics import check_metric
from fusion.testing.preparation import check_modality, check_step
from fusion.testing.rules import BrokenRule, rule
from fusion.testing.segmenters import check_segmenter
from fusion.testing.selectors import check_selector
from fusion.testing.table_formats import check_table_format

Examples = Sequence[str | Path | kinds.Sample]


def check(entry: kinds.Entry, examples: Examples = ()) -> None:
    """Raise an `AssertionError` that names the first rule of its interface that `entry` breaks.

    `examples` are files for a reader, which needs at least one, or samples for a step that cannot
    work on simulated ones. A step's files form one sample, each a channel named as the file.
    """
    if not isinstance(entry, tuple(kinds.INTERFACES.values())):
        raise TypeError(f"{entry!r} is not an entry. Pass an instance, or use check_named.")
    _check(entry, type(entry).__name__, examples)


def check_named(kind: str, name: str, /, *, examples: Examples = (), **settings: Any) -> None:
    """Run `check` on the registered entry `name` with these settings.

    They add to the `example_settings` in its registry, and `examples` replace those listed there.
    """
    check_kind(kind)
    listing = catalogue().find(kind, name)
    entry = create(kinds.INTERFACES[kind], name, **{**listing.example_settings, **settings})
    _check(entry, name, examples or listing.examples)


def _check(entry: kinds.Entry, name: str, examples: Examples) -> None:
    try:
        with rule("survives pickling"):
            pickle.loads(pickle.dumps(entry))
        with rule("has settings that can be written as JSON"):
            entry.model_dump_json()
        with rule("runs on valid input"):
            _check_kind(entry, examples)
    except BrokenRule as broken:
        raise AssertionError(f"The {entry.kind} '{name}' {broken}") from broken.__cause__


def _check_kind(entry: kinds.Entry, examples: Examples) -> None:
    files = [Path(each) for each in examples if isinstance(each, str | Path)]
    match entry:
        case kinds.Reader():
            check_reader(entry, files)
        case kinds.TableFormat():
            check_table_format(entry)
        case kinds.Modality():
            check_modality(entry)
        case kinds.Step():
            check_step(entry, [each for each in examples if isinstance(each, kinds.Sample)], files)
        case kinds.Segmenter():
            check_segmenter(entry)
        case kinds.Extractor():
            check_extractor(entry)
        case kinds.Strategy():
            check_strategy(entry)
        case kinds.Model():
            check_model(entry)
        case kinds.Selector():
            check_selector(entry)
        case kinds.Metric():
            check_metric(entry)
        case kinds.Analysis():
            check_analysis(entry)
        case kinds.Demo():
            check_demo(entry)
        case _:
            raise NotImplementedError(f"there are no checks for the kind '{entry.kind}'")
