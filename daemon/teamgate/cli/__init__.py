"""One file per command. Each imports late what only it needs, so `status` starts fast."""
