"""Rust."""

from teamgate.setup.survey import Checks, Survey

MARKERS = ("Cargo.toml",)


def find(survey: Survey) -> Checks:
    if "Cargo.toml" not in survey.files:
        return Checks()
    return Checks({"tests": "cargo test --workspace"}, cache=("target",))
