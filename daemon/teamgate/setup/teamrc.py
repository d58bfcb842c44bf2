"""The `.teamrc` that `init` writes."""

from collections.abc import Sequence

import jinja2
import tomli_w

from teamgate.agents import registry
from teamgate.config import VENDORS, Agent
from teamgate.git.repo import Repo
from teamgate.hosts import lines_to_add
from teamgate.setup import detect
from teamgate.setup.checks import hooks
from teamgate.setup.survey import Survey
from teamgate_templates import FOLDER


def draft(repo: Repo, survey: Survey, needed: Sequence[str] = ()) -> str:
    """`needed` are hosts, and ports of localhost, that the project cannot do without."""
    templates = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["toml"] = _toml
    return templates.from_string((FOLDER / "teamrc.toml.j2").read_text()).render(
        branch=repo.default_branch() or "main",
        plans=detect.plans(survey),
        vendors=_vendors(),
        reach=lines_to_add(needed, (), ()).values(),
        checks=detect.checks(survey, hooks.folder(repo)),
    )


def _vendors() -> list[str]:
    """The builder and, if there is another, its reviewer. Those with a login come first."""
    found = sorted(
        registry.installed(),
        key=lambda kind: bool(registry.unavailable(Agent.model_validate({"kind": kind}))),
    )
    return found[:2] or [VENDORS[0]]


def _toml(value: str | tuple[str, ...]) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"  # reads better than escapes
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
