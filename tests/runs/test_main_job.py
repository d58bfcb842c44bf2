from tests.support.project import part


def test_a_committed_plan_becomes_a_proven_branch(project):
    project.teamgate("up")
    base = project.plan(part(1), part(2, needs=[1]))
    assert project.outcome() == "ready"
    assert project.landed() == ["1", "2"]
    assert project.git("rev-parse", "main", "team/work~2").split() == [base, base]
    assert "is proven" in project.teamgate("verify", "team/work")
