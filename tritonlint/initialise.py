"""Gives an artifact a config, and a model directory if it has none. Nothing is overwritten or moved."""

from __future__ import annotations

import os
import shutil

from tritonlint.draft import draft_config
from tritonlint.errors import UsageError
from tritonlint.files import File
from tritonlint.repository.loose import backend_of, read_loose
from tritonlint.repository.model import CONFIG_NAME
from tritonlint.triton.versions import is_version_name
from tritonlint.wording import quoted
from tritonlint.writing import create_file, refuse_if_present

_DEFAULT_FILES = {"onnxruntime": "model.onnx", "pytorch": "model.pt"}


def initialise(path: str, repository: str | None, name: str | None) -> File:
    """Write the config, and return the model's directory."""
    named = File(os.path.abspath(path))
    if not named.exists:
        raise UsageError(f"{path} does not exist")
    artifact = _artifact_in(named) if named.is_directory else named
    if backend_of(artifact) not in _DEFAULT_FILES:
        raise UsageError(f"init writes configs for ONNX (.onnx) and TorchScript (.pt) files, not for {artifact.name}")
    backend, signature = read_loose(artifact)
    default = _DEFAULT_FILES[backend]
    in_place = is_version_name(artifact.parent.name) and repository is None and name is None
    if in_place:
        directory = artifact.parent.parent
    elif named.is_directory and repository is None and name is None:
        directory = named
    else:
        name = os.path.splitext(artifact.name)[0] if name is None else name
        if name in ("", ".", "..") or os.sep in name:
            raise UsageError(f"{name!r} cannot be a model's name, since it must also be its directory's")
        directory = File(os.path.abspath(repository or "models")) / name
    config = directory / CONFIG_NAME
    refuse_if_present(config.path)
    text = draft_config(
        directory.name, backend, signature, artifact.name if in_place and artifact.name != default else None
    )
    if not in_place:
        beside = [file.location for file in getattr(signature.details, "external_files", ())]
        _copy({default: artifact} | {location: artifact.parent / location for location in beside}, directory / "1")
    create_file(config.path, text.encode("utf-8", "surrogateescape"))
    return directory


def _artifact_in(directory: File) -> File:
    versions = sorted(
        (child for child in directory.subdirectories() if is_version_name(child.name)), key=lambda v: int(v.name)
    )
    home = versions[-1] if versions else directory
    found = [file for file in home.children() if backend_of(file) in _DEFAULT_FILES]
    preferred = [file for file in found if file.name in _DEFAULT_FILES.values()] or found
    if len(preferred) != 1:
        holds = (
            f"several: name one of {quoted(file.name for file in preferred)}" if preferred else "no .onnx or .pt file"
        )
        raise UsageError(f"{os.path.relpath(home.path)} holds {holds}")
    return preferred[0]


def _copy(files: dict[str, File], version: File) -> None:
    refuse_if_present(version.path)
    for name, file in files.items():
        if not (version / name).path.startswith(version.path + os.sep) or not (file.is_file or file.is_directory):
            raise UsageError(f"the graph keeps its weights in {name}, which is not beside it")
    for name, file in files.items():
        os.makedirs((version / name).parent.path, exist_ok=True)
        (shutil.copytree if file.is_directory else shutil.copyfile)(file.path, (version / name).path)
