"""The built-in gates, cheapest first. Each is the function `check` in the module of its name."""

# With the format of the first notes that had to show it, so that a new gate does not fail older commits.
SINCE_FORMAT = {"changed": 1, "ownership": 1, "protected": 1, "markers": 1, "secrets": 1, "tests-kept": 1}
# What a task's own commands are called in notes and reports.
VERIFY, BENCHMARK = "verify", "benchmark"


def required_in(note_format: int) -> list[str]:
    return [name for name, since in SINCE_FORMAT.items() if since <= note_format]
