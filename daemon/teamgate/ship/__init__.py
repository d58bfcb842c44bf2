"""What the person gets: the report, verification, the push and the pull request."""
