"""Starter plans."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from string import Template

from teamgate.config import FILE, Config
from teamgate.errors import UserError
from teamgate.git.plan_files import is_plan
from teamgate.git.repo import Repo
from teamgate.plan.names import plan_name, safe_name
from teamgate.store import summary
from teamgate_templates import FOLDER


def write(repo: Repo, config: Config, name: str, preset: str) -> str:
    """Returns the new plan's path."""
    if safe_name(name) != name:
        raise UserError(
            f"{name!r} cannot name a branch; use letters, digits and hyphens, as in token-refresh"
        )
    if repo.ref(summary.RUNS + name):
        raise UserError(
            f"there is a run named {name}; choose another name, or free it: `teamgate clean {name}`"
        )
    if (path := next(_places(config, name), None)) is None:
        raise UserError(
            f"`plans` in {FILE} would not take {name}.md for a plan; "
            'choose another name, or add a pattern such as "plans/*.md"'
        )
    title = name.replace("-", " ").replace("_", " ").capitalize()
    text = Template((FOLDER / "starters" / f"{preset}.md").read_text()).substitute(name=name, title=title)
    try:
        (repo.project / path).parent.mkdir(parents=True, exist_ok=True)
        with (repo.project / path).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError as error:
        raise UserError(f"{error.filename} is already there; edit it, or choose another name") from error
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}; mend that, or `plans` in {FILE}") from error
    return path


def _places(config: Config, name: str) -> Iterator[str]:
    for pattern in config.plans:
        pattern = pattern.removeprefix("./").strip("/").replace("**/", "").removesuffix("/**")
        for path in (pattern.replace("*", name, 1), f"{pattern.removesuffix('/*')}/{name}.md"):
            parts = PurePosixPath(path).parts
            is_plain = ".." not in parts and not any(
                "*" in part or part.endswith(".md") for part in parts[:-1]
            )
            if path.endswith(".md") and is_plain and is_plan(config, path) and plan_name(path) == name:
                yield path
