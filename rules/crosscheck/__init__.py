"""The config against the artifact, for every format."""
