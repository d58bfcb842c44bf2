"""Output goes into notes, prompts, reports and terminals, so it holds no secret and no control character."""

import os
import re

from teamgate.config import Config
from teamgate.text import plain
from teamgate_gates.secrets import redact

_SENSITIVE = re.compile("KEY|TOKEN|SECRET|PASS|CRED|AUTH|URL|URI|DSN", re.IGNORECASE)
SHORTEST, LONG = 6, 16  # a shorter value is too common a word; a long one is hidden whatever its name


def cleaned(config: Config, text: str) -> str:
    """No rule knows every secret, but the variables that the user passes in are known here."""
    for name in (*config.sandbox.env, *(name for agent in config.agents.values() for name in agent.env)):
        value = os.environ.get(name, "")
        if len(value) >= (SHORTEST if _SENSITIVE.search(name) else LONG):
            text = text.replace(value, f"[${name}]")
    return redact(plain(text))
