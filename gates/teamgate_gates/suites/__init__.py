"""Reads test files: which tests they hold, what could stop each one, and what it checks."""
