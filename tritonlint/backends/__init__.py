"""One adapter per backend: it finds and reads the artifact, predicts auto-complete and pairs tensors."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec

from tritonlint.backends.base import Adapter, UnknownBackend
from tritonlint.triton.backends import BACKENDS


@cache
def adapter_for(backend: str) -> Adapter:
    """The ADAPTER of the module or package named after the backend, imported only when a model needs it."""
    home = find_spec(f"{__name__}.{backend}") if backend in BACKENDS else None
    if home is None:
        return UnknownBackend()
    adapter: Adapter = import_module(f"{home.name}.adapter" if home.submodule_search_locations else home.name).ADAPTER
    return adapter
