"""The public classes compare, hash and print as `dataclass` would make them."""

import dataclasses

import pytest

from tritonlint import Coverage, Related, Settings, Summary


def test_only_the_compared_fields_decide_equality_and_the_hash():
    summary = Summary(1, 1, 0, 0, 0)
    assert len({summary, dataclasses.replace(summary, silenced=3)}) == 1
    assert summary != dataclasses.replace(summary, errors=1)


def test_another_type_with_the_same_values_differs():
    assert Coverage(1, 2, 3, 4) != (1, 2, 3, 4)
    assert Coverage(1, 2, 3, 4) != type("Other", (Coverage,), {})(1, 2, 3, 4)


def test_repr_leaves_out_what_serves_the_reports():
    assert repr(Related("a", 1, None, "b")) == "Related(path='a', line=1, column=None, message='b')"


def test_they_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Settings().ignore = ["name-mismatch"]
