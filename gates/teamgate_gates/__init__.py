"""Deterministic checks: a change in, findings out."""
