"""A change to the checks, or to what steers the agents, is an exception. Some files no task may change."""

import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator

from teamgate_gates import links, scripts, settings
from teamgate_gates.change import SYMLINK, Blob, Change, FileChange, Finding, content
from teamgate_gates.paths import is_glob, is_test_path, matches
from teamgate_gates.runner import Runner

# Letter case is ignored throughout, because some file systems ignore it.
_OURS = re.compile(r"^\.(teamrc|teamgate)(/|$)|(^|/)\.git(/|$)", re.IGNORECASE)
_INSTRUCTIONS = re.compile(
    r"""(^|/)( (claude|agents|gemini)(\.local|\.override)?\.md
             | \.(claude|codex|gemini|agents|cursor|windsurf|clinerules|opencode|mcp\.json)
             | \.(cursor|windsurf)rules | \.geminiignore | opencode\.jsonc?
             | \.github/(copilot-instructions\.md|instructions) )(/|$)""",
    re.VERBOSE | re.IGNORECASE,
)
_CHECKS = re.compile(
    r"""(^|/)(
        # Task runners
          (gnu)?makefile(\.(am|in|inc|common))? | [^/]*\.mk | \.?justfile | taskfile(\.dist)?\.ya?ml
        | rakefile | (turbo|nx)\.json
        # Python
        | conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py
        | (site|user)customize(\.\w+|/.*)
        | [^/]*\.pth | [^/]*\.(dist|egg)-info/entry_points\.txt | \.coveragerc | \.?ruff\.toml | \.flake8
        | \.?pylintrc(\.toml)? | \.?mypy\.ini | pyrightconfig\.json | (ty|pyrefly)\.toml | \.isort\.cfg
        | \.importlinter | \.bandit
        # JavaScript
        | (jest|vitest|playwright|cypress|karma|ava|wdio|eslint|prettier|stylelint|babel|lint-staged)
          ([.-][\w-]+)?\.(conf|config|workspace|setup)(\.[\w-]+)?\.(json|[cm]?[jt]s)
        | setuptests\.[jt]sx? | [jt]sconfig(\.[\w.-]+)?\.json | biome\.jsonc? | mocha\.opts | jasmine\.json
        | \.(mocha|eslint|oxlint|prettier|stylelint|babel|swc|nyc|c8|tap|lintstaged|npm|yarn)rc(\.\w+)?
        | \.(eslint|prettier|stylelint)ignore | bunfig\.toml | \.pnpmfile\.cjs
        # Rust, Go and others
        | \.cargo(/config(\.toml)?)? | \.?(clippy|rustfmt)\.toml | nextest\.toml | rust-toolchain(\.toml)?
        | \.golangci\.\w+ | staticcheck\.conf | \.rspec | \.rubocop\.yml | phpunit\.xml(\.dist)?
        | \.shellcheckrc
        # CI and git
        | \.github | \.(gitlab-ci|travis|drone|woodpecker|pre-commit-config)\.ya?ml | jenkinsfile
        | (azure|bitbucket)-pipelines\.ya?ml | \.?lefthook(-local)?\.\w+ | \.gitattributes | \.gitmodules
        | ( \.(github|gitea|forgejo)/(workflows|actions) | \.(ci|circleci|buildkite|woodpecker|husky|githooks)
        # Installed tools, which a committed file would replace
          | \.venv | node_modules/\.bin | __pycache__ )(/.*)?
    )/?$""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_TOP_LEVEL_MODULE = re.compile(r"(\w+)(\.py[cd]?|(\.[\w-]+)?\.so|/__(init|main)__\.pyc?)")
_RUNNERS = re.compile(
    r"(_?pytest|unittest|doctest|pluggy|nose2|tox|nox|mypy|ruff|flake8|pylint)(\.pyc?$|/|$)"
)
_VITE = re.compile(r"(^|/)vite\.config\.[cm]?[jt]s$")
_ROOT_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", "GEMINI.md")
# Not `@README.md`, which is often imported and is a page for people first.
_IMPORT = re.compile(r"(?<!\S)@(?!(?:\./)?README\.)([\w./-]+\.md)\b")
_MANUAL_PAGE = re.compile(r"^docs?/([\w-]+/)*agents\.md$")
_ASIDE = re.compile(
    r"(?:[^/]+/)*?(docs?|documentation|_?examples?|samples?|demos?|tutorials?)/", re.IGNORECASE
)
_ALWAYS_READ = re.compile(r"(^|/)\.git(attributes|modules)$|\.mk$", re.IGNORECASE)
_READ_BY_LINTERS = re.compile(r"(ruff|eslint|prettier|biome|pylint)[^/]*$", re.IGNORECASE)
_UNFOLLOWED = {"tox": "tox.ini", "nox": "noxfile.py", "just": "justfile", "task": "Taskfile.yml"}
_LOADED_BY_PYTEST = re.compile(r"(^|/)conftest\.py$", re.IGNORECASE)
_FORGE = re.compile(r"\.(git(hub|ea|lab|attributes|modules)|forgejo|circleci|travis|pre-commit|husky)")
_A_CHECK = re.compile(r"check|verif|valid|test|spec|smoke|lint|accept|e2e|bench|\.(ba)?sh$", re.IGNORECASE)


def is_forbidden(path: str, protected: Iterable[str]) -> bool:
    """No task may change it."""
    path = path.removeprefix("./")
    return bool(_OURS.search(path)) or matches(protected, path)


def is_instruction(path: str) -> bool:
    """It steers an agent CLI."""
    return bool(_INSTRUCTIONS.search(path)) and not _MANUAL_PAGE.search(path)


def instruction_sources(tree: Callable[[str], Blob | None]) -> set[str]:
    """The files that the root's instruction files link to or import with `@path`, at any remove."""
    found, pending = set[str](), [*_ROOT_INSTRUCTIONS]
    while pending and len(found) < 100:
        path = pending.pop()
        if path in found or path.partition("/")[0] in ("", ".", ".."):
            continue
        found.add(path)
        blob = tree(path)
        text = content(blob).decode(errors="replace")
        names = [text] if blob and blob.mode == SYMLINK else _IMPORT.findall(text)
        pending += (posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in names)
    return found


def is_guarded(path: str, protected: Iterable[str]) -> bool:
    """By its name alone. The lead cannot grant it."""
    shadows = _RUNNERS.match(path.removeprefix("./"))
    return is_forbidden(path, protected) or is_instruction(path) or bool(_CHECKS.search(path) or shadows)


def check(change: Change) -> Iterator[Finding]:
    run = scripts.run_by(change.permissions.commands, change.before)
    if makefile := links.resolve(change.before, "Makefile"):
        run.files |= {makefile} - {"Makefile"}
    # A task may write its own check, and a check may run the product. But no task rewrites another's check.
    if suspects := {file.path for file in change.files if file.old and _A_CHECK.search(file.path)}:
        for command in change.permissions.verify:
            run.files |= suspects & scripts.run_by([command], change.before).files
    linked, roles = instruction_sources(change.before), {}
    for file in change.files:
        if is_forbidden(file.path, change.permissions.protected):
            yield Finding(file.path, "No task may change this file. Undo your change.")
        elif role := _role(change, file, run, linked):
            roles[file.path] = role
    for path, role in roles.items():
        is_named = _is_named(change.permissions.named, path)
        yield Finding(path, f"This file {role}", kind="guarded", is_named=is_named)


def check_settings(change: Change) -> list[FileChange]:
    """The changed files that bear on how the gates' commands run. A forge's CI and agents' files do not."""
    run = scripts.run_by(change.permissions.commands, change.before)
    return [
        file
        for file in change.files
        if run.runs(file.path)
        or (not is_instruction(file.path) and not _FORGE.match(file.path) and _role(change, file, run, set()))
    ]


def _is_named(named: Iterable[str], path: str) -> bool:
    """By its own path, or by a folder that holds only such files, as `.github/workflows/` does."""
    for pattern in (pattern.removeprefix("./") for pattern in named):
        fixed = re.split(r"[*?]", pattern)[0].rpartition("/")[0] if is_glob(pattern) else pattern.strip("/")
        if pattern == path or (matches([pattern], path) and is_guarded(fixed, ())):
            return True
    return False


def _role(change: Change, file: FileChange, run: scripts.Scripts, linked: set[str]) -> str | None:
    if is_instruction(file.path) or file.path in linked:
        return "steers the agents"
    if run.runs(file.path):
        return "is run by the checks"
    if _is_out_of_reach(change, file.path, run):
        return None
    if _CHECKS.search(file.path):
        return "defines the checks"
    if _shadows(change, file, run):
        return "would be imported in place of a module that the checks use"
    if _VITE.search(file.path) and re.search(rb"\btest\b", content(file.old) + content(file.new)):
        return "holds the settings of the test runner"
    if settings.has_checks(file.path):
        keys = settings.changed_checks(file.path, content(file.old), content(file.new), run.npm)
        return f"changes what defines the checks ({', '.join(keys)})" if keys else None
    return None


def _is_out_of_reach(change: Change, path: str, run: scripts.Scripts) -> bool:
    """It lies in a folder of docs or examples that no check enters, so it defines none of ours."""
    if not (aside := _ASIDE.match(path)) or _ALWAYS_READ.search(path):
        return False
    above = path[: aside.start(1)]
    if is_test_path(above) or re.search(r"(^|/)(\.[^/]+|src|lib)/", above):
        return False
    entered = settings.members(lambda name: content(change.before(name)))
    verify = scripts.run_by(change.permissions.verify, change.before).commands
    entered += (word for words in (*run.commands, *verify) for word in words)
    for name in (name for tool, name in _UNFOLLOWED.items() if tool in entered):
        entered += re.findall(r"[\w./*-]+", content(change.before(name)).decode(errors="replace"))
    if _LOADED_BY_PYTEST.search(path):  # from wherever pytest looks for tests, and it then acts on them all
        roots = Runner(change).roots
        if not any(is_test_path(f"{root}/") for root in roots):
            return False
        entered += roots
    # A linter reads the settings in each folder below the one that it is given.
    if _READ_BY_LINTERS.search(path) and ("." in entered or matches(entered, path)):
        return False
    names = {name for each in entered for name in each.split("/")}
    return aside[1] not in names and not any(is_glob(each) and matches([each], path) for each in entered)


def _shadows(change: Change, file: FileChange, run: scripts.Scripts) -> bool:
    """`python -m` looks in the current folder first, for the runner and for all that it imports."""
    if file.old or not file.new:
        return False
    module = _TOP_LEVEL_MODULE.fullmatch(file.path)
    name = module[1] if module else file.path.partition("/")[0]
    if change.before(f"{name}/__init__.py"):
        return False
    if _RUNNERS.match(file.path):
        return True
    importable = module or (file.new.mode == SYMLINK and name == file.path)
    return bool(importable and run.modules and (name in run.modules or name in sys.stdlib_module_names))
