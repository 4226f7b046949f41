"""Which directories the server takes for versions, and which of those it serves.

Source: VersionsToLoad in model_lifecycle.cc of triton-inference-server/core, r26.06.
"""

import re
from collections.abc import Collection

from tritonlint.pbtxt.tree import Node

LARGEST_VERSION = 2**63 - 1
_LEADING_NUMBER = re.compile(r"\s*[-+]?\d+", re.ASCII)


def version_number(name: str) -> int | None:
    """The number that the server reads from a directory's name: like C's stoll, it stops at the first non-digit."""
    if len(name) > 1 and name[0] == "0":
        return None
    match = _LEADING_NUMBER.match(name)
    return int(match.group()) if match else None


def is_version_name(name: str) -> bool:
    return name.isdecimal() and len(name) < 20 and str(int(name)) == name and int(name) <= LARGEST_VERSION


def intended_version(name: str) -> int | None:
    """The version that a name such as v2, 01 or 1.0 was meant to be."""
    match = re.fullmatch(r"(?:v|ver|version)?[-_ ]?(\d{1,18})(?:\.0)*", name.strip(), re.IGNORECASE | re.ASCII)
    return int(match.group(1)) if match else None


def served_versions(config: Node, present: Collection[int]) -> list[int]:
    """The versions that the config's policy selects, in ascending order."""
    ordered = sorted(present)
    is_left_open = config["version_policy"].hidden and not config.document.faults  # by a template
    if (is_left_open and len(ordered) == 1) or "version_policy" not in config:
        return ordered[-1:]
    policy = config["version_policy"]
    if "specific" in policy:
        wanted = policy["specific"]["versions"].numbers
        return [number for number in ordered if number in wanted]
    if "latest" in policy:
        count = policy["latest"]["num_versions"].number
        return ordered[-count:] if count else []
    return ordered
