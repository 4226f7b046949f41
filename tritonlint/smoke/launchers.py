"""The ways to start a server: a command, or NVIDIA's container. The embedded one is in embedded.py."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from tritonlint.errors import UsageError
from tritonlint.repository.model import Model
from tritonlint.smoke.guardian import Guardian
from tritonlint.smoke.options import HEADERS_VARIABLE
from tritonlint.smoke.stage import Stage, config_text
from tritonlint.smoke.verdicts import Untried
from tritonlint.storage.files import is_under

_IMAGE = "nvcr.io/nvidia/tritonserver:{release}-{variant}"
_IMAGE_VARIANTS = {"vllm": "vllm-python-py3", "tensorrtllm": "trtllm-python-py3"}
_SHARED_MEMORY = "2g"  # Docker's 64 MB does not hold a Python model's tensors


class Ports(NamedTuple):
    http: int
    grpc: int


@cache
def has_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    try:
        return b"GPU " in subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=20, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False


class Launcher:
    """Starts a command that takes tritonserver's arguments."""

    mounts_read_only = False
    directory: str | None = None  # to start it in

    def __init__(self, words: Sequence[str], name: str) -> None:
        self.words = words
        self.name = name

    def command(self, stage: Stage, ports: Ports, guardian: Guardian) -> list[str]:
        return [*self.words, "--http-address=127.0.0.1", "--grpc-address=127.0.0.1"]

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name != HEADERS_VARIABLE} | {
            "PYTHONDONTWRITEBYTECODE": "1"
        }

    def config(self, model: Model) -> str | None:
        """The config to stage. Raises Untried if this server cannot run the model."""
        return config_text(model)

    def excuse(self, model: Model, message: str) -> Untried | None:
        """Whether an error is this server's shortcoming."""
        for path in model.settings.path_map:
            if path in message and not os.path.exists(path):
                return Untried(
                    f"the model reads {path}, which exists only in a container", "use --image, which mounts it"
                )
        return None

    def stands_in_for(self, model: Model) -> bool:
        """Whether the model runs on something else than its own backend."""
        return False


def command_launcher(command: str) -> Launcher:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"--server: {error}") from error
    if not words or not shutil.which(words[0]):
        raise UsageError(f"--server: there is no command {words[0] if words else ''!r}")
    return Launcher(words, os.path.basename(words[0]))


def default_image(models: Sequence[Model]) -> str:
    backends = {model.config["backend"].value for model in models}
    variant = next((variant for backend, variant in _IMAGE_VARIANTS.items() if backend in backends), "py3")
    return _IMAGE.format(release=models[0].release.tag, variant=variant)


class DockerLauncher(Launcher):
    mounts_read_only = True

    def __init__(self, image: str, arguments: Sequence[str], models: Sequence[Model]) -> None:
        if not shutil.which("docker"):
            raise UsageError("--image needs docker on PATH")
        super().__init__(arguments, image)
        self.path_map = {
            container: os.path.abspath(local) for m in models for container, local in m.settings.path_map.items()
        }
        for container, local in self.path_map.items():
            if not models[0].repository.boundary.holds(models[0].directory / local):
                raise UsageError(
                    f"the settings map {container} out of the tree; to mount it, pass --path-map {container}={local}"
                )

    def command(self, stage: Stage, ports: Ports, guardian: Guardian) -> list[str]:
        name = f"tritonlint-{os.urandom(6).hex()}"
        guardian.order("run", ["docker", "rm", "--force", name])
        # Each directory keeps its own path in the container, so that links lead to the same place.
        mounts = {path: path for path in (stage.root, *_outermost(stage.linked))} | self.path_map
        if awkward := [path for mount in mounts.items() for path in mount if ":" in path]:
            raise UsageError(f"Docker cannot mount {awkward[0]}, since its name holds a colon")
        return [
            *("docker", "run", "--rm", "--name", name, f"--shm-size={_SHARED_MEMORY}"),
            *(("--gpus", "all") if has_gpu() else ()),
            *(word for port in ports for word in ("-p", f"127.0.0.1:{port}:{port}")),
            *(word for container, local in mounts.items() for word in ("-v", f"{local}:{container}:ro")),
            *self.words,
            self.name,
            "tritonserver",
        ]

    def excuse(self, model: Model, message: str) -> Untried | None:
        return None


def _outermost(paths: set[str]) -> list[str]:
    """The paths, without those inside another."""
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split(os.sep)):
        if not kept or not is_under(path, kept[-1]):
            kept.append(path)
    return kept
