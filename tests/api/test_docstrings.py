"""The public calls show their options, and the examples in their docstrings are true."""

import doctest
import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fusion
from docs import generate
from fusion.study import Cohort, Compare, Information
from tests.features.cohorts import arrays

PUBLIC = {
    name: each
    for name in fusion.__all__
    if (inspect.isfunction(each := getattr(fusion, name)) or inspect.isclass(each))
    and each.__module__.startswith("fusion.")
}
EXAMPLES = [
    test
    for name, each in PUBLIC.items()
    for test in doctest.DocTestFinder().find(each, name)
    if test.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example.globs |= {"fusion": fusion, "np": np, "pd": pd, "Path": Path}
    assert not doctest.DocTestRunner().run(example).failed


def test_compare_has_the_keys_and_defaults_of_its_section():
    parameters = inspect.signature(fusion.compare).parameters
    names = list(parameters)
    options = names[names.index("strategies") : names.index("jobs")]
    assert options == list(Compare.model_fields)
    assert Compare.checked({name: parameters[name].default for name in options}) == Compare()


@pytest.mark.parametrize(
    ("call", "section"), [(fusion.information, Information), (fusion.check, Cohort)]
)
def test_other_calls_have_the_keys_of_their_sections(call, section):
    parameters = inspect.signature(call).parameters
    assert all(
        parameters[key].default is None for key in section.model_fields.keys() - {"manifest"}
    )


def test_a_misspelt_keyword_gets_the_nearest_name():
    with pytest.raises(fusion.InputError, match="Did you mean 'repeats'"):
        fusion.compare(*arrays(), repeat=2)
    with pytest.raises(fusion.InputError, match="Did you mean 'resamples'"):
        fusion.information(arrays()[0], resample=5)


def documented_calls():
    """Yield the public functions, and the methods that a plugin must implement."""
    for name, each in PUBLIC.items():
        if inspect.isfunction(each):
            yield pytest.param(each, id=name)
        for method in sorted(getattr(each, "__abstractmethods__", ())):
            if inspect.isfunction(vars(each).get(method)):
                yield pytest.param(vars(each)[method], id=f"{name}.{method}")


@pytest.mark.parametrize("call", list(documented_calls()))
def test_a_call_documents_its_parameters_and_what_it_returns(call):
    sections, signature = generate.sections(call.__doc__), inspect.signature(call)
    items = generate.items(sections.get("Parameters", ""))
    documented = {name.lstrip("*") for names, _, _ in items for name in names.split(", ")}
    assert sections[""].strip()
    assert documented == signature.parameters.keys() - {"self"}
    assert "Returns" in sections or signature.return_annotation in (None, "None")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_of_its_own(name):
    text = PUBLIC[name].__doc__
    assert text and not text.startswith(f"{name}(")  # A dataclass falls back on its signature.


def test_the_main_calls_and_interfaces_have_examples():
    main = {"compare", "run", "predict", "information", "extract", "read_image", "segment", "Study"}
    main |= {"Reader", "Modality", "Step", "Extractor", "Segmenter"}
    assert main <= {example.name for example in EXAMPLES}
