"""What the person reads about a run."""
