"""Runs a rule set over models, and turns what it yields into a report or into fixes."""
