"""The benchmark covers the registry and the commands."""

import pytest

from benchmarks.cases import CASES, entries
from benchmarks.measuring import Row, measure, table


def test_the_cases_are_the_entries_and_commands():
    assert set(entries()) == {(kind, name) for kind in CASES for name in CASES[kind]}


@pytest.mark.parametrize(("kind", "name"), [("model", "knn"), ("command", "cache info")])
def test_a_missing_case_is_named(monkeypatch, kind, name):
    monkeypatch.delitem(CASES[kind], name)
    with pytest.raises(LookupError, match=f"the {kind} {name}"):
        entries()


def test_a_case_is_timed_at_both_sizes(data):
    row = measure("reader", "numpy", cli=False)
    assert [set(each) for each in row.seconds] == [{"python", "peer"}] * 2


def test_the_worst_ratio_comes_first_and_a_scaled_peer_is_marked():
    def row(name, peer, scaled):
        seconds = [{"python": 0.01, "cli": 2, "peer": 0.1}, {"python": 0.2, "cli": 3, "peer": peer}]
        return Row("model", name, "A table", "Plain", seconds, scaled, 0)

    assert table([row("quick", 24, False), row("slow", 0.1, True)]).splitlines()[2:4] == [
        "| model | `slow` | A table | 0.01 / 0.2 | 20 | 2 / 3 | Plain | 10 / 0.5 † |",
        "| model | `quick` | A table | 0.01 / 0.2 | 20 | 2 / 3 | Plain | 10 / 120 |",
    ]
