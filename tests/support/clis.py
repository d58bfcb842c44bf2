"""The pinned agent CLIs of install_clis.sh, and a dummy login that points them at a scripted model."""

import json
import shutil
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools"
KEY = "dummy-key"
MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-6.3-astra", "gemini": "gemini-2.5-pro"}
SYSTEM_PROGRAMS = ("node", "git", "bwrap", "unshare", "nsenter")

needs_clis = pytest.mark.skipif(
    not (TOOLS / "pinned").exists() or not all(map(shutil.which, SYSTEM_PROGRAMS)),
    reason=f"needs {', '.join(SYSTEM_PROGRAMS)}, and the agent CLIs: run tests/support/install_clis.sh",
)


def agent(kind: str) -> dict[str, object]:
    """An [agents] table. Gemini CLI stands in for kind acp."""
    name = "gemini" if kind == "acp" else kind
    command = [str(TOOLS / "node_modules/.bin" / name), *(["--acp"] if kind == "acp" else [])]
    return {"kind": kind, "command": command, "model": MODELS[name]}


def environment(home: Path, url: str) -> dict[str, str]:
    """All that teamgate should be started with: nothing comes from the developer's own environment."""
    folders = [str(Path(found).parent) for name in SYSTEM_PROGRAMS if (found := shutil.which(name))]
    return {
        "HOME": str(home),
        "PATH": ":".join(dict.fromkeys([*folders, "/usr/bin", "/bin"])),
        "LANG": "C.UTF-8",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": f"{KEY}-claude",
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": f"{KEY}-codex",
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": f"{KEY}-gemini",
    }


def opencode(home: Path, url: str) -> dict[str, object]:
    """An [agents] table for OpenCode, whose settings and login this writes to `home`."""
    files = {
        ".config/opencode/opencode.json": {"provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}},
        ".local/share/opencode/auth.json": {"anthropic": {"type": "api", "key": "for-opencode"}},
    }
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(json.dumps(content))
    command = [str(TOOLS / "node_modules/.bin/opencode"), "acp"]
    return {"kind": "acp", "command": command, "model": f"anthropic/{MODELS['claude']}", "login": list(files)}
