"""Gets a test runner to list what it ran, with no change to the gate's command, and reads that list."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from teamgate.config import Gate
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.environment import environment
from teamgate_gates.results import junit, runners
from teamgate_templates import FOLDER

LARGEST = 100_000_000  # bytes of one report, or of output that holds a list
_OWN = ".teamgate-tests"  # in HOME
_OWN_OUTPUT = re.compile(rf"(?m)^(=== (RUN|PAUSE|CONT|NAME) |[ \t]*--- (PASS|SKIP): |.{{,300}}/{_OWN}/).*\n")
_WRITTEN = {
    "maven": ("**/target/surefire-reports/TEST-*.xml", "**/target/failsafe-reports/TEST-*.xml"),
    "gradle": ("**/build/test-results/**/TEST-*.xml",),
}


class Listing:
    """For one run of one gate. `names` are its known runners; a gate with a `junit` report needs none."""

    def __init__(self, gate: Gate, names: set[str], spec: ProcessSpec) -> None:
        self._gate, self._names, self._spec = gate, set() if gate.junit else names, spec
        self._globs = [gate.junit] if gate.junit else [g for name in names for g in _WRITTEN.get(name, ())]

    @property
    def is_in_output(self) -> bool:
        return bool(self._names & {"cargo", "go", "node"})

    def prepare(self) -> dict[str, str]:
        """Returns the variables to set. If the command sets one of them itself, there is only no list."""
        for stale in self._written():
            stale.unlink()
        seen, given = self._spec.seen_home / _OWN, environment(self._spec) if self._names else {}
        if self._names:
            shutil.copytree(FOLDER / "listing", self._spec.home / _OWN, dirs_exist_ok=True)
        additions = (
            ({"pytest"}, "PYTEST_ADDOPTS", " ", shlex.quote(f"--junitxml={seen}/pytest.xml")),
            ({"unittest"}, "PYTHONPATH", ":", str(seen)),
            ({"jest", "vitest"}, "NODE_OPTIONS", " ", f'--require "{seen}/report.cjs"'),
            ({"go"}, "GOFLAGS", " ", "-v"),
        )
        return {
            variable: separator.join(filter(None, (value, given.get(variable))))
            for names, variable, separator, value in additions
            if names & self._names
        }

    def read(self, output: str) -> junit.Results | None:
        """Raises ValueError if the gate's own `junit` report is of no use."""
        if self._gate.junit:
            return junit.read(*(path.read_bytes() for path in self._written()))
        cases, own = runners.listed_in(output, self._names), self._spec.home / _OWN
        try:
            if reports := [*_files(own, "*.xml"), *self._written()] if self._names else []:
                cases += junit.read(*(path.read_bytes() for path in reports)).cases
            for path in _files(own, "*.json") if self._names else ():
                cases += runners.in_json(path.read_bytes(), str(self._spec.cwd.resolve()))
        except (ValueError, LookupError, TypeError):
            return None
        return junit.Results(tuple(cases), False) if cases else None

    def without_own_output(self, output: str) -> str:
        """Less what the runner prints only because its list was asked for."""
        return _OWN_OUTPUT.sub("", output) if self._names else output

    def _written(self) -> list[Path]:
        return [path for glob in self._globs for path in _files(self._spec.tree, glob)]


def _files(folder: Path, glob: str) -> Iterator[Path]:
    """The gate may have left links there."""
    root = folder.parent.resolve() / folder.name
    for path in sorted(each.resolve() for each in (folder.glob(glob) if "*" in glob else [folder / glob])):
        if path.is_relative_to(root) and path.is_file() and path.stat().st_size <= LARGEST:
            yield path
