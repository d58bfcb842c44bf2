"""`.teamrc.example` and docs/configuration.md stay true to config.py."""

import re
import tomllib
from pathlib import Path

import pytest

from teamgate import config

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = (CHECKOUT / ".teamrc.example").read_text()
PAGE = (CHECKOUT / "docs/configuration.md").read_text()
UNCOMMENTED = re.sub(r"(?m)^# (\[|\w+ = )", r"\1", EXAMPLE)
HEADINGS = {
    config.Config: "Top-level keys",
    config.Agent: "`[agents.NAME]`",
    config.McpServer: "`[agents.NAME]`",
    config.Role: "`[roles.NAME]`",
    config.Gate: "`[[gate]]`",
    config.Review: "`[[review]]`",
}


TABLES = [each for each in config.Table.__subclasses__() if each is not config.Trusted]


def sections(value):
    if isinstance(value, config.Table):
        yield value
        value = vars(value)
    if isinstance(value, dict | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from sections(inner)


@pytest.mark.parametrize("section", TABLES)
def test_the_example_has_every_key(section):
    given = (
        each.model_fields_set for each in sections(config.load(UNCOMMENTED.encode())) if type(each) is section
    )
    assert set().union(*given) == set(section.model_fields) - {"from_repository"}


def test_what_the_example_sets_are_the_defaults():
    least = {"agents": {"main": {"kind": "claude"}}, "gate": [{"name": "tests", "run": "pytest -q"}]}
    assert config.load(EXAMPLE.encode()).model_dump() == config.validate(least).model_dump()


@pytest.mark.parametrize("section", TABLES)
def test_the_page_has_every_key_under_its_table(section):
    heading = HEADINGS.get(section, f"`[{section.__name__.lower()}]`")
    text = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    tables = {key for key, value in tomllib.loads(UNCOMMENTED).items() if f"[{key}" in PAGE and value}
    keys = section.model_fields.keys() - {"from_repository"} - (tables if section is config.Config else set())
    assert not [key for key in keys if f"`{key}`" not in text]


def test_the_page_names_what_a_commit_cannot_authorise():
    sentence = PAGE.partition("### What a commit cannot authorise")[2].partition(" decide ")[0]
    assert re.findall(r"`\[?(\w+)\]?`", sentence) == list(config.Trusted.model_fields)
