import asyncio
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from teamgate.config import Sandbox
from teamgate.sandbox.backends import backend_for
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.bubblewrap import unavailable
from teamgate.sandbox.run import execute

TOOLS = Path(__file__).parents[2] / ".tools/toolchains/bin"
NODE = Path(shutil.which("node") or "/").parent


@pytest.fixture(autouse=True)
def plain_toolchains(monkeypatch):
    """Only the system's programs, whatever the developer has installed."""
    tools = [str(Path(found).parent) for found in [shutil.which("bwrap")] if found]
    for name in list(os.environ):
        if name not in ("HOME", "LANG", "LD_LIBRARY_PATH", "PYTEST_CURRENT_TEST"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", ":".join([*tools, "/usr/bin", "/bin"]))


def make_box(root, *, enabled, backend="bubblewrap"):
    if backend == "srt":  # `plain_toolchains` puts PATH back
        os.environ["PATH"] += f":{TOOLS}:{NODE}"
    sandbox = Sandbox(enabled=enabled, backend=backend)
    if enabled and (reason := unavailable() or backend_for(sandbox).unavailable()):
        pytest.skip(reason)
    for name in ("project", "tree"):
        (root / name).mkdir()
    return ProcessSpec(
        backend_for(sandbox), sandbox, root / "project", root / "tree", root / "private", writable=True
    )


@pytest.fixture
def box(tmp_path):
    return make_box(tmp_path, enabled=True)


@pytest.fixture
def open_box(tmp_path):
    return make_box(tmp_path, enabled=False)


@pytest.fixture(params=["sandboxed", "unsandboxed"])
def any_box(request, tmp_path):
    return make_box(tmp_path, enabled=request.param == "sandboxed")


@pytest.fixture(params=["bubblewrap", "srt"])
def confined_box(request, tmp_path):
    return make_box(tmp_path, enabled=True, backend=request.param)


def with_settings(box, **settings):
    return replace(box, sandbox=box.sandbox.model_copy(update=settings))


@pytest.fixture
def sh():
    def run(box, script, timeout=30, **options):
        return asyncio.run(execute(box, ["sh", "-c", script], timeout=timeout, **options))

    return run


@pytest.fixture
def write():
    def make(path, text="", mode=0o755):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    return make
