"""Refusals, private objects and secrets, through whole runs."""

import pytest

from tests.setup.newcomer import needs_sandbox
from tests.support.own_network import web_server
from tests.support.project import GREEN, part

NEEDS_HOST = "test ! -e lib/part_1.py || curl -sf http://public.test"
LINE = 'put `hosts = ["public.test"]` under [sandbox]'
TOKEN = "ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"


@pytest.mark.own_network
def test_a_refusal_costs_no_round_and_its_line_ends_the_block(project):
    project.configure(check=NEEDS_HOST, team={"rounds": 1})
    project.plan(part(1))
    with web_server(port=80):
        project.run(code=1)
        _, second = project.calls("build")
        assert LINE in second.prompt and LINE in project.teamgate("status")
        project.configure(check=NEEDS_HOST, team={"rounds": 1}, sandbox={"hosts": ["public.test"]})
        project.teamgate("retry", "work")
        project.run()
    assert len(project.calls("build")) == 2 and "refused" not in project.teamgate("status")


@pytest.mark.own_network
def test_a_refusal_that_the_gate_does_without_excuses_no_fault(project):
    project.configure(check=f"curl -s http://public.test >/dev/null; {GREEN}", team={"rounds": 2})
    project.cast("build", "echo broken >lib/core.txt")
    project.plan(part(1, "lib/core.txt"))
    project.run(code=1)
    assert "after 2 rounds" in project.summary()["tasks"][0]["reason"]
    assert not any("refused" in call.prompt for call in project.calls("build"))


@pytest.mark.own_network
def test_a_check_that_was_red_anyway_keeps_its_rounds(project):
    project.plan(part(1, verify=["curl -s http://public.test; grep -q '= 3' lib/part_1.py"]))
    project.run()


def test_git_shows_the_tags_and_the_plans_branch(project):
    project.git("tag", "--annotate", "--message=One", "v1.0")
    project.git("tag", "elsewhere", project.git("commit-tree", "-m", "Other", "HEAD^{tree}"))
    look = 'git describe | grep ^v1.0- && test "$(git tag)" = v1.0 && git diff --stat main...HEAD'
    project.configure(check=f"{look} && git rev-parse origin/main")
    project.cast("build", "git describe || exit 1; build; save")
    project.plan(part(1))
    project.run()


def test_a_secret_in_a_commit_message_is_on_no_branch(project):
    project.cast("build", f"build; save 'Tried it with {TOKEN}'")
    project.plan(part(1))
    project.run()
    assert TOKEN not in on_branches(project)


@pytest.mark.own_network
def test_an_agent_that_cannot_reach_its_provider_pauses_the_run(project):
    project.cast("build", "curl -sf http://public.test || exit 1; build; save")
    project.plan(part(1))
    with web_server(port=80):
        assert LINE in project.run(code=None) and project.summary()["state"] == "paused"
        project.configure(sandbox={"hosts": ["public.test"]})
        project.run()
    assert project.summary()["tasks"][0]["rounds"] == 1


@needs_sandbox
def test_teammates_and_gates_get_the_history_and_no_other_object(project):
    project.commit({"old.txt": "IN-THE-HISTORY"})
    project.git("rm", "--quiet", "old.txt")
    project.commit({"private.txt": "PRIVATE-AMENDED"})
    project.commit({"private.txt": "public"}, "--amend")
    project.execute(
        "sh",
        "-c",
        "git switch -qc other && echo PRIVATE-BRANCH >b && git add b && git commit -qm b && git switch -q -",
    )
    project.execute(
        "sh", "-c", "echo PRIVATE-STASHED >.env && git stash -q --all && git stash pop -q && git gc -q"
    )
    look = f"git fsck --connectivity-only && git cat-file --batch-all-objects --batch >>{project.stage}/seen"
    project.configure(check=look)
    project.cast("build", f"{look} || exit 1; build; save")
    project.plan(part(1), part(2, needs=[1]))
    project.run()
    seen = (project.stage / "seen").read_bytes()
    assert b"IN-THE-HISTORY" in seen and b"PRIVATE-" not in seen


def on_branches(project):
    return project.git("log", "--branches", "--patch")


def test_a_secret_is_on_no_branch_while_it_is_rejected_or_after_it_is_taken_out(project):
    project.configure(team={"rounds": 2})
    project.cast("build", f"echo 'key = \"{TOKEN}\"' >lib/part_1.py; save", round=1)
    project.cast(
        "build", "hold second; echo 'key = 1' >lib/part_1.py; echo broken >lib/core.txt; save", round=2
    )
    project.plan(part(1, "lib/core.txt"))
    with project.start("run", "plans/work.toml") as running:
        project.wait_at("second")
        assert TOKEN not in on_branches(project)
        project.release("second")
        running.communicate()
    assert TOKEN not in on_branches(project)
    assert project.git("show", "teammate/work/1:lib/part_1.py") == "key = 1"


def test_the_final_stage_trusts_nothing_that_an_earlier_gate_left_in_a_cache(project):
    project.commit({".gitignore": "built/\n"})
    check = f"mkdir -p built; ls built >>{project.stage}/found; touch built/left"
    project.configure(check=check, sandbox={"cache": ["built"]}, limits={"gates": 1})
    project.plan(part(1))
    project.run()
    assert (project.stage / "found").read_text() == ""
