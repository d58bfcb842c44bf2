import pytest

from teamgate.cli.main import PRESETS
from tests.support.project import wait_for

# Writes one file in the first place that the task owns.
FILL = """
place=$(sed -n 's/^Files: `\\([^`]*\\)`.*/\\1/p' plans/work.md | sed -n "${TASK}p")
case $place in */) place=${place}findings.md ;; esac
mkdir -p "$(dirname "$place")"; echo "by task $TASK" >"$place"
"""


def start(project, preset):
    project.teamgate("new", "work", "--preset", preset)
    lines = (project.path / "plans/work.md").read_text().splitlines(keepends=True)
    project.commit({"plans/work.md": "".join(line for line in lines if not line.startswith("draft:"))})
    project.cast("build", FILL)


def run(project, code=0):
    return project.run(code, plan="plans/work.md")


def test_unedited_starters_are_valid_and_start_nothing(project):
    project.teamgate("up")
    for preset in PRESETS:
        assert f"plans/{preset}.md" in project.teamgate("new", f"my-{preset}", "--preset", preset).replace(
            "my-", ""
        )
    project.git("add", "plans")
    project.git("commit", "--quiet", "--message=Drafts")
    wait_for(lambda: project.teamgate("status").count("draft") >= len(PRESETS))
    assert project.status()["runs"] == []


def test_it_never_overwrites(project):
    project.write({"plans/work.md": "mine"})
    assert "already there" in project.teamgate("new", "work", code=2)
    assert (project.path / "plans/work.md").read_text() == "mine"


@pytest.mark.parametrize("name", ["../up", "two words", "README", ""])
def test_a_name_that_could_not_run_is_refused(project, name):
    project.teamgate("new", name, code=2)
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("plans", "path"),
    [
        (["todo/*.toml", "docs/plans/**/*.md"], "docs/plans/work.md"),
        (["specs/*/tasks.md"], "specs/work/tasks.md"),
        (["PLAN.md", "todo/"], "todo/work.md"),
    ],
)
def test_it_writes_where_plans_are_looked_for(project, plans, path):
    project.configure(plans=plans)
    assert f"Wrote ../{path}" in project.teamgate("new", "work", cwd=project.path / "lib")
    assert (project.path / path).is_file()


def test_the_plain_starter_runs(project):
    start(project, "plan")
    run(project)
    assert project.landed()[2:] == ["3"]


def test_a_goal_is_researched_designed_and_sliced(project):
    start(project, "goal")
    project.reply("questions", {"questions": ["Where is the core?"]})
    project.reply("research", {"answers": ["In lib."]})
    project.reply("design", {"design": "One more part."})
    project.cast("design-review", "accept")
    task = {
        "id": "1",
        "title": "Add it",
        "description": "A part.",
        "files": ["lib/part_1.py"],
        "depends_on": [],
    }
    project.reply("slices", {"tasks": [task]})
    project.cast("build", "build")
    run(project)
    assert [call.phase for call in project.calls()[:5]] == [
        "questions",
        "research",
        "design",
        "design-review",
        "slices",
    ]


def test_the_layers_are_built_at_once_by_their_specialists(project):
    start(project, "layers")
    for task in (2, 3, 4):
        meet = "; ".join(f"until test -e $STAGE/signals/{other}; do sleep 0.02; done" for other in (2, 3, 4))
        project.cast("build", f"signal {task}; {meet}\n{FILL}", task=task)
    run(project)
    for task, charter in (
        (2, "what the user sees"),
        (3, "the logic and the storage"),
        (4, "Write tests from"),
    ):
        assert charter in project.calls("build", task)[0].prompt
    assert project.landed()[::4] == ["1", "5"]


def test_research_ends_in_the_leads_answer_and_hypotheses_are_explored_apart(project):
    start(project, "research")
    for task in (1, 2, 3):
        project.cast("build", f"test -e research || signal apart-{task}\n{FILL}", task=task)
    run(project)
    assert all(project.signalled(f"apart-{task}") for task in (1, 2, 3))
    assert project.show("research/work/README.md") == "by task 5"
    assert "Trust no conclusion" in project.calls("build", 4)[0].prompt
    assert "Weigh the evidence" in project.calls("build", 5)[0].prompt


def test_an_optimization_lands_only_with_an_approved_approach_and_a_gain(project):
    project.commit({"src/delay": "0.12\n"})
    start(project, "optimize")
    project.cast("build", "mkdir benchmarks; echo 'sleep $(cat src/delay)' >benchmarks/work.sh", task=1)
    project.reply("propose", {"approach": "Wait less."})
    project.reply("approach", {"verdict": "approve"})
    project.cast("build", "echo 0 >src/delay", task=2)
    run(project)
    assert [call.phase for call in project.calls(task=2)][:3] == ["propose", "approach", "build"]
    gates = {gate["name"]: gate["result"] for gate in project.note("team/work")["gate"]}
    assert gates["benchmark"] == "pass"
