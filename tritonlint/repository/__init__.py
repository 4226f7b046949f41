"""The lazy, read-only view of models and repositories that rules get."""
