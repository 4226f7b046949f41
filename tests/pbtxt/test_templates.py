"""Configs that a build renders. Only what a template leaves open is unknown."""

from pathlib import Path

import pytest
from support import GRAPH, SOUND, TENSORS, rules_of

import tritonlint
from tritonlint import Settings

CHECKOUT = Settings(artifacts="optional")
MISTYPED = TENSORS.replace("FP32", "FP16", 1)


@pytest.fixture
def template(model):
    def lint(text, name="config.pbtxt.j2", settings=CHECKOUT, path="models"):
        (model(GRAPH) / name).write_text(f'backend: "onnxruntime"\n{text}')
        return tritonlint.lint(path, settings)

    return lint


@pytest.mark.parametrize("suffix", ["j2", "tmpl", "template", "in"])
def test_a_template_is_read_in_a_checkout_or_when_named(template, model, suffix):
    name = f"config.pbtxt.{suffix}"
    assert rules_of(template(MISTYPED, name)) == ["dtype-mismatch"]
    model(SOUND)
    assert rules_of(tritonlint.lint("models", CHECKOUT)) == []
    assert rules_of(tritonlint.lint(f"models/example/{name}")) == ["dtype-mismatch"]


def test_a_server_reads_no_template(template):
    report = template(TENSORS, settings=Settings())
    assert (rules_of(report, "warning"), report.summary.cross_checked) == (["config-missing"], 0)


@pytest.mark.parametrize("name", ["config.pbtxt", "config.pbtxt.j2"])
@pytest.mark.parametrize(
    "block",
    [
        "{% if gpu %}instance_group { kind: KIND_GPU }{% else %}instance_group { kind: KIND_CPU }{% endif %}",
        "{{- if .Values.batching }}\ndynamic_batching { }\n{{- else }}\nsequence_batching { }\n{{- end }}",
        '{% for k in keys %}parameters { key: "{{ k }}" {% if k %}value { }{% endif %} }{% endfor %}',
        "instance_group [ {{ range .gpus }}{ gpus: [ {{ . }} ] },{{ end }} { kind: KIND_CPU } ]",
        "instance_group { kind: KIND_{% if a %}GPU{% else %}CPU{% endif %} count: {% if a %}1{% else %}2{% endif %} }",
        '{% include "instances.j2" %}',
        "${EXTRA}",
        "%{ if gpu ~}instance_group { kind: KIND_GPU }%{ endif ~}",
        "instance_group { count: {{ (2 * gpus) | int }} kind: {{ 'KIND_GPU' if gpu else 'KIND_CPU' }} }",
        "instance_group { count: ${N:?set it} } instance_group { count: ${A:-${B:-8}} }",
        "{% set n = 2 %}{{/* a comment */}}",
    ],
)
def test_only_what_a_block_holds_is_unknown(template, name, block):
    assert rules_of(template(f"{block}\n{TENSORS}", name)) == []
    report = template(f"{block}\n{MISTYPED}\n{block}", name)
    assert (rules_of(report), report.summary.cross_checked) == (["dtype-mismatch"], 1)
    assert not any("if=" in finding.help or "set=" in finding.help for finding in report.findings)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("max_batch_size: 8", "{% if a %}max_batch_size: 8{% else %}max_batch_size: 16{% endif %}"),
        ("[ 4 ]", "[ {% if a %}4{% else %}5{% endif %} ]"),
        ("dims: [ 4 ]", "{% if a %}dims: [ 4 ]{% endif %}"),
        ("input [ {", "{% if a %}input [ { optional: true {% else %}input [ {{% endif %}"),
        ('{ name: "x" data_type: TYPE_FP32 dims: [ 4 ] }', '{% for i in all %}{ name: "{{ i }}" },{% endfor %}'),
        ("8", "MAX_BATCH"),
        ("8", "@BATCH@"),
        ("[ 4 ]", "[ %(width)d ] {# the width #}"),
        ("TYPE_FP32", "<DTYPE>"),
        ('"x"', '"@INPUT@"'),
        ('"x"', '"$INPUT"'),
        ("8", "$((N*2))"),
        *(("max_b", f'name: "{marker}" max_b') for marker in ("<model_name>", "%s", "{}", "[[ name ]]")),
        ("max_batch_size: 8", 'name: "MODEL_NAME" max_batch_size: 8'),
    ],
)
def test_what_is_left_open_is_no_mismatch(template, old, new):
    assert rules_of(template(TENSORS.replace(old, new, 1))) == []


def test_a_conditional_output_leaves_the_inputs_checked(template):
    assert rules_of(template(MISTYPED.replace("output", "{% if a %}output") + "{% endif %}")) == ["dtype-mismatch"]


def test_a_wrong_enum_is_no_marker(template):
    assert rules_of(template(TENSORS.replace("TYPE_FP32", "FP32", 1))) == ["invalid-value"]


@pytest.mark.parametrize(
    "form", ["${width:-%s}", "{{ width | default(%s) }}", "{{ width|d(%s)|int }}", "{{ .width | default %s }}"]
)
def test_a_default_is_used_but_never_overwritten(template, form):
    assert rules_of(template(TENSORS.replace("4", form % 4))) == []
    report = template(TENSORS.replace("4", form % 5))
    assert (rules_of(report), any(finding.fix for finding in report.findings)) == (["shape-mismatch"], False)
    defined = Settings(artifacts="optional", define={"width": "4", ".width": "4"})
    assert template(TENSORS.replace("4", form % 5), settings=defined).findings == ()


def test_a_default_in_a_string(template):
    assert rules_of(template(TENSORS.replace('"x"', '"{{ name | default("z") }}"'))) == ["unknown-tensor"]


def test_the_server_takes_no_default(lint):
    assert rules_of(lint(SOUND.replace("8", "${batch:-8}"))) == ["unfilled-placeholder"]
    assert "--define batch=VALUE" in tritonlint.lint("models").findings[0].help
    assert "${batch:-8}" in Path("models/example/config.pbtxt").read_text()


def test_a_template_s_name_is_not_rewritten(template):
    [finding] = template(f'name: "my_model"\n{TENSORS}').findings
    assert (finding.severity, finding.fix.safety) == ("warning", "unsafe")


def test_a_default_that_is_quoted(template):
    assert rules_of(template(TENSORS.replace('"x"', '{{ .name | default "z" | quote }}'))) == ["unknown-tensor"]


def test_a_bare_variable_in_a_string_can_be_defined(template):
    settings = tritonlint.Settings(artifacts="optional", define={"INPUT": "other"})
    assert "unknown-tensor" in rules_of(template(TENSORS.replace('"x"', '"$INPUT"'), settings=settings))
