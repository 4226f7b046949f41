"""The storage in which the paths of a command line lie."""

from collections.abc import Sequence

from tritonlint.storage.disk import Disk
from tritonlint.storage.files import Storage


def storage_for(paths: Sequence[str]) -> Storage:
    return Disk()
