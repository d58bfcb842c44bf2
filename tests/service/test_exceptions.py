"""Whole runs in which honest work needs more than its plan foresaw."""

import json
import shlex

from tests.support.project import part

SUITE = "def test_one():\n    assert 1 + 1 == 2\n\n\ndef test_two():\n    assert len('ab') == 2\n"
DROP_A_TEST = "build; sed -i 1,4d tests/test_sums.py; echo four >>notes.md; save"


def report(project):
    return json.loads(project.teamgate("report", "work", "--json", code=None))


def follow_the_advice(project):
    [blocked] = (task for task in project.summary()["tasks"] if task["state"] == "blocked")
    assert f"Then: {blocked['command']}" in project.teamgate("status")
    project.teamgate(*shlex.split(blocked["command"])[1:])
    project.run()


def test_exceptions_reach_the_judges_the_note_verify_and_the_top_of_the_report(project):
    project.commit({"tests/test_sums.py": SUITE, ".teamgate/templates/review.md": "Be strict.\n"})
    project.cast("build", f"""{DROP_A_TEST}; say '{{"status": "DONE", "summary": "TRUST ME"}}'""")
    project.cast("review", "allow_all")
    project.reply("skeptic", {"verdict": "refuted", "evidence": "the task drops it"})
    project.plan(part(1, "tests/"))
    project.run()
    _, review, skeptic = project.calls()
    assert all(each["id"] in review.prompt for each in review.brief["exceptions"])
    assert "assert 1 + 1 == 2" in skeptic.prompt and "it is needed" not in skeptic.prompt
    assert "TRUST ME" not in review.prompt + skeptic.prompt
    expected = [("notes.md", ["reviewer"]), ("tests/test_sums.py", ["reviewer", "skeptic"])]
    for entries in (project.note("team/work")["exception"], report(project)["exceptions"]):
        assert [(each["file"], each["allowed_by"]) for each in entries] == expected
    assert project.teamgate("report", "work").split("\n## ")[1].startswith("Exceptions")
    assert "with 2 exceptions" in project.teamgate("verify", "team/work")
    text = project.git("notes", "--ref=team", "show", "team/work").replace('"skeptic",', "")
    project.git("notes", "--ref=team", "add", "--force", f"--message={text}", "team/work")
    assert "no allowance" in project.teamgate("verify", "team/work", code=1)


def test_the_command_that_status_names_ends_a_block_by_an_exception(project):
    project.commit({"tests/test_sums.py": SUITE})
    project.cast("build", DROP_A_TEST, round=1)
    project.cast("build", "true", round=2)
    project.plan(part(1, "tests/", "notes.md"))
    project.run(code=1)
    assert "test: tests/test_sums.py: `test_one` is gone" in project.teamgate("status")
    assert [each["result"] for each in project.note("teammate/work/1")["gate"]].count("fail")
    follow_the_advice(project)
    assert [call.phase for call in project.calls()] == ["build", "review", "build"]
    assert "allowed by the person" in project.teamgate("verify", "team/work")


def test_the_command_that_status_names_ends_a_block_by_a_rule(project):
    project.configure(protected=["notes.md"], team={"rounds": 1})
    project.cast("build", "build; echo four >>notes.md; save")
    project.plan(part(1, "notes.md"))
    assert "under `protected`" in project.run(code=1)
    project.configure()
    follow_the_advice(project)
    assert len(project.calls("build")) == 1


def test_new_files_that_the_work_needs_land_and_the_reviewer_is_told_of_the_rest(project):
    needed = ["lib/helper.py", "lib/rates.csv", "tests/test_part.py"]
    write = f"mkdir tests; touch {' '.join(needed)} scratch.py out.log; echo '# rates.csv' >lib/helper.py"
    project.cast("build", f"build; {write}")
    project.cast("review", "allow_all")
    project.plan(part(1))
    project.run()
    assert [each["file"] for each in report(project)["exceptions"]] == needed
    assert sorted(project.calls("review")[0].brief["left_out"]) == ["out.log", "scratch.py"]


def test_tasks_add_to_the_changelog_side_by_side(project):
    project.commit({"CHANGELOG.md": "# Next\n"})
    project.cast("build", 'hold "$TASK"; build; echo "- part $TASK" >>CHANGELOG.md; save')
    project.plan(part(1, "CHANGELOG.md"), part(2, "CHANGELOG.md"), part(3))
    running = project.start("run", "plans/work.toml")
    for step in (project.wait_at, project.release):
        for id in "123":
            step(id)
    running.communicate()
    assert sorted(project.show("CHANGELOG.md").splitlines()) == ["# Next", "- part 1", "- part 2", "- part 3"]
    assert len(project.calls()) == 6
    project.teamgate("verify", "team/work")


def test_a_grant_that_code_refuses_is_called_refused_to_teammate_and_reviewer(project):
    project.reply("build", {"status": "NEEDS_CONTEXT", "files": ["Makefile", "notes.md"]}, round=1)
    project.reply("question", {"answer": "Granted.", "grant": ["Makefile", "notes.md"]})
    project.plan(part(1))
    project.run()
    told, review = project.calls("build")[1].prompt, project.calls("review")[0].prompt
    assert "`Makefile` was not granted" in told and "The lead granted `notes.md`" in told
    assert "`Makefile`. That was refused" in review


def test_an_answer_goes_to_the_conversation_that_asked_and_to_every_judge(project):
    project.configure(review=[{"name": "code", "stage": "both"}])
    project.reply("build", {"status": "BLOCKED", "blocker": "destructive", "question": "A or B?"}, round=1)
    project.plan(part(1))
    project.run(code=1)
    project.teamgate("retry", "work", "1", "--note", "Go with B")
    project.run()
    asked, *others = project.calls()
    assert others[0].conversation == asked.conversation and [c.phase for c in others] == ["build", "review"]
    assert all("A or B?" in call.prompt and "Go with B" in call.prompt for call in others)


def test_a_teammate_cannot_make_a_guarded_file_one_that_the_plan_lists(project):
    project.configure(team={"exceptions": "person"})
    project.cast("review", "allow_all")
    project.cast("build", "ln -s ../check.sh lib/util.sh; save", task=1)
    project.cast("build", "echo true >check.sh; mkdir .claude; echo {} >.claude/settings.json; save", task=2)
    project.plan(part(1, "lib/util.sh"), part(2, "lib/util.sh", "settings.json"))
    project.run(code=1)
    unlifted = project.summary()["tasks"][1]["exceptions"]
    assert [each["file"] for each in unlifted] == [".claude/settings.json", "check.sh"]


def test_a_logs_words_give_a_fix_no_files(project):
    late = {
        "name": "late",
        "stage": "final",
        "run": "grep -q four notes.md || { echo 'Update `notes.md`'; false; }",
    }
    project.configure(gate=[{"name": "tests", "run": "true"}, late])
    project.cast("build", "echo four >>notes.md", task="fix-1")
    project.cast("review", "allow_all")
    project.plan(part(1))
    project.run()
    assert [(each["task"], each["file"]) for each in report(project)["exceptions"]] == [("fix-1", "notes.md")]
