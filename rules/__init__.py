"""The rules that come with tritonlint. Every module here and below is part of the built-in rule set."""
