"""The tree that a run keeps to. Links that leave it are followed to read a model, as the server would, and no more."""

import os
import re

from tritonlint.storage.files import File, is_under

_HUB_CACHE = re.compile(r"/models--[^/]+/(?:blobs|snapshots)/")  # published files, which are links by design


class Boundary:
    """The git work trees around the linted paths, or else their repositories; and what the command line names."""

    def __init__(self) -> None:
        self.roots: set[str] = set()

    def add(self, directory: File) -> None:
        self.roots.add(directory.real)

    def add_tree_of(self, path: File, repository: File) -> None:
        tree = path.work_tree
        for directory in (File(tree.root, path.storage),) if tree else (repository, path):
            if directory.is_directory:
                self.add(directory)

    def holds(self, file: File) -> bool:
        """Whether a file may be written or uploaded. Git's own directory, with its credentials, is outside."""
        real = file.real
        return any(is_under(real, root) and ".git" not in real[len(root) :].split(os.sep) for root in self.roots)

    def may_quote(self, file: File) -> bool:
        return self.holds(file) or bool(_HUB_CACHE.search(file.real))
