"""What a command's output, report or timings show."""
