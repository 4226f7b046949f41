"""The two ways in which a trial ends early."""

from tritonlint.engine.findings import Finding


class Untried(Exception):
    """The server cannot tell whether the model works."""

    def __init__(
        self, reason: str, help: str = "try it on a server that has what it needs, with --url or --image"
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.help = help


class Failed(Exception):
    """The model does not work. `route` leads to the field at fault: a side, a tensor's name and one of its fields.

    `finding` is the error of a lint on which the failure rests.
    """

    def __init__(
        self, reason: str, help: str, route: tuple[str, str, str] | None = None, finding: Finding | None = None
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.help = help
        self.route = route
        self.finding = finding


class Refused(Exception):
    """The server answered with an error, which is the argument."""


class NoAnswer(Exception):
    """The server hung, died or could not be reached. The argument says which."""
