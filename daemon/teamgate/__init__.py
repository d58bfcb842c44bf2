"""Commit a plan, get a proven branch."""
