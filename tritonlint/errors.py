"""The exceptions that cross module boundaries."""


class UsageError(Exception):
    """A path, setting or flag makes the run meaningless."""


class Unknown(Exception):
    """A check needs a value that the files do not give.

    The engine catches this and drops the check, so an unknown value can never cause a finding.
    """


class Unreadable(Exception):
    """A file is damaged, or is not what its name says: the server could not use it either."""

    def __init__(self, message: str, help: str = "replace the file with a complete copy") -> None:
        super().__init__(message)
        self.message = message
        self.help = help


class OverLimit(Unreadable):
    """A file is past one of tritonlint's own limits, so it may be sound but was not checked."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "check that this is the intended file; docs/limits.md lists the limits")


class NotChecked(Exception):
    """Nothing is wrong with an artifact, but it yields no signature. The argument says why."""
