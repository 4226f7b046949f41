"""Buckets as sources, against moto on loopback."""

import json
import re
import shutil
import socket
import sys
import threading
from pathlib import Path
from unittest.mock import Mock

import obstore.store
import onnx
import pytest
from buckets import ENSEMBLE, LAYOUTS, NEIGHBOUR_S_MODULE, OUTER_ENVIRONMENT, objects_of, second_model
from support import MISNAMED, PYTHON, SOUND, rules_of

import tritonlint
from tritonlint import limits
from tritonlint.report import FORMATS
from tritonlint.storage import stores
from tritonlint.storage.files import File, SourceFailure
from tritonlint.storage.sources import storage_for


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


def test_a_version_is_no_source_but_a_build_s_number_is(s3, upload, cli):
    assert "name its model" in cli(f"{upload(SOUND)}/example/1")[2]
    assert cli(s3.upload(objects_of(Path("models")), prefix="builds/42/"))[0] == 0


def test_no_report_is_written_there(s3, upload, cli):
    status, _, err = cli("models", "--output", f"{upload(SOUND)}/report.txt")
    assert (status, "only read" in err, s3.requests, Path("s3:").exists()) == (2, True, [], False)


def test_a_neighbour_s_module_is_reached_only_on_a_disk(upload):
    [finding] = tritonlint.lint(upload(PYTHON, extra=NEIGHBOUR_S_MODULE)).findings
    assert (finding.rule, finding.severity, "example/shared.py" in finding.message) == (
        "bucket-neighbour",
        "warning",
        True,
    )
    for key, data in NEIGHBOUR_S_MODULE.items():
        Path("models", key).parent.mkdir(parents=True, exist_ok=True)
        Path("models", key).write_bytes(data)
    assert (
        tritonlint.lint(["models"]).findings
        == tritonlint.lint(shutil.make_archive("m", "zip", "models")).findings
        == ()
    )


@pytest.mark.parametrize(("home", "is_found"), [("example", True), ("m", False)])
def test_a_neighbour_s_checkpoint(upload, home, is_found):
    load = f'transformers.AutoConfig.from_pretrained(os.path.dirname(__file__) + "/../../{home}")'
    extra = second_model(f"import transformers\n{load}") | {f"{home}/config.json": b'{"model_type": "bert"}'}
    assert ("bucket-neighbour" in rules_of(tritonlint.lint(upload(PYTHON, extra=extra)), "error")) == is_found


@pytest.fixture
def as_gcs(s3, monkeypatch):
    """The URL of the last upload on GCS, whose XML interface moto speaks too."""
    account = {"gcs_base_url": f"http://{s3.host}", "disable_oauth": True}
    Path("gcs.json").write_text(
        json.dumps(account | dict.fromkeys(["client_email", "private_key", "private_key_id"], ""))
    )
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "gcs.json")
    s3.is_public = True
    return lambda: f"gs://{s3.bucket}/repo"


def test_gcs_and_its_credentials(upload, as_gcs, cli, monkeypatch):
    upload(MISNAMED)
    assert [finding.path for finding in tritonlint.lint(as_gcs()).findings] == [f"{as_gcs()}/example/config.pbtxt"]
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", '{"private_key": "made-up"}')
    status, _, err = cli(as_gcs())
    assert (status, "cannot be opened" in err, "made-up" in err) == (2, True, False)
    monkeypatch.setenv("TRITON_CLOUD_CREDENTIAL_PATH", "cloud.json")
    Path("cloud.json").write_text('{"gs": {"": "absent.json", "gs://bucket": "gcs.json"}}')
    assert cli(as_gcs())[0] == 1


def test_gcs_without_an_identity_is_read_anonymously(upload, as_gcs, monkeypatch):
    """The first client is a stand-in, so that none asks this machine for its identity."""
    real, nameless = obstore.store.GCSStore, Mock(**{"list.side_effect": OSError("Error performing token request")})
    monkeypatch.setattr(
        obstore.store, "GCSStore", lambda *a, **k: real(*a, **k) if k.get("skip_signature") else nameless
    )
    upload(SOUND)
    assert (tritonlint.lint(as_gcs()).summary.cross_checked, nameless.list.call_count) == (1, 1)


def test_an_environment_outside_the_model_is_fetched_only_from_s3(upload, as_gcs):
    url = upload(PYTHON, extra=OUTER_ENVIRONMENT | {"env.tgz": b"\x1f\x8b"})
    assert [rules_of(tritonlint.lint(each)) for each in (url, as_gcs())] == [[], ["bucket-neighbour"]]


def test_azure_s_account(s3, cli, monkeypatch):
    def signer():
        status, _, err = cli("as://inurl/container")
        assert (status, "denied" in err, "SharedKey" in err) == (2, True, False)
        return s3.requests[-1]["HTTP_AUTHORIZATION"].partition(":")[0]

    s3.refuse = lambda request: (403, "AuthorizationFailure")
    monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", f"http://{s3.host}")
    monkeypatch.setenv("AZURE_STORAGE_KEY", "madeup00")
    assert signer() == "SharedKey inurl"
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT", "invariable")
    assert signer() == "SharedKey invariable"
    monkeypatch.setenv("TRITON_CLOUD_CREDENTIAL_PATH", "cloud.json")
    Path("cloud.json").write_text('{"as": {"": {"account_str": "infile", "account_key": "madeup11"}}}')
    assert signer() == "SharedKey infile"
