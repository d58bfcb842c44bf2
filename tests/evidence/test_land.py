"""The function that moves the team branch takes nobody's word, not even the engine's."""

from dataclasses import replace

import pytest

from teamgate.engine.jobs import Land
from teamgate.evidence import land, notes
from teamgate.git import trees
from teamgate.git.repo import MovedError, Repo
from teamgate.store import runs
from teamgate_gates import registry
from tests.support.history import BRANCH
from tests.support.project import Project, part


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("landing") / "user")
    project.plan(part(1, verify=["true"]))
    project.run()
    return Repo.find(project.path)


@pytest.fixture
def about_to_land(finished):
    """The finished run, wound back to just before its task landed."""
    run = runs.read(finished, "work")
    work = run.tasks["1"]
    finished.update("refs/heads/team/work", lambda _: run.base)
    finished.git("update-ref", "-d", notes.REF)
    return (
        finished,
        replace(run, tip=run.base, landed=()),
        Land("1", work.candidate, work.results, work.reviews),
    )


def without(name):
    return lambda repo, job: replace(job, gates=tuple(each for each in job.gates if each.name != name))


def with_gates(**changes):
    return lambda repo, job: replace(job, gates=tuple(replace(each, **changes) for each in job.gates))


def with_reviews(**changes):
    return lambda repo, job: replace(job, reviews=tuple(replace(each, **changes) for each in job.reviews))


def with_commit(make):
    return lambda repo, job: replace(job, candidate=replace(job.candidate, commit=make(repo, job.candidate)))


def one_more_file(repo, candidate):
    tree = trees.edit(repo, candidate.tree, {"extra": trees.file(repo, "x")})
    return repo.write_commit(tree, [candidate.parent], "Slipped in")


def test_full_evidence_lands(about_to_land):
    repo, run, job = about_to_land
    land.move_team_branch(repo, run, job)
    assert repo.ref("refs/heads/team/work") == job.candidate.commit


@pytest.mark.parametrize(
    "spoil",
    [
        without("tests"),
        without("verify"),
        without("tests-kept"),
        with_gates(result="error"),
        with_gates(tree=trees.EMPTY),
        with_gates(command="another command"),
        with_gates(stage="before"),
        with_reviews(verdict="error"),
        with_reviews(change="another change"),
        with_reviews(task_hash="another text"),
        with_reviews(name="another reviewer"),
        with_commit(one_more_file),
        with_commit(lambda repo, candidate: repo.write_commit(candidate.tree, [candidate.head], "Elsewhere")),
    ],
)
def test_anything_less_does_not(about_to_land, spoil):
    repo, run, job = about_to_land
    with pytest.raises(land.UnprovenError):
        land.move_team_branch(repo, run, spoil(repo, job))
    assert repo.ref("refs/heads/team/work") == run.base


def test_a_branch_that_has_moved_is_not_overwritten(about_to_land):
    repo, run, job = about_to_land
    repo.update("refs/heads/team/work", lambda _: job.candidate.head)
    with pytest.raises(MovedError):
        land.move_team_branch(repo, run, job)
    assert repo.ref("refs/heads/team/work") == job.candidate.head


def test_a_proven_commit_on_a_former_tip_does_not_land(history):
    """Its own evidence is whole, but landing it would throw away what has landed since."""
    stale = history.ready()
    tip = history.land()
    with pytest.raises(land.UnprovenError, match="not built on the tip"):
        history.land(stale)
    assert history.tip == tip


def test_the_same_proven_change_on_a_twin_of_the_tip_does_not_land(history):
    job, twin = history.ready(), history.commit(history.tip, message="Slipped in")
    commit = history.repo.write_commit(job.candidate.tree, [twin], "The same tree and change")
    with pytest.raises(land.UnprovenError, match="not built on the tip"):
        history.land(replace(job, candidate=replace(job.candidate, commit=commit)))
    assert history.tip == history.run.base


def test_a_refused_landing_says_what_it_lacks_and_leaves_no_note(history):
    job = history.ready()
    with pytest.raises(land.UnprovenError, match="no code approval"):
        history.land(replace(job, reviews=()))
    assert (history.tip, history.note(job.candidate.commit)) == (history.run.base, {})


def test_the_record_says_what_the_settings_the_plan_and_the_diff_ask_for(history):
    base = history.run.base
    reviews = [
        {"name": "code"},
        {"name": "docs"},
        {"name": "ux", "paths": ["ui/"]},
        {"name": "old", "paths": ["README"]},
        {"name": "security", "stage": "final"},
    ]
    history.amend(spec := history.commit(base), review=reviews)
    commit = history.land(history.ready("ui/page.html", verify=("check",), removes_tests=True))
    assert history.note(commit)["landed"] == [
        {
            "plan": "work",
            "task": "1",
            "base": base,
            "spec": spec,
            "intent": history.run.tasks["1"].task_hash[:16],
            "gates": [*registry.gates(), "verify: check", "unit: make unit"],
            "reviews": ["code", "ux"],
            "sandbox": True,
            "removes_tests": True,
        }
    ]


@pytest.mark.parametrize("enabled", [True, False])
def test_the_note_says_if_the_sandbox_was_off(history, enabled):
    history.start(history.tip, sandbox={"enabled": enabled})
    note = history.note(history.land())
    assert note["landed"][0]["sandbox"] is note["gate"][-1].get("sandbox", True) is enabled


def test_the_note_shows_that_a_command_was_flaky_on_this_very_tree(history):
    job = history.ready()
    built_in, red = job.gates[0], replace(job.gates[-1], result="fail")
    results = (
        replace(red, output="flaky"),
        replace(red, output="an earlier round", tree=trees.EMPTY),
        replace(red, output="on the tip", stage="before"),
        replace(red, output="a check since dropped", command="other", result="pass"),
        replace(built_in, output="under other settings", result="fail"),
    )
    history.run = history.run.with_work(replace(history.run.tasks["1"], results=results))
    entries = history.note(history.land(job))["gate"]
    assert [each["output"] for each in entries if "output" in each] == ["flaky"]


def test_landing_waits_while_the_branch_is_checked_out(history):
    history.repo.objects.set_head(BRANCH)
    with pytest.raises(land.CheckedOutError, match="team/work is checked out"):
        history.land()
    assert history.tip == history.run.base


def test_a_missing_branch_is_placed_at_the_base_even_after_the_base_has_moved(history):
    history.repo.objects.references.delete(BRANCH)
    land.move_team_branch(history.repo, replace(history.run, former_tip=history.first), None)
    assert history.tip == history.run.base


def test_the_branch_follows_a_new_base_only_from_where_the_run_left_it(history):
    left, base = history.land(), history.commit(history.run.base)
    moved = replace(history.run, base=base, tip=base, former_tip=left)
    history.point(BRANCH, history.commit(left))
    with pytest.raises(MovedError):
        land.move_team_branch(history.repo, moved, None)
    history.point(BRANCH, left)
    land.move_team_branch(history.repo, moved, None)
    assert history.tip == base


def test_the_advice_for_a_moved_branch_puts_it_back(history):
    tip = history.land()
    history.point(BRANCH, history.commit(tip))
    history.repo.git(*land.moved_by_another(history.run).split("`")[1].split()[1:])
    assert history.tip == tip


# After a crash


@pytest.fixture
def crashed(history):
    """The branch has moved, and the run does not know."""
    job = history.ready()
    land.move_team_branch(history.repo, history.run, job)
    return history


def has_landed(history, **changes):
    return land.has_landed(history.repo, history.run, replace(history.run.tasks["1"], **changes))


def test_a_branch_on_the_proven_candidate_has_landed(crashed):
    assert has_landed(crashed)
    assert not has_landed(crashed, candidate=None)


def test_a_note_that_was_written_before_the_branch_moved_is_no_landing(crashed):
    crashed.point(BRANCH, crashed.run.base)
    assert not has_landed(crashed)


def test_a_candidate_for_another_tip_has_not_landed(crashed):
    crashed.run = replace(crashed.run, tip=crashed.first)
    assert not has_landed(crashed)


@pytest.mark.parametrize("lost", ["landed", "gate", "review"])
def test_a_note_that_lacks_its_record_or_its_evidence_is_no_landing(crashed, lost):
    kept = [item for item in notes.items(crashed.note(crashed.tip)) if item[0] != lost]
    crashed.write_note(crashed.tip, "".join(map(notes.render, kept)))
    assert not has_landed(crashed)


@pytest.mark.parametrize("text", [None, "not TOML", "landed = [1]"])
def test_a_missing_or_malformed_note_is_no_landing(crashed, text):
    crashed.write_note(crashed.tip, text)
    assert not has_landed(crashed)
