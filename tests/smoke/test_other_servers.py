"""--url, --upload, --server and --image. The real embedded server stands behind each."""

import json
import os
import select
import shlex
import shutil
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import ROOT
from tritonclient.http import InferenceServerClient

import tritonlint
from tritonlint import SmokeOptions, UsageError
from tritonlint.smoke.embedded import EmbeddedLauncher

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


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """Puts a script on PATH. In it, $SERVER starts the embedded server."""
    launcher = EmbeddedLauncher(str(tmp_path))
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{launcher.environment()['PATH']}")
    monkeypatch.setenv(
        "SERVER", shlex.join(["env", f"LD_LIBRARY_PATH={launcher.environment()['LD_LIBRARY_PATH']}", *launcher.words])
    )

    def install(name, script):
        (tmp_path / "bin" / name).write_text(script)
        (tmp_path / "bin" / name).chmod(0o755)

    return install


def test_a_tritonserver_on_path_comes_first_and_listens_on_loopback(python_model, on_path):
    python_model()
    on_path("tritonserver", '#!/bin/sh\necho "$@" > arguments\neval "exec $SERVER \\"\\$@\\""')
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


def test_the_container_gets_everything_that_links_lead_to_and_is_removed(python_model, on_path, tmp_path):
    weights = tmp_path / "cache/weights.bin"
    weights.parent.mkdir()
    weights.write_bytes(bytes(5 << 20))
    (python_model() / "1/weights.bin").symlink_to(weights)
    on_path("docker", f"#!{sys.executable}\n{(ROOT / 'tests/smoke/stand_in_docker.py').read_text()}")
    settings = tritonlint.Settings(triton_version="24.10", path_map={"/data": "cache"})
    assert verdicts(settings, image="", docker_args=["--env=A=1"]) == {"example": "passed"}
    started, removed = map(json.loads, Path("docker.log").read_text().splitlines())
    assert {"nvcr.io/nvidia/tritonserver:24.10-py3", "--env=A=1", f"{weights.parent}:/data:ro"} <= set(started)
    assert removed == ["rm", "--force", started[started.index("--name") + 1]]
