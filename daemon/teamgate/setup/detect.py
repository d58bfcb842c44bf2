"""All that `init` finds in a project: its checks, and where its plans are."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from teamgate.config import Config
from teamgate.plan.model import unique
from teamgate.setup.checks import go, hooks, node, python, rust
from teamgate.setup.survey import Checks, Survey

LANGUAGES = {"python": python, "node": node, "rust": rust, "go": go}
NOT_THE_PRODUCT = re.compile(r"\..*|docs?|examples?|samples?|vendor|third.party|tests?|fixtures|templates?")
PLAN_FOLDERS = ("plans", "docs/plans", "docs/superpowers/plans", ".claude/plans", ".cursor/plans")
TOOLS_PLANS = (
    "specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    "openspec/changes/*/tasks.md",
    ".taskmaster/tasks/tasks.json",
    "prd.json",
    "scripts/ralph/prd.json",
)


def checks(survey: Survey, hooks_folder: Path) -> Checks:
    found = {
        label: each
        for language, module in LANGUAGES.items()
        for label, each in _at_root_or_below(survey, language, module.find, module.MARKERS)
    }
    enter = "".join(each.enter for each in sorted(found.values(), key=lambda each: "=" not in each.enter))
    made, hooked = _make_targets(survey, enter), hooks.find(survey, hooks_folder, enter)
    gates = {
        name if len(found) == 1 else f"{label} {name}": run
        for label, each in found.items()
        for name, run in each.gates.items()
        if name not in made  # the Makefile is the project's own word on how it is checked
    }
    parts = [*found.values(), hooked]
    return Checks(
        # Gates run in this order, and tests take longest.
        dict(sorted((hooked.gates | gates | made).items(), key=lambda gate: gate[0].endswith("tests"))),
        unique(command for each in parts for command in each.setup),
        unique(path for each in parts for path in each.share),
        unique(path for each in parts for path in each.cache),
    )


def plans(survey: Survey) -> tuple[str, ...]:
    """Folders in use come first, as `teamgate new` writes to the first."""
    folders = (f"{folder}/*.md" for folder in PLAN_FOLDERS if survey.named(f"{folder}/*.md"))
    tools = (each for each in TOOLS_PLANS if survey.named(each) or _is_set_up(survey, each))
    return unique([*folders, *Config.model_fields["plans"].default, *tools])


def _is_set_up(survey: Survey, pattern: str) -> bool:
    """Whether the tool is in use, though it has written no plan yet."""
    top = pattern.partition("/")[0]
    return top not in ("scripts", pattern) and (survey.root / top.replace("specs", ".specify")).is_dir()


def _at_root_or_below(
    survey: Survey, language: str, find: Callable[[Survey], Checks], markers: tuple[str, ...]
) -> Iterator[tuple[str, Checks]]:
    if (at_root := find(survey)).gates:
        yield language, at_root
        return
    manifests = map(PurePosixPath, survey.named(*(f"*/{marker}" for marker in markers)))
    for folder in unique(path.parts[0] for path in manifests if len(path.parts) == 2):
        if not NOT_THE_PRODUCT.fullmatch(folder) and (inner := find(survey.within(folder))).gates:
            enter = f"cd {shlex.quote(folder)} && "
            gates = {name: enter + run for name, run in inner.gates.items()}
            setup = tuple(f"({enter}{command})" for command in inner.setup)
            label = re.sub(r"\W", "_", folder)[:40]
            yield f"{label} {language}", replace(inner, gates=gates, setup=setup, enter="")


def _make_targets(survey: Survey, enter: str) -> dict[str, str]:
    text = survey.text("GNUmakefile", "Makefile", "makefile")
    targets = " ".join(re.findall(r"^(\w[\w .-]*):(?!:?=)", text, re.MULTILINE)).split()
    gates = {"lint": "lint", "types": "typecheck", "tests": "test" if "test" in targets else "check"}
    return {name: f"{enter}make {target}" for name, target in gates.items() if target in targets}
