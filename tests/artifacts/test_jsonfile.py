import pytest

from tritonlint.artifacts.jsonfile import BadJson, JsonFile
from tritonlint.errors import OverLimit
from tritonlint.storage.disk import on_disk


@pytest.fixture
def read(tmp_path):
    def run(data):
        (tmp_path / "a.json").write_bytes(data)
        return JsonFile(on_disk(tmp_path / "a.json"))

    return run


def text_at(place):
    return place.source.text[place.start : place.end]


def test_places_follow_the_route_and_not_the_first_mention(read):
    file = read(b'{"note": "\\"size\\": 1",\r\n "inner": {"list": [{"size": 2}], "size": 3},\r\n "size" : 4}')
    assert text_at(file.entry("inner", "size")) == '"size": 3'
    assert text_at(file.value("size")) == "4"
    assert file.source.position(file.key("size").start) == (3, 2)
    assert file.key("note", "size").source is None


def test_the_last_of_a_repeated_key_counts(read):
    file = read(b'{"a": 1, "a": 2}')
    assert (file.get("a"), text_at(file.value("a"))) == (2, "2")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'\xef\xbb\xbf{"a": 1}', "byte order mark"),
        ('{"a": 1}'.encode("utf-16"), "not UTF-8"),
        ('{"a": 1}'.encode("utf-16-le"), "UTF-16"),
        (b'{"a": 1,\n}', "comma"),
        (b'{"a": 1 // why\n}', "comments"),
        (b"{'a': 1}", "double quotes"),
        (b'{"a": True}', "Python's spelling"),
        (b'{"a": 1', "ends early"),
        (b"[1]", "holds a list"),
    ],
)
def test_what_python_refuses_is_named(read, data, cause):
    with pytest.raises(BadJson, match=cause):
        read(data)


def test_deep_nesting_is_over_the_limit(read):
    with pytest.raises(OverLimit):
        read(b'{"a":' * 200_000)
