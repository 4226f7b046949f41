"""The two ways in which a trial ends early."""

from collections.abc import Sequence

from tritonlint.engine.findings import Finding
from tritonlint.ruleset.problems import Where


class Untried(Exception):
    """The server cannot tell whether the model works."""

    def __init__(
        self, reason: str, help: str = "try it on a server that has what it needs, with --url or --image"
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.help = help


class SequenceDropped(Untried):
    def __init__(self) -> None:
        super().__init__(
            "the server dropped a sequence, as a reply took longer here than max_sequence_idle_microseconds",
            "raise that limit, which is 1 second by default, or try it on a faster server",
        )


class Failed(Exception):
    """The model does not work. `at` is the place at fault, and `finding` a lint's error behind the failure."""

    def __init__(
        self,
        reason: str,
        help: str,
        at: Where | None = None,
        related: Sequence[tuple[Where, str]] = (),
        finding: Finding | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.help = help
        self.at = at
        self.related = related
        self.finding = finding


class Refused(Exception):
    """The server answered with an error, which is the argument."""


class NoAnswer(Exception):
    """The server hung, died or could not be reached. The argument says which."""
