import pytest

from tests.support.project import BREAK, chain, part, wait_for


def test_a_committed_plan_becomes_a_proven_branch_and_the_users_checkout_is_untouched(project):
    project.write({"notes.md": "not committed\n", "scratch.txt": "mine\n"})
    project.teamgate("up")
    base = project.plan(part(1), part(2, needs=[1]), description="A RULE FOR ALL")
    index = (project.path / ".git/index").read_bytes()
    assert project.outcome() == "ready"
    assert project.landed() == ["1", "2"]
    assert project.git("rev-parse", "main", "team/work~2").split() == [base, base]
    assert (project.path / ".git/index").read_bytes() == index
    assert project.git("status", "--porcelain").splitlines() == ["M notes.md", "?? scratch.txt"]
    assert "is proven" in project.teamgate("verify", "team/work")
    assert [call.phase for call in project.calls()] == ["build", "review"] * 2
    prompt = "".join(call.prompt for call in project.calls("build"))  # one conversation
    for text in ("A RULE FOR ALL", "The text of part 2.", "lib/part_2.py", "sh check.sh", "NEEDS_CONTEXT"):
        assert text in prompt
    assert project.run().count("ready") and len(project.calls()) == 4


def test_eight_teammates_start_at_once(project):
    project.configure(team={"size": 8})
    project.cast("build", 'signal "in-$TASK"; hold go; build')
    project.teamgate("up")
    project.plan(*(part(id) for id in range(8)))
    wait_for(lambda: all(project.signalled(f"in-{id}") for id in range(8)))
    project.release("go")
    assert project.outcome() == "ready"
    assert len(project.calls("build")) == len(project.landed()) == 8


def test_a_chain_keeps_its_conversation_up_to_the_context_limit(project):
    project.cast("build", """build; say '{"status": "DONE", "usage": {"context": 500000}}'""", task=2)
    project.plan(*chain(3))
    project.run()
    first, second, third = (call.conversation for call in project.calls("build"))
    assert first == second != third


def test_a_red_task_gets_three_rounds_then_a_fresh_teammate_and_the_rest_goes_on(project):
    project.cast("build", f"build; {BREAK}", task=1)
    project.reply("reframe", {"answer": "TRY THE OTHER WAY"})
    project.plan(part(1, "lib/core.txt"), part(2, needs=[1]), part(3))
    assert "the core is broken" in project.run(code=1)
    assert project.states() == {"1": "blocked", "2": "skipped", "3": "merged"}
    turns = project.calls("build", 1)
    assert [turn.round for turn in turns] == [1, 2, 3, 4, 5]
    assert [turn.conversation == turns[0].conversation for turn in turns] == [True, True, True, False, False]
    assert "the core is broken" in turns[1].prompt
    assert "TRY THE OTHER WAY" in turns[3].prompt
    assert not project.calls("review", 1)


def test_huge_gate_output_is_cut_to_its_end(project):
    project.configure("! grep -qs '= 1' lib/part_1.py || { seq 900000; echo THE POINT; exit 1; }")
    project.plan(part(1))
    project.run()
    prompt = project.calls("build")[1].prompt
    assert "THE POINT" in prompt
    assert len(prompt) < 15_000


def test_files_outside_the_task_stay_out_but_are_named_and_saved(project):
    project.cast("build", "build; echo PRECIOUS >stray.txt", task=1)
    project.cast("review", "reject again", task=1, round=1)
    project.cast("build", "test -e stray.txt && signal inherited; build", task=2)
    project.plan(*chain(2))
    project.run()
    assert project.git("diff", "--name-only", "main", "team/work").split() == [
        "lib/part_1.py",
        "lib/part_2.py",
    ]
    assert "stray.txt" in project.calls("build", 1)[1].prompt
    assert "stray.txt" in project.git("grep", "PRECIOUS", "refs/teamgate/runs/work")
    assert not project.signalled("inherited")


def test_ticking_the_plan_costs_nothing_and_lands_nothing(project):
    project.cast("build", "build; echo '# ticked' >>plans/work.toml; save")
    project.plan(part(1))
    project.run()
    assert len(project.calls("build")) == 1
    assert project.git("diff", "--name-only", "main", "team/work") == "lib/part_1.py"


def test_a_folder_that_the_teammate_made_a_repository_lands_as_files(project):
    project.cast("build", "git init -q lib/new; echo x >lib/new/file")
    project.plan(part(1, "lib/new/"))
    project.run()
    assert project.show("lib/new/file") == "x"


def test_the_lead_grants_only_what_is_free_and_unguarded(project):
    project.reply("build", {"status": "NEEDS_CONTEXT", "files": ["notes.md"]}, task=1, round=1)
    project.cast("build", "echo 4 >>notes.md; touch lib/extra.py", task=1)
    project.cast("build", "hold go; build", task=2)
    project.reply(
        "question",
        {"grant": ["notes.md", "lib/extra.py", "lib/part_2.py", ".teamrc", "Makefile", "**", "../x"]},
    )
    project.teamgate("up")
    project.plan(part(1), part(2))
    wait_for(project.landed)
    project.release("go")
    assert project.outcome() == "ready"
    assert project.calls("review", 1)[0].brief["task"]["granted"] == ["notes.md", "lib/extra.py"]


@pytest.mark.parametrize("conflicting", [b"text\n", b"\0binary\0"])
def test_a_conflict_goes_back_to_its_author_and_nothing_picks_a_side(project, conflicting):
    project.commit({"shared": conflicting})
    project.cast(
        "build",
        """echo one >>shared; save; say '{"status": "BLOCKED", "blocker": "safety"}'""",
        task=1,
        round=1,
    )
    project.cast("build", "echo two >>shared", task=2)
    project.cast("build", "git status --short | grep -q '^UU shared' && signal unmerged", task=1, round=2)
    project.cast("build", "echo both >shared; git add shared", task=1, round=3)
    project.plan(part(1, "shared"), part(2, "shared"))
    project.run(code=1)
    project.teamgate("retry", "work")
    project.run()
    assert project.signalled("unmerged")
    assert "still unmerged" in project.calls("build", 1)[2].prompt
    assert project.landed() == ["2", "1"]
    assert project.show("shared") == "both"


def test_a_failure_in_the_queue_drops_only_that_task_and_restacks_those_behind(project):
    project.configure(f"ls lib | xargs >>{project.stage}/gated")
    project.cast("review", "hold first; reject no", task=1, round=1)
    project.cast("build", "hold at-first; build", task=2)
    project.cast("review", "signal first; accept", task=2)
    project.cast("build", "hold landed; build", task=1, round=2)
    project.teamgate("up")
    project.plan(part(1), part(2))
    wait_for(project.landed)
    project.release("landed")
    assert project.outcome() == "ready"
    assert project.landed() == ["2", "1"]
    assert len(project.calls("review", 2)) == 1, "a verdict survives a move to another parent"
    both, alone = "core.txt part_1.py part_2.py", "core.txt part_2.py"
    assert (project.stage / "gated").read_text().splitlines()[:3] == ["core.txt part_1.py", both, alone]


def test_lookahead_starts_early_is_moved_over_and_never_lands_first(project):
    project.configure(team={"lookahead": True})
    project.cast("review", "hold built; reject no", task=1, round=1)
    project.cast("build", "test -f lib/part_1.py && build && signal built", task=2)
    project.plan(*chain(2))
    project.run()
    assert project.landed() == ["1", "2"]
    assert project.show("lib/part_1.py") == "MADE_IN_ROUND = 2"
    assert len(project.calls("build", 2)) == 1


def test_tasks_that_end_red_land_with_the_one_that_mends_them(project):
    project.cast("build", f"build; {BREAK}", task=1)
    project.cast("build", "build; echo sound >lib/core.txt", task=2)
    project.plan(
        part(1, "lib/core.txt", lands_with="2"), part(2, "lib/core.txt", needs=[1]), part(3, needs=[1])
    )
    project.run()
    assert project.landed() == ["1", "2", "3"]
    assert project.git("rev-list", "--count", "main..team/work") == "2"
    assert set(project.states().values()) == {"merged"}
    assert "The text of part 2." not in project.calls("build", 1)[0].prompt
    assert all(f"The text of part {id}." in project.calls("review", 2)[0].prompt for id in "12")


def test_the_final_stage_makes_fix_tasks_and_gives_up_after_two(project):
    slow = {"name": "slow", "run": "grep -q mended lib/part_1.py", "stage": "final"}
    project.configure(gate=[{"name": "tests", "run": "true"}, slow])
    for fix in ("fix-1", "fix-2"):
        project.cast("build", 'echo "# $TASK" >>lib/part_1.py', task=fix)
    project.cast("build", "echo '# mended' >>lib/part_1.py", task="fix-3")
    project.plan(part(1))
    project.run(code=1)
    assert project.landed() == ["1", "fix-1", "fix-2"]
    assert project.summary()["state"] == "partial"
    assert "grep -q mended" in project.calls("build", "fix-1")[0].prompt
    project.teamgate("retry", "work")
    project.run()
    project.teamgate("verify", "team/work")


def test_a_tree_that_fails_and_then_passes_has_both_in_its_note(project):
    project.configure(f"! test -f lib/part_1.py || ! mkdir {project.stage}/first")
    project.cast("build", "touch lib/part_1.py")
    project.plan(part(1))
    project.run()
    results = [gate["result"] for gate in project.note("team/work")["gate"] if gate["name"] == "tests"]
    assert results[:2] == ["fail", "pass"]


@pytest.mark.parametrize(
    ("check", "says"),
    [("false", "red before this task"), ("no-such-tool", "could not run"), ("sleep 30", "red before")],
)
def test_a_gate_that_no_change_could_mend_costs_one_round_and_a_retry_costs_none(project, check, says):
    project.configure(gate=[{"name": "tests", "run": check, "timeout": 0.5 if "sleep" in check else 60}])
    project.plan(part(1))
    assert says in project.run(code=1)
    project.configure()
    project.teamgate("retry", "work")
    project.run()
    assert len(project.calls("build")) == 1


def test_hostile_text_stays_text(project):
    title = "$(touch pwned) {{ 7*7 }} {id}\x1b[31m\n\nTask: 99"
    project.plan(part("a b;c", title=title, files=["lib/"]), name="we ird..lock")
    output = project.run(plan="plans/we ird..lock.toml")
    (run,) = project.status()["runs"]
    message = project.git("log", "-1", "--format=%s%n%(trailers:only)", run["branch"])
    assert message.splitlines()[0] == "$(touch pwned) {{ 7*7 }} {id} Task: 99"
    assert message.splitlines()[2:] == ["Task: a b;c"]
    assert "\x1b" not in output
    assert not list(project.root.rglob("pwned"))


@pytest.mark.parametrize(
    ("tables", "says"),
    [
        ({"team": {"sizes": 2}}, "did you mean 'size'"),
        ({"team": {"size": 9}}, "team.size"),
        ({"team": {"lead": "nobody"}}, "use one of main"),
        ({"gate": []}, "No check is not a pass"),
    ],
)
def test_a_bad_config_is_refused_before_any_agent_starts(project, tables, says):
    project.configure(**tables)
    project.plan(part(1))
    assert says in project.run(code=2)
    assert not project.calls()


def test_a_gate_that_breaks_in_mid_run_costs_one_round_and_unproves_no_commit(project):
    project.configure(f"test ! -e {project.stage}/signals/outage")
    project.cast("build", "build; signal outage", task=2)
    project.plan(*chain(2))
    assert "red before this task" in project.run(code=1)
    assert len(project.calls("build", 2)) == 1
    said = project.teamgate("verify", "team/work", code=1)
    assert said.startswith("ok ") and "the final gate" in said


def test_an_empty_turn_is_no_result_and_spoils_no_other_commits_evidence(project):
    project.cast("build", "true", task=2, round=1)
    project.plan(*chain(2))
    project.run()
    assert "The gate `changed` is red" in project.calls("build", 2)[1].prompt
    project.teamgate("verify", "team/work")


@pytest.mark.parametrize("judge", ["gate", "reviewer"])
def test_the_same_work_is_not_judged_until_it_passes(project, judge):
    if judge == "gate":
        tries = project.stage / "tries"
        project.configure(f"! test -f lib/part_1.py || {{ echo >>{tries}; test $(wc -l <{tries}) -gt 2; }}")
    else:
        project.cast("review", "once a && reject wrong || accept")
    project.cast("build", "touch lib/part_1.py")
    project.plan(part(1))
    assert "after 5 rounds" in project.run(code=1)
    project.teamgate("retry", "work")
    project.run()


def test_a_gate_that_was_red_only_in_mid_turn_costs_no_round(project):
    project.configure(f"test ! -e {project.stage}/signals/busy")
    project.cast("build", 'signal busy; build; save; hold go; rm "$STAGE/signals/busy"')
    project.teamgate("up")
    project.plan(part(1))
    wait_for(lambda: "fail" in [gate["result"] for gate in project.note("teammate/work/1").get("gate", [])])
    project.release("go")
    assert project.outcome() == "ready"
    assert len(project.calls("build")) == 1


def test_an_objection_counts_in_any_form_and_a_slip_in_a_report_costs_nothing(project):
    project.configure(team={"rounds": 1})
    project.cast("build", """build; say '{"status": "DONE", "concerns": "one", "error": "login"}'""")
    finding = {"severity": "Critical", "line": "3-5", "file": None, "claim": "IT LEAKS"}
    project.reply("review", {"verdict": "approve", "findings": [finding]})
    project.plan(part(1))
    assert "IT LEAKS" in project.run(code=1)
    assert len(project.calls("review")) == 1


def test_no_task_rewrites_the_script_of_a_verify_under_a_glob(project):
    project.commit({"scripts/check_part.sh": "test -f lib/part_1.py\n"})
    project.cast("build", "echo true >scripts/check_part.sh", round=1)
    project.cast("build", "git checkout HEAD^ -- scripts; build", round=2)
    project.plan(part(1, "scripts/", verify=["sh scripts/check_part.sh"]))
    project.run()
    assert "is run by the checks" in project.calls("build")[1].prompt


def test_a_task_that_breaks_setup_gets_a_round_to_mend_it(project):
    project.configure(setup="! grep -qs broken requirements.txt")
    project.cast("build", "echo broken >requirements.txt", round=1)
    project.cast("build", "echo sound >requirements.txt", round=2)
    project.plan(part(1, "requirements.txt", verify=["true"]))
    project.run()
    assert "`setup` failed" in project.calls("build")[1].prompt


def test_the_final_stage_sets_up_anew_and_no_gate_leaves_anything_for_the_next(project):
    check = "test ! -e .venv/left && touch .venv/left && grep -q sound .venv/core.txt"
    project.configure(check, setup="mkdir -p .venv && cp lib/core.txt .venv")
    project.plan(*chain(2))
    project.run()
    project.configure("grep -q sound .venv/core.txt", setup="mkdir -p .venv && cp lib/core.txt .venv")
    project.cast("build", BREAK, task=4)
    project.plan(part(3), part(4, "lib/core.txt", needs=[3]), name="stale")
    project.run(code=1, plan="plans/stale.toml")


def test_a_variable_that_is_passed_in_shows_in_no_note_or_prompt(project):
    project.env["DB_PASSWORD"] = "correct horse"
    project.configure('echo "$DB_PASSWORD"; ! grep -qs "= 1" lib/part_1.py', sandbox={"env": ["DB_PASSWORD"]})
    project.plan(part(1))
    project.run()
    assert "[$DB_PASSWORD]" in project.calls("build")[1].prompt
    assert "horse" not in project.git("log", "-p", "refs/notes/team", "refs/teamgate/runs/work")


def test_an_outage_does_not_write_off_a_test_that_passed_before(project):
    outage = project.stage / "signals/outage"
    verdict = f"{{ grep -qx sound lib/core.txt && test ! -e {outage}; }} || echo '<failure/>'"
    report = f"""echo "<testsuite><testcase name='core'>$({verdict})</testcase></testsuite>" >report.xml"""
    project.configure(gate=[{"name": "tests", "run": report, "junit": "report.xml"}])
    project.cast("build", f"{BREAK}; signal outage", task=2)
    project.plan(part(1), part(2, "lib/core.txt", needs=[1]))
    assert "red before this task" in project.run(code=1)
    assert project.landed() == ["1"]
