"""A goal becomes reviewed work with the real Claude Code in every role."""

import json
import subprocess
from collections import defaultdict

import tomli_w

from tests.support import clis
from tests.support.model_server import model_server
from tests.support.model_steps import Reply, Tool, Write
from tests.support.project import TEAMGATE

pytestmark = clis.needs_clis

GOAL = "Let every badger count the rooms of its burrow."
SLICE = {
    "id": "1",
    "title": "Count rooms",
    "description": "Done when ROOMS is 2.",
    "files": ["rooms.py", "tests/test_rooms.py"],
    "test_first": True,
}
TEST = "import os\nassert os.path.exists('rooms.py')\n"
FINDING = {"severity": "blocking", "file": "rooms.py", "line": 1, "claim": "OFF-BY-ONE"}
APPROVE = Reply({"verdict": "approve", "findings": []})
DONE = Reply({"status": "DONE"})
RESEARCHER = "You are a researcher"

# Each role is known by words of its prompt. Where two entries match, the later one counts.
SCRIPT = {
    "you have been given a goal": [Reply({"questions": ["Where are settings kept?"]})],
    RESEARCHER: [
        Tool("Grep", {"pattern": ".", "output_mode": "content"}),
        Tool("Glob", {"pattern": "**/*"}),
        Reply({"answers": ["IN-ONE-FILE"]}),
    ],
    ("You are the designer", "IN-ONE-FILE"): [Reply({"design": "ONE-CONSTANT"})],
    ("You review a design", "ONE-CONSTANT"): [APPROVE],
    ("Cut it into tasks", "ONE-CONSTANT"): [Reply({"tasks": [SLICE]})],
    "You are the tester": [Write("tests/test_rooms.py", TEST), DONE],
    "You are a teammate": [Write("rooms.py", "ROOMS = 2\n"), DONE],
    "You are the code reviewer": [Reply({"verdict": "request_changes", "findings": [FINDING]})],
    ("made a claim", "OFF-BY-ONE"): [Reply({"verdict": "refuted", "evidence": "rooms.py:1 SAYS-TWO"})],
    ("You are the code reviewer", "SAYS-TWO"): [APPROVE],
}


def conversations(requests):
    """The text of all requests, by the session that Claude Code says they belong to."""
    found = defaultdict(str)
    for request in requests:
        found[request.headers["x-claude-code-session-id"]] += json.dumps(request.headers) + request.text
    return list(found.values())


def test_a_goal_runs_to_ready_and_never_reaches_the_researcher(tmp_path_factory, own_home):
    folder = tmp_path_factory.mktemp("project")
    config = {
        "agents": {"main": clis.agent("claude")},
        "gate": [{"name": "tests", "run": "test ! -d tests || python3 tests/test_rooms.py"}],
        "review": [{"name": "code", "stage": "both"}],  # of a single task, it reads the change once
    }
    (folder / ".teamrc").write_text(tomli_w.dumps(config))
    (folder / "settings.py").write_text("THE_ONLY_SETTING = 1\n")
    (folder / "plans").mkdir()
    (folder / "plans/badger.md").write_text(f"# Badger rooms\n\n{GOAL}\n")
    with model_server() as model:
        for words, steps in SCRIPT.items():
            model.on(words, *steps)

        def run(*argv):
            env = clis.environment(own_home, model.url)
            done = subprocess.run([*model.prefix, *argv], cwd=folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run("sh", "-c", "git init -qb main && git add -A && git commit -qm 'Plan for the badger'")
        run(TEAMGATE, "run", "plans/badger.md")
        run(TEAMGATE, "verify", "team/badger")
        assert run("git", "diff", "--name-only", "main", "team/badger").split() == SLICE["files"]

    held = conversations(model.requests)
    assert len(held) == len(SCRIPT), "each role has a conversation of its own"
    (research,) = (text for text in held if RESEARCHER in text)
    assert "THE_ONLY_SETTING" in research, "its search of the whole checkout came back"
    assert "badger" not in research.lower()
    assert all(GOAL in text for text in held if text != research)
