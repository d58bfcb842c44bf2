"""One finished run with a remote, copied for each test that pushes or verifies it."""

import copy
import os
import shutil
from dataclasses import replace

import pytest

from teamgate.config import Ship
from teamgate.git.repo import Repo
from teamgate.ship.ship import finish
from teamgate.store import runs
from tests.support.project import Project, chain

NOTES = "refs/notes/team"


class Ended(Project):
    """`team/work` has three commits, and `origin` has `main` alone."""

    @property
    def repo(self):
        return Repo.find(self.path)

    @property
    def origin(self):
        return self.root / "acme/app.git"

    def finish(self, ship={}, **changes):  # noqa: B006
        run = runs.read(repo := self.repo, "work")
        config = run.config.model_copy(update={"ship": Ship(**{"push": True, **ship})})
        return finish(repo, replace(run, spec=replace(run.spec, config=config), **changes))[0]

    def pushed(self):
        return dict(line.split()[::-1] for line in self.git("ls-remote", "--refs", self.origin).splitlines())

    def clone(self, *options, notes=True):
        other = copy.copy(self)
        other.path = self.root / "other"
        self.git("clone", "--quiet", *options, self.origin.as_uri(), other.path)
        if notes:
            other.git("fetch", "--quiet", "origin", f"{NOTES}:{NOTES}")
        return other

    def write_note(self, revision, text):
        blob = self.repo.write_blob(text.encode())
        self.git("notes", "--ref=team", "add", "--force", "-C", blob, revision)

    def edit_note(self, revision, old, new):
        text = self.git("notes", "--ref=team", "show", revision) + "\n"
        assert old in text
        self.write_note(revision, text.replace(old, new))


_made = []


@pytest.fixture
def ended(tmp_path, tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.endswith("TOKEN") or "ASKPASS" in name]:
        monkeypatch.delenv(name)
    if not _made:
        first = Ended(tmp_path_factory.mktemp("ended"))
        first.plan(*chain(3))
        first.run()
        first.git("clone", "--quiet", "--bare", "--single-branch", "--no-local", ".", first.origin)
        _made.append(first)
    project = copy.copy(_made[0])
    project.root, project.path = tmp_path / "copy", tmp_path / "copy/project"
    shutil.copytree(
        _made[0].root,
        project.root,
        symlinks=True,
        ignore=shutil.ignore_patterns("*.sample", "stage", ".local"),
    )
    project.env = project.env | {"HOME": str(project.root / "home")}
    project.git("remote", "add", "origin", project.origin)
    return project
