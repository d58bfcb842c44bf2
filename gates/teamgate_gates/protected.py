"""A task cannot change the checks that judge it, nor what steers the agents."""

import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator

from teamgate_gates import scripts, settings
from teamgate_gates.change import SYMLINK, Blob, Change, FileChange, Finding, content
from teamgate_gates.paths import matches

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
    """Only the human can hand it to a task, if anyone can."""
    shadows = _RUNNERS.match(path.removeprefix("./"))
    return is_forbidden(path, protected) or is_instruction(path) or bool(_CHECKS.search(path) or shadows)


def check(change: Change) -> Iterator[Finding]:
    named = {path.removeprefix("./") for path in change.permissions.files}
    run = scripts.run_by(change.permissions.commands, change.before)
    if (makefile := change.before("Makefile")) and makefile.mode == SYMLINK:
        run.files.add(posixpath.normpath(content(makefile).decode(errors="replace")))
    # A task may write its own check, and a check may run the product. But no task rewrites another's check.
    if suspects := {file.path for file in change.files if file.old and _A_CHECK.search(file.path)}:
        for command in change.permissions.verify:
            run.files |= suspects & scripts.run_by([command], change.before).files
    linked = instruction_sources(change.before)
    for file in change.files:
        if is_forbidden(file.path, change.permissions.protected):
            yield Finding(file.path, "No task may change this file. Undo your change.")
        elif file.path not in named and (role := _role(change, file, run, linked)):
            yield Finding(file.path, f"This {role}, and the plan does not name this path. Undo that change.")


def _role(change: Change, file: FileChange, run: scripts.Scripts, linked: set[str]) -> str | None:
    if is_instruction(file.path) or file.path in linked:
        return "steers the agents"
    if _CHECKS.search(file.path):
        return "defines the checks"
    if file.path in run.files:
        return "is run by the checks"
    if _shadows(change, file, run):
        return "would be imported in place of a module that the checks use"
    if _VITE.search(file.path) and re.search(rb"\btest\b", content(file.old) + content(file.new)):
        return "holds the settings of the test runner"
    if settings.has_checks(file.path):
        keys = settings.changed_checks(file.path, content(file.old), content(file.new), run.npm)
        return f"changes what defines the checks ({', '.join(keys)})" if keys else None
    return None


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
