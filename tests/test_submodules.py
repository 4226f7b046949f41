import sys
from importlib import import_module

import pytest

from tritonlint.submodules import postponed


@pytest.fixture
def modules(tmp_path, monkeypatch):
    (tmp_path / "seldom.py").write_text("VALUE = object()")
    (tmp_path / "holder.py").write_text("import seldom")
    (tmp_path / "taker.py").write_text("from seldom import VALUE")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("seldom", "holder", "taker"):
        sys.modules.pop(name, None)


def test_a_postponed_module_is_imported_on_first_use(modules):
    with postponed("seldom"):
        holder = import_module("holder")
    assert "seldom" not in sys.modules
    assert holder.seldom.VALUE is sys.modules["seldom"].VALUE


def test_a_module_that_is_used_meanwhile_stays(modules):
    with postponed("seldom"):
        taker = import_module("taker")
    assert taker.VALUE is vars(sys.modules["seldom"])["VALUE"]


def test_a_module_that_is_there_already_is_left_alone(modules):
    seldom = import_module("seldom")
    with postponed("seldom"):
        assert import_module("holder").seldom is seldom
    assert sys.modules["seldom"] is seldom
