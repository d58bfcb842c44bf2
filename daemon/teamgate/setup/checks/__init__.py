"""How a project checks itself. Each module has `find(survey) -> Checks`."""
