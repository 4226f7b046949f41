"""Prints tritonlint's speed as ratios. Both sides of each are whole processes, run in turn; the fastest run counts.

python benchmarks/run.py [WORD…] runs the benchmarks whose names contain a word.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import tritonlint.rules

HERE = Path(__file__).parent
LINT = [sys.executable, "-m", "tritonlint"]
FAULTY = ["--fail-on=warning"]  # marks a run that must exit 1
PLAIN = [sys.executable, str(HERE / "plain.py")]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def once(command):
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if os.waitstatus_to_exitcode(status) != (FAULTY[0] in command):
        sys.exit(f"{command} failed, so its time means nothing")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def compare(ours, theirs, runs):
    rounds = [(once(ours), once(theirs)) for _ in range(runs)]
    return [min(side) for side in zip(*rounds, strict=True)]


def make(scratch, kind, size):
    """Built by another process, because a child's peak memory starts from its parent's."""
    path = Path(scratch, f"{kind}-{size}")
    if not path.exists():
        subprocess.run([sys.executable, HERE / "workloads.py", kind, str(size), path], check=True)
    return str(path)


def benchmarks(scratch):
    """Each is a name, a number of runs, and a function that gives the two commands."""

    def scaled(kind, large, small, *words):
        return lambda: [[*LINT, *words, make(scratch, kind, size)] for size in (large, small)]

    def against_plain(kind, size):
        return lambda: ([*LINT, make(scratch, kind, size)], [*PLAIN, make(scratch, kind, size)])

    def against_tiny(kind, size):
        return lambda: ([*LINT, make(scratch, kind, size)], [*LINT, make(scratch, "torchscript", 0)])

    def one_model(kind):
        return lambda: ([*LINT, make(scratch, kind, 1)], [sys.executable, "-c", "import google.protobuf.text_format"])

    def one_among_many():
        return [[*LINT, f"{make(scratch, 'models', size)}/m0/config.pbtxt"] for size in (10_000, 1)]

    def python_models():
        repository = make(scratch, "python", 100)
        return [*LINT, repository], [sys.executable, str(HERE / "load.py"), repository]

    yield "one dense ONNX model / importing text_format", 51, one_model("models")
    yield "one convolutional model / importing text_format", 51, one_model("convolutional")
    yield "1.5 GB ONNX file / plain script", 3, against_plain("onnx", 1_500_000_000)
    yield "1.5 GB TorchScript file / tiny one", 9, scaled("torchscript", 1_500_000_000, 0)
    yield "15 GB checkpoint / tiny one", 9, scaled("checkpoint", 15_000_000_000, 4096)
    yield "1,000 models / plain script", 5, against_plain("models", 1000)
    yield "1,000 convolutional models / plain script", 5, against_plain("convolutional", 1000)
    yield "10,000 models / 1,000", 3, scaled("models", 10_000, 1000)
    yield "ensemble of 2,000 steps / 200", 3, scaled("ensemble", 2000, 200)
    yield "graph of 100,000 nodes / 10,000", 3, scaled("graph", 100_000, 10_000)
    yield "one model among 10,000 / alone", 9, one_among_many
    yield (
        "fixes that move files in 400 models / 100",
        3,
        scaled("misplaced", 400, 100, "--diff", "--unsafe-fixes", *FAULTY),
    )
    yield "8,000 lines of .gitignore / 2,000", 3, scaled("ignores", 8000, 2000)
    yield "400 mismatched names / 100", 5, scaled("misnamed", 400, 100, *FAULTY)
    yield (
        "Mermaid graph of 1,200 steps on one tensor / 300",
        3,
        scaled("crowded", 1200, 300, "inspect", "--format=mermaid"),
    )
    if find_spec("torch"):
        yield "traced ResNet-50 / tiny TorchScript", 9, against_tiny("resnet", 1)
        yield "traced BERT / tiny TorchScript", 9, against_tiny("bert", 1)
        yield "traced model of 40 inputs / tiny TorchScript", 9, against_tiny("ranker", 40)
    if find_spec("pytriton"):
        yield "100 Python models / embedded server loading them", 1, python_models


def main(words):
    for package in (tritonlint, tritonlint.rules):  # as pip does when it installs them
        compileall.compile_dir(package.__path__[0], quiet=1)
    print(f"{'tritonlint / other':<50}{'ratio':>7}  {'seconds':<18}peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        for name, runs, commands in benchmarks(scratch):
            if not words or any(word in name for word in words):
                ours, theirs = compare(*commands(), runs)
                seconds = f"{ours.seconds:.3f} / {theirs.seconds:.3f}"
                memory = f"{ours.megabytes:.0f} / {theirs.megabytes:.0f}"
                print(f"{name:<50}{ours.seconds / theirs.seconds:>7.3f}  {seconds:<18}{memory}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
