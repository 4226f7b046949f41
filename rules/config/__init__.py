"""What the config says, on its own."""
