"""Manifests and their lock files."""

import json
import posixpath
import re
from typing import Any

_LOCKS = {
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "pixi.lock"),
    "requirements.in": ("requirements.txt",),
    "Pipfile": ("Pipfile.lock",),
    "pixi.toml": ("pixi.lock",),
    "package.json": (
        *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml"),
        *("bun.lock", "bun.lockb", "deno.lock"),
    ),
    "pnpm-workspace.yaml": ("pnpm-lock.yaml",),
    "deno.json": ("deno.lock",),
    "Cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum", "go.work.sum"),
    "go.work": ("go.work.sum",),
    "Gemfile": ("Gemfile.lock",),
    "composer.json": ("composer.lock",),
    "mix.exs": ("mix.lock",),
    "pubspec.yaml": ("pubspec.lock",),
    "Package.swift": ("Package.resolved",),
    "flake.nix": ("flake.lock",),
    "build.gradle": ("gradle.lockfile",),
    "build.gradle.kts": ("gradle.lockfile",),
    "pom.xml": (),
    "setup.py": (),
    "setup.cfg": (),
    "environment.yml": (),
}
_NAMES = frozenset(_LOCKS).union(*_LOCKS.values())
_REQUIREMENTS = re.compile(r"(^|/)([\w.-]*(requirements|constraints)[\w.-]*|requirements/[^/]+)\.(txt|in)$")


def is_manifest(path: str) -> bool:
    """A manifest or a lock file."""
    return posixpath.basename(path) in _NAMES or bool(_REQUIREMENTS.search(path))


def is_lock_file(path: str) -> bool:
    """One that a tool writes, and nobody reads."""
    return bool(beside(path)) and not path.endswith(".txt")


def beside(lock: str) -> list[str]:
    """The manifests in its own folder that this lock file could belong to."""
    folder, name = posixpath.split(lock)
    return [posixpath.join(folder, manifest) for manifest, names in _LOCKS.items() if name in names]


def locks(lock: str, manifest: str) -> bool:
    """Whether `lock` is the manifest's lock file: beside it, or above it at a workspace's root."""
    folder, name = posixpath.split(lock)
    above = not folder or manifest.startswith(folder + "/")
    return above and name in _LOCKS.get(posixpath.basename(manifest), ())


def npm_scripts(package_json: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(package_json)["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
