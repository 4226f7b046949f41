import pytest

from tritonlint.triton.versions import is_version_name


@pytest.mark.parametrize("name", ["0", "1", "20261229", str(2**63 - 1)])
def test_a_plain_number_names_a_version(name):
    assert is_version_name(name)


@pytest.mark.parametrize("name", ["", "01", "-1", "+1", " 1", "1a", "1_0", "1.0", "٣", "²", str(2**63), "9" * 5000])
def test_nothing_else_does(name):
    assert not is_version_name(name)
