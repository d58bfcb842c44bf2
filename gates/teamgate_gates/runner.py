"""What the project's commands say about which files the test runner looks at."""

import re
from functools import cached_property

from teamgate_gates import scripts
from teamgate_gates.change import Change
from teamgate_gates.paths import matches

_RUNNER = re.compile(r"pytest|unittest|jest|vitest|mocha|tape?|ava|--test")


class Runner:
    def __init__(self, change: Change) -> None:
        self._change = change

    @cached_property
    def _run(self) -> scripts.Scripts:
        return scripts.run_by(self._change.permissions.commands, self._change.before)

    @cached_property
    def words(self) -> set[str]:
        """Of the commands that run tests."""
        commands = ([word.removeprefix("./") for word in words] for words in self._run.commands)
        testing = (words for words in commands if any(_RUNNER.fullmatch(w.split("/")[-1]) for w in words))
        return {word for words in testing for word in words}

    @cached_property
    def roots(self) -> list[str]:
        """The files, folders and globs that the runner is pointed at, among other words."""
        files = (self._run.read(name) for name in ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"))
        settings = re.findall(
            r"(?m)^testpaths *= *(\[[^]]*|.*(?:\n[ \t].*)*)", b"\n".join(files).decode("latin-1")
        )
        default = ["test"] if "mocha" in self.words else []
        return [*self.words, *re.findall(r"[\w./*-]+", " ".join(settings)), *default]

    @property
    def is_unittest(self) -> bool:
        return "unittest" in self.words and "pytest" not in self.words

    def leaves_roots(self, old: str, new: str) -> bool:
        return old != new and matches(self.roots, old) and not matches(self.roots, new)
