import pytest
from google.protobuf import json_format, text_format
from hypothesis import given
from hypothesis import strategies as st

from tritonlint.pbtxt.parser import parse
from tritonlint.pbtxt.tokens import scan
from tritonlint.storage.disk import on_disk
from tritonlint.storage.places import Source
from tritonlint.triton.schema import config_schema, model_config_class

ModelConfig = model_config_class()
FRAGMENTS = [
    "input",
    "dims",
    "name",
    "parameters",
    "key",
    "value",
    "max_batch_size",
    "TYPE_FP32",
    "${x}",
    "# c\n",
    "//",
]
FRAGMENTS += [*"[]{}<>:,;-=\"'\\ \n“”\u00a0", "1", "08", "1.5", '"a"', "dynamic_batching", "ensemble_scheduling"]


def read(text, **defines):
    data = text if isinstance(text, bytes) else text.encode()
    return parse(Source(on_disk("/config.pbtxt"), data), config_schema(), defines)


def values(field):
    if field.kind == "message":
        names = st.lists(
            st.sampled_from(sorted(field.fields)), max_size=4, unique_by=lambda n: field.fields[n].oneof or n
        )
        chosen = names if field.fields else st.just([])
        return chosen.flatmap(lambda names: st.fixed_dictionaries({n: whole_field(field.fields[n]) for n in names}))
    if field.kind == "integer":
        return st.integers(field.bounds.start, field.bounds[-1])
    simple = {
        "string": st.text(st.characters(codec="utf-8", exclude_characters="{"), max_size=8),
        "bool": st.booleans(),
    }
    return (
        st.sampled_from(sorted(field.enum))
        if field.enum
        else simple.get(field.kind, st.sampled_from([0.5, -2.0, 1e10]))
    )


def whole_field(field):
    if field.is_map:
        return st.dictionaries(values(field.fields["key"]), values(field.fields["value"]), max_size=2)
    return st.lists(values(field), max_size=3) if field.repeated else values(field)


@given(
    values(config_schema()),
    st.fixed_dictionaries(
        dict.fromkeys(
            ["as_one_line", "use_short_repeated_primitives", "pointy_brackets", "force_colon", "as_utf8"], st.booleans()
        )
    ),
)
def test_agrees_with_text_format(data, layout):
    text = text_format.MessageToString(json_format.ParseDict(data, ModelConfig()), **layout)
    document = read(text)
    assert document.faults == []
    assert json_format.ParseDict(document.root.to_data(), ModelConfig()) == text_format.Parse(text, ModelConfig())


@given(
    st.binary(max_size=60)
    | st.lists(st.sampled_from(FRAGMENTS), max_size=40).map(lambda parts: "".join(parts).encode())
)
def test_keeps_every_byte_and_points_inside_the_text(data):
    document = read(data)
    text = document.source.text
    assert b"".join("".join(token.text for token in scan(text)).encode("utf-8", "surrogateescape").split()) == b"".join(
        data.split()
    )
    assert all(text[token.start : token.end] == token.text for token in scan(text))
    assert all(0 <= fault.span.start <= fault.span.end <= len(text) for fault in document.faults)


@pytest.mark.parametrize(
    ("text", "message", "help"),
    [
        ("max_batchsize: 8", 'no field "max_batchsize"', "write max_batch_size"),
        ("preferred_batch_size: [ 4 ]", "no field", "move it into dynamic_batching"),
        ("input { data_type: TYPE_FLOAT }", "not a value of data_type", "write TYPE_FP32"),
        ('{"name": "x"}', "is JSON", "without outer braces"),
        ("\ufeffmax_batch_size: 8", "byte order mark", "save it as UTF-8"),
        ('input [ { name: "x" dims: [ 1 ] ]\nmax_batch_size: 8', "{ of input is never closed", "add } before"),
        ('input [ { name: "x" }\noutput [ { name: "y" } ]', "[ of input is never closed", 'before "output" on line 2'),
        ('input [ name: "x" ]', "needs braces", "write input [ {"),
        ("input { dims: [ None, 3 ] }", "not None", "-1 is any size"),
        ("<<<<<<< HEAD\nmax_batch_size: 8", "merge conflict", "keep one side"),
        ("dynamic_batching { preferred_batch_size: 4, 8 }", "need brackets", "[ …, … ]"),
        ("dynamic_batching { max_queue_delay_microseconds: 100ms }", "no suffix", "unit"),
        ("version_policy { all }", "has no value", "write all { }"),
        ("input [ { dims: [ 4 ]] } ]", "this ] closes nothing", "delete it"),
        ("default_model_filename: s3://bucket/model", "needs quotes", '"s3://bucket/model"'),
        ("max_batch_size: 8 }", "closes nothing", "delete it"),
        ("this is a comment\nmax_batch_size: 8", 'no field "this"', "remove it"),
    ],
)
def test_one_slip_gives_one_fault_that_names_its_cause(text, message, help):
    [fault] = read(text).faults
    assert message in fault.message
    assert help in fault.help


def test_reads_on_after_a_slip():
    document = read('max_batchsize: 8\ninput { name: "x" data_type: FP32 dims: [ 1 2 ] }')
    assert len(document.faults) == 3
    assert document.root.to_data() == {
        "max_batch_size": 8,
        "input": [{"name": "x", "data_type": "TYPE_FP32", "dims": [1, 2]}],
    }


def test_defines_fill_values_parts_of_words_lists_and_strings():
    text = 'name: "m_${n}" instance_group { kind: KIND_{{ kind }} gpus: [ ${gpus} ] }'
    document = read(text, n="1", kind="GPU", gpus="0, 1")
    assert document.root.to_data() == {"name": "m_1", "instance_group": [{"kind": "KIND_GPU", "gpus": [0, 1]}]}
    assert len(read(text).placeholders) == 3


@given(st.lists(st.sampled_from([*FRAGMENTS, *"$%|{}", "{{", "}}", "{%", "%}", " if ", "default"]), max_size=20))
def test_a_placeholder_in_a_comment_changes_no_other_token(parts):
    """Only a text with an opener is scanned for placeholders, so this holds the two patterns to each other."""
    text = "".join(parts)
    assert [token[:2] for token in scan(text)] == [token[:2] for token in scan(f"# ${{x}}\n{text}")][1:]
