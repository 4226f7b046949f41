"""--url, --upload, --server and --image. The real embedded server stands behind each."""

import json
import os
import select
import shutil
import signal
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import eventually
from tritonclient.http import InferenceServerClient

import tritonlint
from tritonlint import SmokeOptions, UsageError

ENSEMBLE = """platform: "ensemble"
max_batch_size: 8
input [ { name: "x" data_type: TYPE_FP32 dims: [ 4 ] } ]
output [ { name: "y" data_type: TYPE_FP32 dims: [ 4 ] } ]
ensemble_scheduling { step {
  model_name: "example" model_version: -1 input_map { key: "x" value: "x" } output_map { key: "y" value: "y" }
} }
==> 1/"""


def verdicts(settings=None, **options):
    report = tritonlint.run_smoke("models", settings, SmokeOptions(**options))
    return {result.model: result.verdict for result in report.smoke}


def test_a_running_server_is_asked_only_about_the_same_config(python_model, model, running_server):
    python_model(extra="dynamic_batching { }\ninstance_group [ { count: 2 } ]")
    python_model(name="stream", decoupled=True)
    model(ENSEMBLE, name="both")
    with running_server(shutil.copytree("models", "live")) as (http, grpc):
        everything = dict.fromkeys(["both", "example", "stream"], "passed")
        assert verdicts(url=f"grpc://127.0.0.1:{grpc}") == everything
        assert verdicts(url=f"127.0.0.1:{http}", grpc_url=f"127.0.0.1:{grpc}") == everything
        assert verdicts(url=f"http://127.0.0.1:{http}") == {**everything, "stream": "untried"}
        assert set(verdicts(url=f"http://127.0.0.1:{http}", upload=True).values()) == {"untried"}
        python_model(extra="dynamic_batching { }\ninstance_group [ { count: 3 } ]")
        python_model(name="new")
        assert verdicts(url=f"grpc://127.0.0.1:{grpc}") == {
            "both": "untried",
            "example": "untried",
            "new": "untried",
            "stream": "passed",
        }


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_an_upload_leaves_the_live_model_untouched(python_model, model, running_server, scheme):
    python_model("x[:, :3]")
    live = shutil.copytree("models", "live")
    python_model()
    model(ENSEMBLE, name="both")
    with running_server(live, "--model-control-mode=explicit", "--load-model=example") as ports:
        url = f"{scheme}://127.0.0.1:{ports[scheme == 'grpc']}"
        assert verdicts(url=url, upload=True) == {"both": "passed", "example": "passed"}
        assert verdicts(url=url, models=["example"]) == {"example": "failed"}
        index = InferenceServerClient(f"127.0.0.1:{ports[0]}").get_model_repository_index()
        assert [entry["name"] for entry in index if entry.get("state") == "READY"] == ["example"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="making a certificate needs openssl")
def test_tls_and_headers(python_model, running_server):
    python_model()
    request = (
        "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext "
        "subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True)
    flags = [
        "--grpc-use-ssl=true",
        "--grpc-server-cert=cert.pem",
        "--grpc-server-key=key.pem",
        "--http-restricted-api=inference:key=secret",
    ]
    with running_server("models", *flags) as (http, grpc), tls_proxy(http) as https:
        assert verdicts(url=f"grpcs://127.0.0.1:{grpc}", ca_cert="cert.pem") == {"example": "passed"}
        assert verdicts(url=f"https://127.0.0.1:{https}", ca_cert="cert.pem", headers={"key": "secret"}) == {
            "example": "passed"
        }
        assert verdicts(url=f"http://127.0.0.1:{http}") == {"example": "untried"}
        for url in (f"grpcs://127.0.0.1:{grpc}", f"https://127.0.0.1:{https}"):
            with pytest.raises(UsageError, match="no Triton server answers"):
                verdicts(url=url)


@contextmanager
def tls_proxy(port):
    """Triton's HTTP endpoint has no TLS of its own."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, True) as outer,
                socket.create_connection(("127.0.0.1", port)) as inner,
            ):
                while True:
                    source = select.select([outer, inner], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    (inner if source is outer else outer).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_server_that_never_answers(python_model, scheme):
    python_model()
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UsageError, match="within 1 s"):
        verdicts(url=f"{scheme}://127.0.0.1:{silent.getsockname()[1]}", timeout=1)


def test_a_tritonserver_on_path_comes_first_and_listens_on_loopback(python_model, on_path):
    python_model()
    on_path("tritonserver", f'#!/bin/sh\necho "$@" > {os.getcwd()}/arguments\neval "exec $SERVER \\"\\$@\\""')
    assert tritonlint.run_smoke("models").smoke[0].server.startswith("tritonserver, ")
    assert {"--http-address=127.0.0.1", "--grpc-address=127.0.0.1"} <= set(Path("arguments").read_text().split())


def test_a_command_that_exits_or_is_absent(python_model):
    python_model()
    with pytest.raises(UsageError, match="exited with status 3: no licence"):
        verdicts(server="sh -c 'echo no licence; exit 3'")
    with pytest.raises(UsageError, match="no command"):
        verdicts(server="no-such-server")


def test_without_any_server_the_ways_to_get_one_are_named(python_model, monkeypatch):
    python_model()
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("tritonlint.smoke.embedded.is_installed", lambda: False)
    with pytest.raises(UsageError, match=r"--url.*--image.*--server.*server extra"):
        verdicts()


def test_the_server_s_copy_clears_no_error_and_confirms_no_fix(python_model, running_server, cli):
    directory = python_model()
    with running_server(shutil.copytree("models", "live")) as (http, _):
        (directory / "1/model.py").write_text("def broken(:")
        assert verdicts(url=f"127.0.0.1:{http}") == {"example": "failed"}
        config = python_model(extra="max_batch_size: 8") / "config.pbtxt"
        before = config.read_text()
        status, out, _ = cli("models", "--fix", "--smoke", "--url", f"127.0.0.1:{http}")
        assert (status, "no server confirmed" in out, config.read_text()) == (1, True, before)


def test_an_upload_leaves_out_what_is_private_and_says_so(python_model, running_server, tmp_path):
    directory = python_model(top="assert not {'.env', 'key'} & set(os.listdir(os.path.dirname(__file__)))")
    Path("secret").write_text("hunter2")
    (directory / "1/.env").write_text("hunter2")
    (directory / "1/key").symlink_to(tmp_path / "secret")
    Path("live").mkdir()
    with running_server("live", "--model-control-mode=explicit") as (http, _):
        [result] = tritonlint.run_smoke("models", options=SmokeOptions(url=f"127.0.0.1:{http}", upload=True)).smoke
        assert (result.verdict, '"1/.env" and "1/key"' in result.reason) == ("passed", True)
        (directory / "1/model.py").rename("model.py")
        (directory / "1/model.py").symlink_to(tmp_path / "model.py")
        assert verdicts(url=f"127.0.0.1:{http}", upload=True) == {"example": "untried"}


def test_a_hangup_unloads_the_scratch_model(python_model, running_server, tmp_path):
    python_model(f"open({str(tmp_path / 'asked')!r}, 'w').close() or time.sleep(2) or x")
    Path("live").mkdir()
    with running_server("live", "--model-control-mode=explicit") as (http, _):
        words = [sys.executable, "-m", "tritonlint", "smoke", "models", "--upload", "--url", f"127.0.0.1:{http}"]
        with subprocess.Popen(words) as process:
            assert eventually(Path("asked").exists)
            process.send_signal(signal.SIGHUP)
        index = InferenceServerClient(f"127.0.0.1:{http}").get_model_repository_index
        assert eventually(lambda: all(entry.get("state") != "READY" for entry in index()))


@contextmanager
def mock_server(respond):
    """`respond(handler)` gives a status and a JSON value."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, value = (200, {"version": "2.51.0"}) if self.path == "/v2" else respond(self)
            self.send_response(status)
            self.send_header("Content-Length", str(len(json.dumps(value))))
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_a_scratch_model_that_stays_loaded_is_named(python_model):
    def respond(request):
        return (500, {"error": "busy"}) if request.path.endswith("unload") else (200, {})

    python_model()
    with mock_server(respond) as url, pytest.raises(UsageError, match=r'tritonlint_\w+_example" may still be loaded'):
        verdicts(url=url, upload=True)


@pytest.mark.parametrize("status", [400, 401])
def test_a_header_from_the_environment_is_sent_and_never_repeated(python_model, cli, monkeypatch, status):
    python_model()
    monkeypatch.setenv("TRITONLINT_HEADERS", "X-Team: search\nAuthorization: Bearer hunter2\n")
    with mock_server(lambda request: (status, {"error": f"bad token {request.headers['authorization'][7:]}"})) as url:
        _, out, error = cli("smoke", "models", "--url", url)
    assert ("bad token …" in out, "hunter2" in out + error) == (True, False)


def test_another_served_version_is_no_pass(python_model, running_server):
    directory = python_model(extra="dynamic_batching { }")
    with running_server(shutil.copytree("models", "live")) as (http, _):
        assert verdicts(url=f"127.0.0.1:{http}") == {"example": "passed"}
        [statistics] = InferenceServerClient(f"127.0.0.1:{http}").get_inference_statistics()["model_stats"]
        assert statistics["inference_stats"]["success"]["count"] <= 6
        shutil.copytree(directory / "1", directory / "2")
        assert verdicts(url=f"127.0.0.1:{http}") == {"example": "untried"}


def reply(**output):
    return {"outputs": [{"name": "y", "datatype": "FP32", "shape": [1, 4], "data": [1, 1, 1, 1], **output}]}


@pytest.mark.parametrize(
    ("status", "value", "verdict"),
    [
        *((status, {"error": "no"}, "untried") for status in (413, 429, 503)),
        *((200, value, "failed") for value in ([], {}, "text", {"outputs": [{}]}, reply(data=[1]), reply(shape="x"))),
    ],
)
def test_a_busy_server_or_a_malformed_reply(python_model, status, value, verdict):
    def respond(request):
        if request.path.endswith("infer"):
            return status, value
        tensors = {
            side: [{"name": name, "data_type": "TYPE_FP32", "dims": [4]}]
            for side, name in (("input", "x"), ("output", "y"))
        }
        return 200, {"backend": "python", "max_batch_size": 1, **tensors} if "config" in request.path else {
            "versions": ["1"]
        }

    config = python_model() / "config.pbtxt"
    config.write_text(config.read_text().replace("size: 8", "size: 1"))
    with mock_server(respond) as url:
        assert verdicts(url=url) == {"example": verdict}
        status, value = 200, reply()
        assert verdicts(url=url) == {"example": "passed"}
