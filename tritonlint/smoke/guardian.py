"""Cleans up after a smoke run, however that ends.

Run as a script, it collects orders from stdin and carries them out when the pipe closes. That happens even if
tritonlint is killed. It imports only the standard library.
"""

import glob
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

_PATIENCE_SECONDS = 30


class Guardian:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__], stdin=subprocess.PIPE, start_new_session=True
        )

    def order(self, action: str, subject: object) -> None:
        """At the end, last order first: `kill` a process group, `run` a command, or `remove` what a glob matches."""
        assert self.process.stdin is not None
        self.process.stdin.write(json.dumps([action, subject]).encode() + b"\n")
        self.process.stdin.flush()

    def close(self) -> None:
        self.process.communicate()


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
        time.sleep(0.05)  # a dying process could otherwise still create shared memory


def _remove(pattern: str) -> None:
    for path in glob.glob(pattern):
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            os.unlink(path)


def _run(command: list[str]) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(command, capture_output=True, timeout=_PATIENCE_SECONDS, check=False)


if __name__ == "__main__":
    for action, subject in reversed([json.loads(line) for line in sys.stdin]):
        _kill(subject) if action == "kill" else _run(subject) if action == "run" else _remove(subject)
