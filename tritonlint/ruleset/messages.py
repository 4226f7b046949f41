"""From one of the server's messages to the rules whose `Server says:` sections have it."""

from tritonlint.ruleset.docs import rule_text
from tritonlint.ruleset.registry import Rule, RuleSet


class MessageTable:
    def __init__(self, rules: RuleSet) -> None:
        self._rows: dict[tuple[str, ...], list[Rule]] = {}
        for rule in rules.by_name.values():
            for row in rule_text(rule.documentation).server_says:
                self._rows.setdefault(tuple(_plain(row).split("…")), []).append(rule)

    def matches(self, message: str) -> list[list[Rule]]:
        """The rules of each row that fits, the best row first.

        The server puts a cause after its context, so that is the row that starts last, and then the longest.
        """
        text = _plain(message)
        fitting = [(start, len("".join(row)), row) for row in self._rows if (start := _start(row, text)) is not None]
        return [self._rows[row] for *_, row in sorted(fitting, reverse=True)]


def _plain(text: str) -> str:
    """Without quotes, which a shell drops from a pasted message, and with its lines joined."""
    return " ".join(text.replace("'", "").replace('"', "").replace("`", "").split())


def _start(pieces: tuple[str, ...], text: str) -> int | None:
    """Where the pieces begin, if the text has them all in their order."""
    position = 0
    for piece in pieces:
        if (position := text.find(piece, position)) < 0:
            return None
        position += len(piece)
    return text.find(pieces[0])
