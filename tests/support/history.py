"""A real repository in which tasks land on `team/work`, made in this process with no agent and no gate."""

from dataclasses import replace

import pygit2
import tomli_w

from teamgate import config
from teamgate.engine.gating import task_gates
from teamgate.engine.jobs import Land, Landed
from teamgate.engine.record import record
from teamgate.engine.state import Candidate, GateResult, ReviewResult, Run, Spec, TaskProgress, digest
from teamgate.evidence import land, notes, verify
from teamgate.git import changes, trees
from teamgate.git.repo import HEADS, Repo
from teamgate.plan.graph import groups
from teamgate.plan.model import Plan, Task
from teamgate.store.runs import RunStore
from teamgate_gates import registry

BRANCH = "refs/heads/team/work"
SETTINGS = {
    "agents": {"main": {"kind": "claude"}},
    "gate": [{"name": "unit", "run": "make unit"}],
    "review": [{"name": "code"}],
}


def teamrc(**settings):
    return {config.FILE: tomli_w.dumps(SETTINGS | settings)}


class History:
    """`main` has a first commit, and on it the base, which adds `.teamrc`."""

    def __init__(self, path):
        pygit2.init_repository(path, initial_head="main")
        self.repo = Repo(path / ".git", path)
        self.repo.settings = {}  # saves asking the git program
        self.first = self.commit(None, {"README": "hello"})
        self.start(self.commit(self.first, teamrc()))

    def start(self, base, **settings):
        """A new run from `base`, which `main` moves to. It goes by `settings`, whatever `.teamrc` says."""
        spec = Spec(base, "plan.md", "", config.validate(SETTINGS | settings), Plan("work"))
        self.run = Run("id", "work", "main", base, base, spec, 0)
        self.point(HEADS + "main", base)
        self.point(BRANCH, base)

    def commit(self, parent, files={}, message="By hand"):  # noqa: B006
        edits = {path: text and trees.file(self.repo, text) for path, text in files.items()}
        return self.repo.write_commit(
            trees.edit(self.repo, parent, edits), [parent] if parent else [], message
        )

    def point(self, ref, commit):
        self.repo.update(ref, lambda _: commit)

    @property
    def tip(self):
        return self.repo.ref(BRANCH)

    def ready(self, path="", **more):
        """The landing of one more task, which writes `path` and has passed all that it had to."""
        repo, run, id = self.repo, self.run, str(len(self.run.tasks) + 1)
        path = path or f"{id}.py"
        [group] = groups(Plan("work", tasks=(Task(id, f"Part {id}", files=(path,), **more),)))
        commit = self.commit(run.tip, {path: "code"}, f"Part {id}\n\nPlan: work\nTask: {id}\n")
        tree = repo.tree_of(commit)
        change = changes.change_id(repo, list(trees.differences(repo, run.tip, commit)), ())
        candidate = Candidate(commit, run.tip, repo.tree_of(run.tip), commit, tree, change)
        self.run = run.with_work(TaskProgress(group, digest(id), state="queued", candidate=candidate))
        gates = [GateResult(name, "pass", tree, commit) for name in registry.gates()]
        gates += [
            GateResult(each.name, "pass", tree, commit, each.run) for each in task_gates(run.config, group)
        ]
        reviews = [
            ReviewResult(each.name, "approve", change, digest(id), commit, "task", 1, 1, each.required)
            for each in run.config.review
        ]
        return Land(id, candidate, tuple(gates), tuple(reviews))

    def land(self, job=None, signature=""):
        job = job or self.ready()
        land.move_team_branch(self.repo, self.run, job, signature)
        self.run = record(self.run, job, Landed(), 0)
        return job.candidate.commit

    def amend(self, commit, **settings):
        spec = replace(self.run.spec, commit=commit, config=config.validate(SETTINGS | settings))
        self.run = replace(self.run, spec=spec)

    def store_run(self):
        """Until then, the repository is like a clone that has only the branch and the notes."""
        RunStore(self.repo, "work").save(self.run, [])

    def note(self, commit):
        return notes.read(self.repo, commit)

    def write_note(self, commit, text, ref=notes.REF, path=""):
        """In place of the one that it has. Returns the commit of the notes."""
        tip, path = self.repo.ref(ref), path or f"{commit[:2]}/{commit[2:]}"
        self.point(ref, made := self.commit(tip, {path: text}))
        return made

    def edit_record(self, commit, **changes):
        note = self.note(commit)
        note["landed"][-1] |= changes
        self.write_note(commit, tomli_w.dumps(note))

    def verify(self, tip=None, name="team/work", **options):
        return verify.verify(self.repo, name, tip or self.tip, **options)

    def faults(self, *args, **options):
        return [each.fault for each in self.verify(*args, **options).commits]
