"""The only code that touches the repository."""
