"""Gets a server, builds requests, and judges the replies."""
