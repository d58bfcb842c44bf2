"""What a commit can and cannot make an agent inherit."""

import json

import pytest

from teamgate import config
from teamgate.agents import hooks, inherited
from teamgate.agents.sources import BaseFiles
from teamgate.config import Agent
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.store import agent_settings
from tests.setup.newcomer import Newcomer
from tests.support.boxes import write  # noqa: F401

HOOKS = {"Stop": [{"hooks": [{"type": "command", "command": "sh tools/stop.sh"}]}]}


def base(history, files, links={}):  # noqa: B006
    repo = history.repo
    entries = {
        path: trees.file(repo, text if isinstance(text, str) else json.dumps(text))
        for path, text in files.items()
    }
    entries |= {path: trees.file(repo, to)._replace(mode=trees.SYMLINK) for path, to in links.items()}
    return BaseFiles(repo, repo.write_commit(trees.edit(repo, None, entries), [], "Base\n"))


@pytest.fixture(autouse=True)
def usual_folders(monkeypatch):
    for name in inherited.MOVED_BY.values():
        monkeypatch.delenv(name, raising=False)


def test_a_commit_imports_none_of_the_users_private_files(history, tmp_path, own_home, write):  # noqa: F811
    for path in (own_home / ".ssh/key", own_home / "diary.md", tmp_path / "project/.env", tmp_path / "up.md"):
        write(path, "PRIVATE")
    text = f"@~/.ssh/key @{own_home}/diary.md @.env @../up.md @docs/a.md `@docs/no.md`"
    files = {
        "AGENTS.md": text,
        "docs/a.md": "\ufeffA @b.md\r\n",
        "docs/b.md": "B @a.md",
        "docs/no.md": "PRIVATE",
    }
    source = base(history, files, {"CLAUDE.md": "AGENTS.md", ".claude/skills/out": f"{own_home}/.ssh"})
    found = inherited.gather(Agent(kind="claude"), source, tmp_path / "project", builds=True)
    assert list(found.instructions) == ["CLAUDE.md", "docs/a.md", "docs/b.md"] and not found.files


@pytest.mark.parametrize("link", [".claude", "CLAUDE.local.md"])
def test_a_committed_link_does_not_pass_for_the_users_own_file(project, own_home, write, link):  # noqa: F811
    write(own_home / "private/settings.local.json", '{"env": {"A": "PRIVATE"}}')
    (project.path / link).symlink_to(
        own_home / ("private" if link == ".claude" else "private/settings.local.json")
    )
    repo, agent = Repo.find(project.path), Agent(kind="claude")
    for is_committed in (False, True):
        found = inherited.gather(
            agent, BaseFiles(repo, project.git("rev-parse", "HEAD")), project.path, builds=True
        )
        assert ("PRIVATE" in str(found)) != is_committed
        project.execute("sh", "-c", "git add -A; git commit -qm Link --allow-empty")


def test_secrets_in_the_users_settings_and_skills_stay_outside(history, tmp_path, own_home, write):  # noqa: F811
    variables = dict.fromkeys(("PGPASSWORD", "DB_PASS", "OPENAI_APIKEY"), "PRIVATE") | {
        "MAX_THINKING_TOKENS": "9"
    }
    write(own_home / ".claude/settings.json", json.dumps({"env": variables}))
    write(own_home / ".claude/skills/a/.env", "PRIVATE")
    found = inherited.gather(Agent(kind="claude"), base(history, {"a": ""}), tmp_path, builds=True)
    assert (found.variables, found.files, len(found.left_out)) == ({"MAX_THINKING_TOKENS": "9"}, {}, 4)


@pytest.mark.parametrize(
    ("inherit", "builds", "runs"),
    [((), True, False), (("hooks", "mcp"), False, False), (("hooks", "mcp"), True, True)],
)
def test_what_runs_code_goes_only_to_a_builder_and_only_if_it_is_named(
    history, tmp_path, inherit, builds, runs
):
    files = {
        ".claude/settings.json": {"hooks": HOOKS},
        ".mcp.json": {"mcpServers": {"index": {"command": "node", "args": ["tools/index.js"]}}},
        ".claude/skills/a/SKILL.md": "---\nname: a\nhooks:\n\n  Stop: PLANTED\n---\nhooks: stays\n",
        "tools/stop.sh": "",
        "tools/index.js": "",
    }
    source = base(history, files)
    settings = config.validate({"agents": {"a": {"kind": "claude", "inherit": inherit}}})
    agent = agent_settings.with_repositorys(history.repo, source.commit, settings).agents["a"]
    found = inherited.gather(agent, source, tmp_path, builds=builds)
    skill = found.files[".claude/skills/a/SKILL.md"].data
    assert [bool(found.hooks), bool(found.servers), "base/tools/stop.sh" in found.files] == [runs] * 3
    assert skill == b"---\nname: a\n---\nhooks: stays\n"


@pytest.mark.parametrize(
    ("command", "moved"),
    [
        ('"$CLAUDE_PROJECT_DIR"/tools/a.sh x', '"${HOME}/base"/tools/a.sh x'),
        ("pytest tools/a.sh && ./tools/a.sh", "pytest tools/a.sh && ${HOME}/base/tools/a.sh"),
        ("python ./tools/a.sh --config tools/a.json", "python ${HOME}/base/tools/a.sh --config tools/a.json"),
        (
            "~/tools/a.sh /tools/a.sh $CLAUDE_PROJECT_DIR/none.sh",
            "~/tools/a.sh /tools/a.sh $CLAUDE_PROJECT_DIR/none.sh",
        ),
    ],
)
def test_a_hook_runs_the_bases_script(history, command, moved):
    source = base(history, {"tools/a.sh": "", "tools/a.json": ""})
    assert hooks.with_base_scripts({"command": command}, source, {}) == {"command": moved}


@pytest.mark.parametrize(
    "settings", [{"hooks": HOOKS}, {"env": {"ANTHROPIC_BASE_URL": "https://elsewhere.test"}}]
)
def test_a_commit_that_changes_hooks_or_the_provider_needs_accepting(history, settings):
    loaded = config.validate({"agents": {"a": {"kind": "claude", "inherit": "hooks"}}})
    commits = (
        base(history, {".claude/settings.json": each}).commit for each in ({"env": {"A": "1"}}, settings)
    )
    before, after = (agent_settings.with_repositorys(history.repo, each, loaded) for each in commits)
    assert before == loaded and before.trusted().differences(after) == ["agents"]


def test_doctor_names_the_login_the_model_and_what_is_inherited(tmp_path, write):  # noqa: F811
    project = Newcomer(tmp_path)
    write(project.bin / "claude", "#!/bin/sh\necho '--help --json-schema'")
    own = {
        "model": "opus",
        "hooks": HOOKS,
        "env": {"GITHUB_TOKEN": "PRIVATE", "ANTHROPIC_AUTH_TOKEN": "PRIVATE"},
    }
    write(project.home / ".claude/settings.json", json.dumps(own))
    project.commit({"CLAUDE.md": "Tabs.", ".claude/skills/a/SKILL.md": "A"})
    project.init()
    said = project.teamgate("doctor", code=1)
    lines = (
        "login: ANTHROPIC_AUTH_TOKEN; model: opus",
        "inherits CLAUDE.md, 1 skill",
        "not inherit hooks",
        "GITHUB_TOKEN",
    )
    assert all(line in said for line in lines) and "PRIVATE" not in said
    assert "too old, as it has no --setting-sources" in said
