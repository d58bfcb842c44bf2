"""Turns a brief into a prompt. A repository may override any template, in `.teamgate/templates`."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from teamgate.config import Config
from teamgate.errors import ConfigError
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate_templates import FOLDER

OVERRIDES = ".teamgate/templates"
BUILT_IN = FOLDER / "prompts"
FINDINGS = "findings.md"
CUT = f"\0{os.urandom(4).hex()}"  # put before each heading of a template; no plan or diff can hold it


def _render(repo: Repo, commit: str, name: str, brief: Mapping[str, Any]) -> str:
    try:
        return _at(repo, commit).get_template(f"{name}.md").render(brief).strip() + "\n"
    except jinja2.TemplateError as error:
        raise ConfigError(
            f"{OVERRIDES}/{name}.md or a template that it includes: {error}; mend or remove it"
        ) from error


def sections(repo: Repo, commit: str, phase: str, brief: Mapping[str, Any]) -> list[str]:
    """The prompt, cut at the templates' own headings.

    What code found in a change is added from a template that no repository can override.
    """
    found = _environment(repo, None).get_template(FINDINGS).render(brief) if "diff" in brief else ""
    text = f"{_render(repo, commit, phase, brief)}\n{found}"
    return [each.strip("\n") for each in text.split(CUT) if each.strip()]


def charter(repo: Repo, commit: str, folder: str, name: str) -> str:
    """What a role or a reviewer of this name stands for, if there is a template for it."""
    known = _at(repo, commit).known
    text = _render(repo, commit, f"{folder}/{name}", {}) if f"{folder}/{name}.md" in known else ""
    return text.replace(CUT, "").strip()


def check(repo: Repo, commit: str, config: Config) -> None:
    """Find a broken override before any agent starts."""
    environment = _at(repo, commit)
    for name in environment.overrides:
        if name == FINDINGS:
            raise ConfigError(f"{OVERRIDES}/{name} cannot be overridden, as judges must see it; remove it")
        if not (BUILT_IN / name).is_file() and not name.startswith(("roles/", "reviews/")):
            names = ", ".join(sorted(path.name for path in BUILT_IN.glob("*.md") if path.name != FINDINGS))
            raise ConfigError(f"{OVERRIDES}/{name} overrides nothing; the templates are {names}")
        try:
            environment.get_template(name)
        except jinja2.TemplateSyntaxError as error:
            raise ConfigError(
                f"{OVERRIDES}/{name}:{error.lineno}: {error.message}; mend or remove it"
            ) from error


def warm(repo: Repo, commit: str) -> None:
    for name in ("build.md", "review.md"):
        _at(repo, commit).get_template(name)
    _environment(repo, None).get_template(FINDINGS)


class _Environment(ImmutableSandboxedEnvironment):
    """Sandboxed, because an override comes with a commit and is rendered outside bubblewrap."""

    def __init__(self, overrides: dict[str, str]) -> None:
        loader = jinja2.ChoiceLoader([jinja2.DictLoader(overrides), jinja2.FileSystemLoader(BUILT_IN)])
        super().__init__(
            loader=loader,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self.overrides, self.known = overrides, set(self.list_templates())
        self.filters["fenced"] = _fenced

    def preprocess(self, source: str, name: str | None = None, filename: str | None = None) -> str:
        return re.sub("(?m)^(?=## )", CUT, source)


def _fenced(text: str, language: str = "") -> str:
    """A code block that the text inside cannot close."""
    fence = "```"
    while fence in text:
        fence *= 2
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _at(repo: Repo, commit: str) -> _Environment:
    folder = trees.entry(repo, commit, OVERRIDES)
    return _environment(repo, folder.id if folder and folder.mode == trees.FOLDER else None)


@lru_cache(maxsize=4)
def _environment(repo: Repo, folder: str | None) -> _Environment:
    names = trees.files(repo, folder) if folder else {}
    return _Environment(
        {name: repo.blob(each.id).decode("utf-8-sig", "replace") for name, each in names.items()}
    )
