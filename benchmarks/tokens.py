"""What a plan of four tasks on click costs in calls and tokens, through the real CLIs and a scripted model.

    python benchmarks/tokens.py [claude] [codex] [gemini]

It needs `make tools`, and a package index for click and for the release that it is compared with.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from genericpath import commonprefix
from pathlib import Path

import tomli_w

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support import clis
from tests.support.model_dialects import DIALECTS
from tests.support.model_server import model_server
from tests.support.model_steps import Reply, Say, Shell
from tests.support.project import TEAMGATE

ROOT = Path(__file__).parents[1]
RELEASE, LIBRARY, DEPENDENCY = "be0b855", "click==8.5.1", "humanize"
UV = clis.TOOLS / "toolchains/bin/uv"
CHARACTERS_PER_TOKEN = 4
GOAL = "Let options take a size, such as `--limit 10MB`, and show sizes in the same form."
FAULT = "parse_size takes a negative number"
PARSE = '''

def parse_size(text: str) -> int:
    """The number of bytes that a text such as ``10MB`` stands for."""
    units = {"GB": 10**9, "MB": 10**6, "KB": 10**3, "B": 1, "": 1}
    unit = next(each for each in units if text.upper().endswith(each))
    number = float(text[: len(text) - len(unit)])  # unchecked
    return int(number * units[unit])
'''
MEND = r"sed -i 's/  # unchecked/\n    if number < 0:\n        raise ValueError(text)/' src/click/utils.py"
TYPE = '''

class Size(ParamType):
    """A number of bytes, which may be given with a unit."""

    name = "size"

    def convert(self, value: t.Any, param: Parameter | None, ctx: Context | None) -> int:
        from .utils import parse_size

        try:
            return value if isinstance(value, int) else parse_size(value)
        except ValueError:
            self.fail(f"{value!r} is not a size.", param, ctx)
'''
FORMAT = '''

def format_size(size: int) -> str:
    """A number of bytes as people write it."""
    import humanize

    return humanize.naturalsize(size)
'''
# The title, the text, the file, what is added to it, and what its test asserts.
TASKS = [
    (
        "Parse sizes",
        "Add `parse_size(text)` beside `make_str`. It reads B, KB, MB and GB in any letter case.",
        "src/click/utils.py",
        PARSE,
        'click.utils.parse_size("2kb") == 2000',
    ),
    (
        "A parameter type for sizes",
        "Add a `ParamType` named `Size`, which fails as `IntParamType` does on a value that is no size.",
        "src/click/types.py",
        TYPE,
        'click.types.Size().convert("1MB", None, None) == 10**6',
    ),
    (
        "Show sizes",
        "Add `format_size(size)` beside `wrap_text`. Use humanize, and add it as a dependency.",
        "src/click/formatting.py",
        FORMAT,
        'click.formatting.format_size(2000) == "2.0 kB"',
    ),
    (
        "Export the type",
        "Make the new type public as `click.Size`.",
        "src/click/__init__.py",
        "from .types import Size as Size\n",
        "click.Size is click.types.Size",
    ),
]
MANIFESTS = ["pyproject.toml", "uv.lock"]
DONE = Reply({"status": "DONE"})


@dataclass
class Cost:
    calls: int
    prompts: int  # tokens that teamgate wrote, each prompt once
    sent: int  # in all requests, with the CLI's own text and the conversation so far
    new: int  # of those, after the longest start that an earlier request had too


def call(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def released(folder):
    if not (program := clis.TOOLS / f"release-{RELEASE}/bin/teamgate").exists():
        call("git", "archive", "--output", folder / "release.tar.gz", RELEASE, cwd=ROOT)
        call(sys.executable, "-m", "venv", program.parents[1])
        call(program.with_name("pip"), "install", folder / "release.tar.gz")
    return program


def library(folder):
    """With its dependencies installed. What `uv add` makes of its manifests is in `.venv/after`."""
    call(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary=:all:", LIBRARY, cwd=folder)
    with tarfile.open(next(folder.glob("click-*.tar.gz"))) as archive:
        archive.extractall(folder / "unpacked", filter="data")
    project = next((folder / "unpacked").iterdir()).rename(folder / "project")
    before = {name: (project / name).read_bytes() for name in MANIFESTS}
    call(UV, "add", "--no-sync", DEPENDENCY, cwd=project)
    call(UV, "sync", "--no-default-groups", "--group=tests", cwd=project)
    (project / ".venv/after").mkdir()
    for name, data in before.items():
        (project / name).rename(project / ".venv/after" / name)
        (project / name).write_bytes(data)
    (project / ".gitignore").write_text(".venv/\n__pycache__/\n.pytest_cache/\n")
    return project


def work(number):
    _, _, path, code, holds = TASKS[number]
    test = f"import click\n\n\ndef test_size_{number}():\n    assert {holds}\n"
    dependency = "cp .venv/after/* .\n" * (DEPENDENCY in code)
    return Shell(
        f"{dependency}cat >>{path} <<'END'\n{code}END\ncat >tests/test_size_{number}.py <<'END'\n{test}END"
    )


def plan():
    tasks = [
        {
            "id": str(number + 1),
            "title": title,
            "description": text,
            "files": [path, f"tests/test_size_{number}.py", *MANIFESTS * (DEPENDENCY in code)],
            "depends_on": [str(number)] * (number > 0),
        }
        for number, (title, text, path, code, _) in enumerate(TASKS)
    ]
    return tomli_w.dumps({"title": "Sizes", "description": GOAL, "task": tasks})


def start_afresh(project, home, model):
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Owner\nemail = owner@example.invalid\n")
    env = clis.environment(home, model.url) | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    if (project / ".git").exists():
        call("sh", "-c", "git reset -q --hard && git clean -qfd && rm -rf .git", cwd=project, env=env)
    return env


def under(teamgate, kind, project, home, **team):
    with model_server() as model:
        for number, (_, text, *_) in enumerate(TASKS):
            model.on(text, work(number), DONE)
        model.on(FAULT, Shell(MEND), DONE)
        model.on("request_changes", Reply({"verdict": "approve", "findings": []}))
        finding = {"severity": "blocking", "file": TASKS[0][2], "line": 1, "claim": FAULT}
        line = next(each for each in PARSE.splitlines() if "unchecked" in each)
        model.on(
            ("request_changes", f"+{line}"), Reply({"verdict": "request_changes", "findings": [finding]})
        )
        model.on("inconclusive", Reply({"verdict": "confirmed", "evidence": "Nothing checks the sign."}))
        env = start_afresh(project, home, model)
        gate = {
            "name": "tests",
            "run": ".venv/bin/python -m pytest -q tests -k 'size or formatting'",
        }
        (project / ".teamrc").write_text(
            tomli_w.dumps({"team": team, "agents": {"main": clis.agent(kind)}, "gate": [gate]})
        )
        (project / "sizes.toml").write_text(plan())
        call("sh", "-c", "git init -qb main && git add -A && git commit -qm Start", cwd=project, env=env)
        call(*model.prefix, teamgate, "run", "sizes.toml", cwd=project, env=env)
        return cost(model.requests, "## How to deliver your reply", "Here is what is new")


def by_hand(kind, project, home):
    """One conversation that gets the plan, makes the same edits, and mends the same fault."""
    with model_server() as model:
        model.on(GOAL, *map(work, range(len(TASKS))), Shell(MEND), Say("Done."))
        env = start_afresh(project, home, model)
        call("sh", "-c", "git init -qb main && git add -A && git commit -qm Start", cwd=project, env=env)
        provider = f'{{name="own",base_url="{model.url}/v1",env_key="OPENAI_API_KEY"}}'
        flags = {
            "claude": ["--print", "--allowedTools=Bash"],
            "codex": [
                "exec",
                "-sdanger-full-access",
                "-cmodel_provider=own",
                f"-cmodel_providers.own={provider}",
            ],
            "gemini": ["--approval-mode=yolo", "--skip-trust"],
        }[kind]
        (home / ".gemini").mkdir()
        (home / ".gemini/settings.json").write_text(
            '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'
        )
        agent = clis.agent(kind)
        call(
            *model.prefix,
            *agent["command"],
            *flags,
            f"--model={agent['model']}",
            input=plan(),
            cwd=project,
            env=env,
        )
        return cost(model.requests, GOAL)


def cost(requests, *marks):
    texts, prompts, calls = [], 0, 0
    for request in requests:
        body = json.loads(request.text)
        # In the order in which a provider's cache reads them.
        parts = ("tools", "system", "systemInstruction", "instructions", "messages", "input", "contents")
        texts.append("".join(strings([body.get(part) for part in parts])))
        dialect = next(each for each in DIALECTS if request.path.partition("?")[0].endswith(each.path))
        said = list(dialect.history(body))
        since = said[max((n + 1 for n, (who, _) in enumerate(said) if who == "model"), default=0) :]
        for prompt in [text for _, text in since if any(mark in text for mark in marks)][:1]:
            prompts, calls = prompts + len(prompt), calls + 1
    shared = (
        max((len(commonprefix([text, other])) for other in texts[:n]), default=0)
        for n, text in enumerate(texts)
    )
    sent = sum(map(len, texts))
    return Cost(calls, *(size // CHARACTERS_PER_TOKEN for size in (prompts, sent, sent - sum(shared))))


def strings(value):
    """All that a model reads. Ids and marks for the cache are not text."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if (
                key not in ("id", "call_id", "tool_use_id", "cache_control", "thoughtSignature", "type")
                and "metadata" not in key
            ):
                yield from strings(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from strings(inner)
    elif isinstance(value, str) and not value.startswith("x-anthropic-billing-header"):
        yield value


def measure(folder, kinds=("claude", "codex", "gemini")):
    """Rows for speed.py."""
    project, release = library(folder), released(folder)
    for kind in kinds:
        then = under(release, kind, project, folder / f"{kind}-release")
        now = under(TEAMGATE, kind, project, folder / f"{kind}-now", lookahead=True)  # as `init` writes it
        plain = by_hand(kind, project, folder / f"{kind}-plain")
        print(f"{kind}: the release {then}\n{kind}: now {now}\n{kind}: one conversation {plain}", flush=True)
        yield (
            f"{kind}, prompt tokens",
            "<=",
            0.5,
            now.prompts / then.prompts,
            f"{now.prompts:,}, the release {then.prompts:,}",
        )
        yield (
            f"{kind}, new text",
            "<=",
            2,
            now.new / plain.new,
            f"{now.new:,}, one conversation {plain.new:,}",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        for row in measure(Path(name), sys.argv[1:] or ("claude", "codex", "gemini")):
            print(f"{row[0]}: {row[3]:.2f} (at most {row[2]}); {row[4]}")
