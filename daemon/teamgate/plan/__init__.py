"""Text to Plan, and the order in which its tasks can run. Pure."""
