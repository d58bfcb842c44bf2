import csv
import json
import shlex
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from teamgate.cli.main import parser
from teamgate.engine.replies import ReviewFinding
from teamgate.engine.state import Dismissal
from teamgate.git import trees
from teamgate.report import data, formats, next_steps
from tests.report.samples import SECRET
from tests.support.project import part


def sections(text):
    return dict(each.split("\n", 1) for each in text.split("\n## ")[1:])


def test_each_thing_is_under_its_heading(finished):
    text = finished.teamgate("report", "plans/work.toml")
    assert text.splitlines()[2] == "**Partly done.** 3 of 5 tasks merged, 1 blocked, 1 skipped, 1 manual."
    assert "The sandbox was off" in text
    expected = {
        "Blockers": "`teamgate retry work 2 --note 'YOUR ANSWER'`",
        "Exceptions": "(unowned)\n  - Allowed by the reviewer: it is needed",
        "Worth a look": "(untested)",
        "What shipped": finished.git("rev-parse", "--short=10", "team/work"),
        "Not landed": "it needs task 2",
        "Left for you to do": "- [ ] Task 5",
        "Concerns": "CONCERN",
        "Judgment calls": "`lib/part_1.py:7`: CHOICE\n  - Why: REASON",
        "Files that the lead granted": "lib/more.py",
        "Findings refuted": "MISTAKEN\n  - Evidence: EVIDENCE",
        "Findings fixed": "code review: MENDED",
        "Advisory findings": "docs review: MENDED",
        "Minor findings": "MINOR",
        "Gates": "| tests | pass |",
        "Files changed": "| `notes.md` | 1 | 0 |",
        "Files left out, and saved": "stray.txt",
        "Time and cost by role": "at least 1,200 | at least `$0.25`",
        "Time and cost by task": "unknown | unknown",
        "Next": "git switch main && git merge team/work",
    }
    found = sections(text)
    assert list(found) == list(expected)
    assert [title for title, words in expected.items() if words not in found[title]] == []


@pytest.mark.parametrize(
    "command", ["report work --json", "report work --html", "log work", "log work 2", "status"]
)
def test_no_secret_or_escape_sequence_is_shown(finished, command):
    shown = finished.teamgate(*command.split())
    assert "[redacted]" in shown
    assert SECRET not in shown + finished.output
    assert "\x1b" not in shown + finished.output


def test_a_pull_requests_body_holds_no_markup_but_ours(repo, run):
    text = formats.markdown(repo, run, graph=True)
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert "<img" not in html and "<a " not in html
    graph = sections(text)["Task graph"]
    assert "t0 --> t3" in graph
    assert not set("<@|") & set(graph)
    assert all(line.count('"') in (0, 2) for line in graph.splitlines())


@pytest.mark.parametrize("most", [0, 200, 700, 1500, 2500])
def test_a_limit_is_kept(repo, run, most):
    assert len(formats.markdown(repo, run, graph=True, most=most)) <= most


def test_the_least_important_goes_first_and_is_named(repo, run):
    whole = formats.markdown(repo, run)
    assert formats.markdown(repo, run, most=len(whole)) == whole
    cut = formats.markdown(repo, run, most=len(whole) - 1)
    assert sections(whole).keys() - sections(cut).keys() == {"Time and cost by task"}
    assert "Left out for lack of room: time and cost by task." in cut
    assert "QUESTION" in formats.markdown(repo, run, most=1200)


def test_in_tsv_unknown_is_empty_and_a_title_is_no_formula(finished):
    lines = finished.teamgate("report", "work", "--tsv").splitlines()
    rows = {(row["scope"], row["name"]): row for row in csv.DictReader(lines, delimiter="\t")}
    assert rows["task", "1"]["title"].startswith("'=1")
    assert (rows["task", "1"]["usd"], rows["task", "4"]["usd"], rows["run", "work"]["usd"]) == (
        "0.25",
        "",
        "0.25",
    )
    assert int(rows["run", "work"]["calls"]) == len(finished.calls())


def test_a_file_that_was_left_out_is_where_the_report_says(finished, repo, run):
    [left] = data.gather(repo, run).left_out
    assert (left.task, finished.git("show", f"{left.saved}/stray.txt")) == ("1", "x")


def test_a_withdrawn_task_still_costs(repo, run):
    found = data.gather(repo, run.with_work(replace(run.tasks["1"], state="withdrawn")))
    assert found.spend.usd == 0.25


def test_a_gate_is_flaky_only_if_one_tree_both_failed_and_passed(repo, run):
    work = run.tasks["1"]
    passed = next(result for result in work.results if result.command)

    def text(**other):
        results = (*work.results, replace(passed, result="fail", **other))
        return formats.markdown(repo, run.with_work(replace(work, results=results)))

    assert "tests (flaky)" in text()
    assert "flaky" not in text(tree="another").lower() + text(gate_config_version=9).lower()


def test_what_befell_the_run_as_a_whole_is_told(repo, run):
    outside, inside = (ReviewFinding(severity="major", claim=claim) for claim in ("OUTSIDE", "INSIDE"))
    review = replace(
        run.tasks["1"].reviews[0],
        verdict="request_changes",
        findings=(outside, inside),
        flagged=(Dismissal(outside, "OLD CODE"),),
    )
    run = replace(
        run, warning="REFUSED", ship_error="UNREACHABLE", spec=replace(run.spec, decisions=("GROUPED",))
    )
    text = formats.markdown(repo, run.with_work(replace(run.plan_level, reviews=(review,))))
    found = sections(text)
    assert "> Warning: REFUSED" in text
    assert "UNREACHABLE" in found["Blockers"]
    assert "GROUPED" in found["What the lead decided in planning"]
    assert "OUTSIDE\n  - Why: OLD CODE" in found["Flagged for you, as outside the plan"]
    assert "INSIDE" in found["Findings that stand"]


@pytest.mark.parametrize(
    ("path", "told"),
    [("other.txt", "1 commit; this merges cleanly"), ("notes.md", "now conflicts in `notes.md`")],
)
def test_a_base_that_moved_is_tried(repo, run, path, told):
    tree = trees.edit(repo, run.base, {path: trees.file(repo, "one\ntwo\nthree\nFOUR\n")})
    repo.swap(f"refs/heads/{path}", None, repo.write_commit(tree, [run.base], "later"))
    assert told in formats.markdown(repo, replace(run, source=path))


def test_with_a_pull_request_nobody_is_told_to_merge_locally(repo, run):
    text = formats.markdown(repo, replace(run, pull_request="https://forge.invalid/pulls/1"))
    assert "forge.invalid/pulls/1" in text and "git merge" not in text


def test_once_merged_the_next_step_is_to_clean(repo, run):
    text = formats.markdown(repo, replace(run, source=run.branch))
    assert "**Merged.**" in text and "teamgate clean work" in text


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"state": "running", "reason": None}, "Follow it: `teamgate run work`"),
        ({"state": "cancelled", "reason": "you cancelled it"}, "Resume it: `teamgate run work`"),
        ({"state": "paused", "pause": "limit", "reason": "too dear"}, "A higher limit"),
        ({"reason": "the final stage fails"}, "`teamgate retry work`"),
    ],
)
def test_each_state_says_how_to_go_on(repo, run, change, told):
    assert told in formats.markdown(repo, replace(run, **change))


@pytest.mark.parametrize("id", ["a b; touch $(x)'", "-1"])
def test_a_blockers_command_reaches_its_task(run, id):
    work = run.tasks["2"]
    [blocker] = next_steps.blockers(replace(run, tasks={id: replace(work, group=replace(work.group, id=id))}))
    args = parser().parse_args(shlex.split(blocker.command)[1:])
    assert (args.command, args.plan, args.task) == ("retry", "work", id)


def test_an_unknown_run_or_task_is_refused_with_those_that_exist(finished):
    assert "the runs are work" in finished.teamgate("report", "other", code=2)
    assert "its tasks are 1, 2" in finished.teamgate("log", "work", "9", code=2)


def test_plans_that_start_nothing_are_explained(project):
    project.teamgate("up")
    project.plan(part(1), name="later", draft=True)
    project.plan(part(1, needs=[9]))
    assert project.outcome() == "invalid"
    reason, status = project.summary()["reason"], project.teamgate("status")
    assert "The daemon is up" in status and reason in status and "plans/later.toml is a draft" in status
    assert json.loads(project.teamgate("report", "work", "--json"))["blockers"][0]["reason"] == reason
    assert "Could not start" in project.teamgate("report", "plans/work.toml", "--html")
    assert reason in project.teamgate("log", "work", "-f")


def test_a_conflict_is_answered_with_a_replay(repo, run):
    tree = trees.edit(repo, run.base, {"notes.md": trees.file(repo, "other\n")})
    text = formats.markdown(repo, run, target=("main", repo.write_commit(tree, [run.base], "later")))
    assert "teamgate retry work --onto main" in text and "git merge" not in text


def test_a_squashed_result_counts_as_merged(repo, run):
    squashed = repo.write_commit(repo.tree_of(run.tip), [run.base], "squashed")
    assert "**Merged.**" in formats.markdown(repo, run, target=("main", squashed))


def test_the_checklist_leaves_out_what_is_for_the_scheduler(repo, run):
    work = run.tasks["5"]
    step = replace(work.group.steps[0], text="Kind: manual\n**Depends on:** 1\n\nSend the mail.")
    work = replace(work, group=replace(work.group, steps=(step,)))
    assert "\n  - Send the mail.\n" in formats.markdown(repo, run.with_work(work))
