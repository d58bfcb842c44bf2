"""Stands in for a model: it plays the part that script.toml gives for this role, task and round."""

import json
import os
import time
import tomllib
from pathlib import Path

THINKING = 0.4  # seconds, so that a person can follow
OTHERWISE = {
    "teammate": {"status": "DONE"},
    "reviewer": {"verdict": "approve"},
    "skeptic": {"verdict": "confirmed"},
}


def main() -> None:
    role, task, round = (os.environ[f"TEAMGATE_{name}"] for name in ("ROLE", "TASK", "ROUND"))
    script = tomllib.loads(Path(__file__).with_name("script.toml").read_text())
    part = script.get(f"{role}, task {task}, round {round}", {})
    for name, text in part.get("write", {}).items():
        time.sleep(THINKING)
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path(os.environ["TEAMGATE_REPLY"]).write_text(json.dumps(part.get("reply", OTHERWISE[role])))


if __name__ == "__main__":
    main()
