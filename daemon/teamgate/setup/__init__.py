"""A newcomer's first hour: setting a repository up, checking it, starter plans and the demo."""
