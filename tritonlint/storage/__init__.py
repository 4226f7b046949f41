"""Where files lie: the protocol, its kinds, places in files, and writing."""
