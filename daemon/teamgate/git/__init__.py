"""The repository's objects and refs, and the git program."""
