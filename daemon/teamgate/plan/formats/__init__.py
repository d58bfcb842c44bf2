"""One reader for each way of writing a plan."""
