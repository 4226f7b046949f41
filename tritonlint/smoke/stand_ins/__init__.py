"""Python-based backends for the embedded server, which ships no other. Each runs inside that server."""
