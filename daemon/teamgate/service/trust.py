"""The settings that the user accepted by typing `up` or `run`."""

from teamgate import redaction
from teamgate.config import Trusted
from teamgate.git.repo import Repo
from teamgate.store import paths
from teamgate.store.records import Record

RECORD = Record("accepted", Trusted)


class Trust:
    def __init__(self, repo: Repo) -> None:
        self._path = paths.accepted(repo)
        self.accepted = RECORD.read(self._path)  # None: with no record that can be read, nothing is accepted
        redaction.hide(self.accepted.variables if self.accepted else ())

    def accept(self, settings: Trusted) -> None:
        RECORD.write(self._path, settings)
        self.accepted = settings
        redaction.hide(settings.variables)
