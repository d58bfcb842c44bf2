"""What proves a commit: writing it down, landing on it, and checking it later."""
