"""`teamgate run` with the real programs."""

import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w

from tests.support import clis
from tests.support.model_server import model_server
from tests.support.model_steps import Reply, Shell, Write

pytestmark = clis.needs_clis

TEAMGATE = Path(sys.executable).with_name("teamgate")
PLAN = {"title": "One", "task": [{"id": "1", "title": "A", "description": "SPEC-1", "files": ["a.py"]}]}
FINDING = {"severity": "blocking", "file": "a.py", "line": 1, "claim": "TOO-SMALL"}


@pytest.mark.parametrize(("builder", "judge"), [("claude", "claude"), ("codex", "gemini"), ("acp", "codex")])
@pytest.mark.slow
def test_plan_goes_through_a_fix_round_to_ready(tmp_path, own_home, builder, judge):
    config = {
        "agents": {"builder": clis.agent(builder), "judge": clis.agent(judge)},
        "gate": [{"name": "tests", "run": "test -f a.py"}],
        "review": [{"name": "code", "agent": "judge", "stage": "both"}],
    }
    (tmp_path / ".teamrc").write_text(tomli_w.dumps(config))
    (tmp_path / "plan.toml").write_text(tomli_w.dumps(PLAN))
    with model_server() as model:
        model.on("SPEC-1", Write("a.py", "A = 1\n"), Reply({"status": "DONE"}))
        model.on("TOO-SMALL", Shell("echo 'A = 2' >a.py"), Reply({"status": "DONE"}))
        model.on(("verdict", "+A = 1"), Reply({"verdict": "request_changes", "findings": [FINDING]}))
        model.on(("refuted", "TOO-SMALL"), Reply({"verdict": "confirmed", "evidence": "It is 1."}))
        model.on(("verdict", "+A = 2"), Reply({"verdict": "approve", "findings": []}))

        def run(*argv):
            env = clis.environment(own_home, model.url)
            done = subprocess.run(
                [*model.prefix, *argv], cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run("sh", "-c", "git init -qb main && git add -A && git commit -qm Plan")
        run(TEAMGATE, "run", "plan.toml")
        assert run("git", "show", "team/plan:a.py") == "A = 2\n"
