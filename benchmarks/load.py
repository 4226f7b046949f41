"""The other yardstick: the embedded server loads a whole repository at start, as a deployment would."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tritonlint.smoke.embedded import EmbeddedLauncher

with tempfile.TemporaryDirectory() as scratch, socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    port = probe.getsockname()[1]
    probe.close()
    launcher = EmbeddedLauncher(scratch)
    region = f"tritonlint_benchmark_{port}_"
    arguments = [
        f"--model-repository={sys.argv[1]}",
        *("--http-address=127.0.0.1", f"--http-port={port}", "--allow-grpc=false", "--allow-metrics=false"),
        f"--backend-config=python,shm-region-prefix-name={region}",
    ]
    server = subprocess.Popen(
        [*launcher.words, *arguments],
        env=launcher.environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        started = any(b"Started HTTPService" in line for line in server.stdout)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        for leftover in Path("/dev/shm").glob(f"{region}*"):
            leftover.unlink()
sys.exit(not started)
