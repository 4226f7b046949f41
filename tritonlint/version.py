"""The version lives in a file because pre-commit fetches hooks without tags."""

VERSION = "0.1.0"
