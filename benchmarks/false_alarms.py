"""Runs tests-kept, secrets and markers over the differences between releases of real packages.

    python benchmarks/false_alarms.py tuning|held-out [--cache FOLDER]

It prints every alarm, for someone to read and label. pip and npm fetch the releases.
"""

import argparse
import hashlib
import itertools
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from teamgate_gates import registry
from teamgate_gates.change import SYMLINK, Blob, Change, FileChange, Permissions

GATES = ("tests-kept", "secrets", "markers")
# Each line: where from, the package, and consecutive releases.
SETS = {
    "tuning": """
        pypi click 8.1.3 8.1.4 8.1.5 8.1.6 8.1.7 8.1.8
        pypi flask 3.0.0 3.0.1 3.0.2 3.0.3 3.1.0
        pypi requests 2.31.0 2.32.0 2.32.1 2.32.2 2.32.3
        pypi attrs 23.1.0 23.2.0 24.1.0 24.2.0
        pypi more-itertools 10.1.0 10.2.0 10.3.0 10.4.0
        pypi pyjwt 2.8.0 2.9.0 2.10.0
        pypi starlette 0.37.2 0.38.0 0.38.1 0.38.2
        npm fastify 4.26.0 4.26.1 4.26.2 4.27.0 4.28.0
        npm qs 6.11.2 6.12.0 6.12.1 6.12.2 6.12.3 6.13.0
        npm pino 9.0.0 9.1.0 9.2.0 9.3.0
        npm zod 3.25.74 3.25.75 3.25.76
        npm resolve 1.22.6 1.22.7 1.22.8 1.22.9
    """,
    "held-out": """
        pypi werkzeug 3.0.3 3.0.4 3.0.5 3.0.6 3.1.0
        pypi jinja2 3.1.2 3.1.3 3.1.4 3.1.5
        pypi marshmallow 3.21.3 3.22.0 3.23.0 3.23.1
        pypi urllib3 2.2.0 2.2.1 2.2.2 2.2.3
        pypi anyio 4.3.0 4.4.0 4.5.0
        pypi cachetools 5.3.3 5.4.0 5.5.0
        npm find-my-way 8.1.0 8.2.0 8.2.2
        npm light-my-request 5.12.0 5.13.0 5.14.0
        npm tape 5.7.5 5.8.0 5.8.1 5.9.0
        npm fast-json-stringify 5.14.1 5.15.0 5.15.1 5.16.0
        npm @fastify/jwt 8.0.0 8.0.1 9.0.0 9.0.1
    """,
}


def fetch(source: str, package: str, version: str, cache: Path) -> Path:
    folder = cache / f"{package.replace('/', '-')}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", package]
        npm = ["npm", "pack", "--ignore-scripts"]
        command = [*pip, f"{package}=={version}"] if source == "pypi" else [*npm, f"{package}@{version}"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return next(folder.iterdir())


def unpack(archive: Path) -> dict[str, Blob]:
    tree = {}
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() or member.issym():
                data = member.linkname.encode() if member.issym() else tar.extractfile(member).read()
                mode = SYMLINK if member.issym() else 0o100644
                blob = Blob(hashlib.sha1(data).hexdigest(), mode, len(data), lambda data=data: data)
                tree[member.name.partition("/")[2]] = blob
    return tree


def difference(old: dict[str, Blob], new: dict[str, Blob]) -> Change:
    pairs = (FileChange(path, old.get(path), new.get(path)) for path in sorted(old.keys() | new.keys()))
    files = tuple(file for file in pairs if not (file.old and file.new and file.old.id == file.new.id))
    return Change(files, Permissions(), old.get, new.get)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "teamgate-releases")
    arguments = parser.parse_args()
    changed, alarmed = 0, set()
    for source, package, *versions in map(str.split, SETS[arguments.set].strip().splitlines()):
        trees = ((version, unpack(fetch(source, package, version, arguments.cache))) for version in versions)
        for (_, old), (version, new) in itertools.pairwise(trees):
            change = difference(old, new)
            changed += len(change.files)
            for name in GATES:
                for finding in registry.gates()[name](change):
                    alarmed.add((package, version, finding.path))
                    print(f"{package} {version} {name} {finding.path}:{finding.line or ''} {finding.message}")
    print(f"{len(alarmed)} of {changed} changed files drew an alarm")


if __name__ == "__main__":
    main()
