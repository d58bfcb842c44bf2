"""What teamgate stores, and in which format."""
