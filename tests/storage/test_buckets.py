"""Buckets as sources, against moto on loopback."""

import json
import re
import shutil
import socket
import sys
import threading
from pathlib import Path

import onnx
import pytest
from buckets import MADE_UP, MockS3, cloud_variables, objects_of
from support import MISNAMED, SCRIPT, SOUND, TENSORS, ensemble, rules_of

import tritonlint
from tritonlint import limits
from tritonlint.report import FORMATS
from tritonlint.storage import stores
from tritonlint.storage.files import File, SourceFailure
from tritonlint.storage.sources import storage_for


@pytest.fixture(scope="module")
def mock():
    with pytest.MonkeyPatch.context() as patch:
        for name in cloud_variables():
            patch.delenv(name)
        for name, value in MADE_UP.items():
            patch.setenv(name, value)
        patch.setitem(stores._PATIENCE, "retry_config", {"max_retries": 1})
        server = MockS3()
        yield server
        server.stop()


@pytest.fixture
def s3(mock):
    mock.reset()
    return mock


@pytest.fixture
def upload(s3, model):
    def run(*sections, extra=None):
        return s3.upload(objects_of(model(*sections).parent) | (extra or {}))

    return run


PYTHON = f'backend: "python"\n{TENSORS}\n{SCRIPT}'
ENSEMBLE = {"e/config.pbtxt": ensemble("example").encode()}
# The objects beside a sound model, and the rule that tells why the server refuses them.
LAYOUTS = {
    "no markers": ({}, None),
    "markers": ({"": b"", "example/": b"", "example/1/": b""}, None),
    "an ensemble without its version": (ENSEMBLE, "version-missing"),
    "a marker as the version": (ENSEMBLE | {"e/1/": b""}, None),
    "a .gitkeep in the version": (ENSEMBLE | {"e/1/.gitkeep": b""}, None),
    "a file at the top": ({"README.md": b"x", "_SUCCESS": b""}, None),
    "Hadoop's markers": ({"example_$folder$": b"", "example/1_$folder$": b""}, None),
    "an object named as a prefix": ({"example": b"x"}, None),
    "a stray prefix": ({"logs/a.txt": b"x"}, "not-a-model"),
    "a hidden prefix": ({".ipynb_checkpoints/a": b"x"}, "not-a-model"),
    "two slashes": ({"example//notes": b"x"}, "bucket-key"),
    "a marker for an empty version": ({"example/2/": b""}, "artifact-missing"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_server_s_idea_of_a_directory(upload, layout):
    extra, rule = LAYOUTS[layout]
    assert rules_of(tritonlint.lint(upload(PYTHON, extra=extra)), "error") == ([rule] if rule else [])


def test_an_empty_object_is_no_directory(upload):
    assert rules_of(tritonlint.lint(upload(PYTHON, extra=ENSEMBLE | {"e/1": b""})), "error") == ["version-missing"]


def test_a_long_listing_is_read_once_and_nothing_is_written(s3, upload):
    url = upload(SOUND, extra={f"a{number}.txt": b"x" for number in range(1010)})
    report = tritonlint.lint(url)
    assert (report.findings, report.summary.cross_checked) == ((), 1)
    assert sum("list-type" in request["QUERY_STRING"] for request in s3.requests) == 2  # pages
    assert {request["REQUEST_METHOD"] for request in s3.requests} == {"GET"}
    assert len(s3.requests) < 20


@pytest.mark.parametrize("form", ["s3://{}/{}/repo/", "s3://http://{}/{}/repo", "s3://{}//{}//repo", "s3://{1}/repo"])
def test_the_forms_of_a_url(s3, upload, monkeypatch, form):
    upload(MISNAMED)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://{s3.host}" if "{1}" in form else "http://127.0.0.1:1")
    [finding] = tritonlint.lint(url := form.format(s3.host, s3.bucket)).findings
    assert finding.path == re.sub("(?<!:)/+", "/", f"{url}/example/config.pbtxt")


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("s3://https://minio.example:9000/b/a/c", ("https://minio.example:9000", "b", "a/c")),
        ("gs://b", (None, "b", "")),
        ("as://account/container/a/", ("account", "container", "a")),
        ("as://account.blob.core.windows.net/container", ("account", "container", "")),
    ],
)
def test_the_parts_of_a_url(url, parts):
    assert stores.parse_url(url)[2:5] == parts


@pytest.mark.parametrize("url", ["s3://", "s3://id:secret@b/x", "as://a/c/x?sig=secret", "as://secret", "gs://b/../x"])
def test_a_wrong_url_is_not_repeated(url):
    with pytest.raises(tritonlint.UsageError, match="URL as") as refusal:
        stores.parse_url(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("form", FORMATS)
def test_findings_show_the_url(upload, cli, monkeypatch, tmp_path, form):
    for variable in ("GITHUB_WORKSPACE", "CI_PROJECT_DIR"):
        monkeypatch.setenv(variable, str(tmp_path.parent))
    url = upload(MISNAMED)
    status, out, _ = cli(url, "--format", form)
    assert (status, f"{url}/example/config.pbtxt" in out.replace("%3A", ":")) == (1, True)


def test_a_whole_bucket(s3, model):
    url = s3.upload(objects_of(model(SOUND).parent), prefix="")
    assert tritonlint.lint(url).summary.cross_checked == tritonlint.lint(f"{url}/example").summary.cross_checked == 1


def test_one_model_finds_its_steps_and_lists_no_more_than_it_needs(s3, upload):
    url = upload(SOUND, extra=ENSEMBLE | {"e/1/": b""})
    assert tritonlint.lint(f"{url}/example").findings == ()
    assert sum("list-type" in request["QUERY_STRING"] for request in s3.requests) == 1
    report = tritonlint.lint(f"{url}/e")
    assert (rules_of(report), report.summary.models) == ([], 1)


def test_an_archive_in_a_bucket(s3, model):
    archive = Path(shutil.make_archive("model", "gztar", model(MISNAMED).parent))
    url = s3.upload({archive.name: archive.read_bytes()})
    [finding] = tritonlint.lint(f"{url}/model.tar.gz").findings
    assert finding.path == f"{url}/model.tar.gz/example/config.pbtxt"


def test_weights_stay_in_the_bucket(s3, model):
    file = model(SOUND) / "1/model.onnx"
    graph = onnx.load(file)
    weights = (onnx.helper.make_tensor(f"w{n}", 1, [1 << 18], bytes(limits.MIB), raw=True) for n in range(16))
    graph.graph.initializer.extend(weights)
    onnx.save(graph, file)
    assert tritonlint.lint(s3.upload(objects_of(Path("models")))).summary.cross_checked == 1
    assert s3.bytes_asked < file.stat().st_size * 0.02


def test_requests_overlap(s3, model):
    for number in range(4):
        model(SOUND.replace("example", f"m{number}"), name=f"m{number}")
    url, together = s3.upload(objects_of(Path("models"))), threading.Barrier(8, timeout=30)
    s3.refuse = lambda request: "HTTP_RANGE" in request and together.wait() < 0
    assert tritonlint.lint(url).summary.cross_checked == 4


@pytest.mark.parametrize("at", ["list-type", "config.pbtxt", "model.onnx"])
@pytest.mark.parametrize(
    ("refusal", "cause"),
    [((403, "AccessDenied"), "denied"), ((404, "NoSuchKey"), "not exist"), ((503, "SlowDown"), "throttles")],
)
def test_a_failure_of_the_store_is_no_finding(s3, upload, cli, monkeypatch, at, refusal, cause):
    url = upload(SOUND)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "made-up-token")
    s3.refuse = lambda request: at in request["PATH_INFO"] + request["QUERY_STRING"] and refusal
    status, out, err = cli(url)
    assert (status, out, cause in err, refusal[1] in err, "made-up" in err) == (2, "", True, True, False)
    assert err.startswith(f"tritonlint: cannot read {url}")


def test_a_file_that_is_not_needed_may_be_denied(s3, upload):
    url = upload(SOUND, extra={"private.txt": b"x"})
    s3.refuse = lambda request: "private" in request["PATH_INFO"] and (403, "AccessDenied")
    assert tritonlint.lint(url).findings == ()


def test_an_object_that_changes_meanwhile(s3, upload):
    url = upload(SOUND)
    storage = storage_for([url])
    s3.client.put_object(Bucket=s3.bucket, Key="repo/example/config.pbtxt", Body=b"#" * 999)
    with pytest.raises(SourceFailure, match="changed"):
        (File(str(Path.cwd()), storage) / url / "example/config.pbtxt").head(9)


def test_what_is_not_there(s3, upload, cli, monkeypatch):
    url = upload(SOUND)
    assert "no object lies under it" in cli(url[:-1])[2]
    assert "NoSuchBucket" in cli(f"s3://{s3.host}/absent")[2]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "unreachable" in cli(f"s3://127.0.0.1:{closed.getsockname()[1]}/bucket")[2]
    monkeypatch.setattr(limits, "BUCKET_KEYS", 1)
    assert "more keys than the limit" in cli(url)[2]
    monkeypatch.setitem(sys.modules, "obstore", None)
    assert "pip install 'tritonlint[cloud]'" in cli(url)[2]


@pytest.mark.parametrize("line", ['paths = ["{}"]', 'path-map = {{ "/x" = "{}" }}', 'baseline = "{}"'])
def test_settings_cannot_name_a_url(s3, upload, cli, line):
    Path("tritonlint.toml").write_text(line.format(upload(SOUND)))
    status, _, err = cli()
    assert (status, "cannot name a URL" in err, s3.requests) == (2, True, [])


def signers(s3):
    """The key ids, regions and session tokens of the requests."""
    scopes = ((each["HTTP_AUTHORIZATION"].split("=")[1].split("/"), each) for each in s3.requests)
    return {(scope[0], scope[2], each.get("HTTP_X_AMZ_SECURITY_TOKEN")) for scope, each in scopes}


def test_the_longest_prefix_of_the_credential_file_wins(s3, upload, cli, monkeypatch):
    url = upload(SOUND)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-the-environment")
    monkeypatch.setenv("TRITON_CLOUD_CREDENTIAL_PATH", "cloud.json")
    entries = {
        prefix: {"key_id": name, "secret_key": "made-up", "region": "eu-west-1"}
        for prefix, name in (("", "any"), (url, "own"), (f"{url}/more", "other"))
    }
    Path("cloud.json").write_text(json.dumps({"s3": entries}))
    assert (cli(url)[0], signers(s3)) == (0, {("own", "eu-west-1", None)})
    Path("cloud.json").write_text(json.dumps({"s3": {"s3://other": entries[""]}}))
    assert "no prefix" in cli(url)[2]
    Path("cloud.json").write_text('{"s3": made-up')
    assert "is not a JSON object" in cli(url)[2]


def test_a_profile(s3, upload, cli, monkeypatch):
    url = upload(SOUND)
    Path("keys").write_text("[team]\naws_access_key_id = team\naws_secret_access_key = x\naws_session_token = t\n")
    Path("config").write_text("[profile team]\nregion = eu-north-1\n[profile sso]\nsso_session = x\n")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    for name, value in (("SHARED_CREDENTIALS_FILE", "keys"), ("CONFIG_FILE", "config"), ("PROFILE", "team")):
        monkeypatch.setenv(f"AWS_{name}", value)
    assert (cli(url)[0], signers(s3)) == (0, {("team", "eu-north-1", "t")})
    monkeypatch.setenv("AWS_PROFILE", "sso")
    assert "export-credentials" in cli(url)[2]
