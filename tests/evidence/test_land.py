"""The function that moves the team branch takes nobody's word, not even the engine's."""

from dataclasses import replace

import pytest

from teamgate.engine.jobs import Land
from teamgate.evidence import land, notes
from teamgate.git import trees
from teamgate.git.repo import MovedError, Repo
from teamgate.store import runs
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
