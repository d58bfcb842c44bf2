"""Gemini CLI's provider and login, as the agent gets them."""

import os
import re
from contextlib import suppress
from pathlib import Path

from teamgate.agents import files, inherited, logins, program
from teamgate.agents.base import Call
from teamgate.agents.files import Json
from teamgate.agents.logins import Login
from teamgate.agents.sign_ins import GeminiSignIn
from teamgate.store.agent_settings import table

LOGIN = Login(
    folder=".gemini",
    moved_by="",
    file="oauth_creds.json",
    variables=r"GEMINI_(API_KEY|MODEL)|CODE_ASSIST_ENDPOINT"
    r"|GOOGLE_(API_KEY|APPLICATION_CREDENTIALS|CLOUD_(PROJECT|LOCATION)\w*|GENAI_\w+|\w+_BASE_URL)",
    remedy="set GEMINI_API_KEY, or set up Vertex AI, and choose that with /auth in `gemini`",
)
MODEL_CALLS = (
    r"/v1\w*/(models|publishers/|projects/[^/]+/locations/[^/]+/publishers/)"
    r"|/v1internal:(loadCodeAssist|(streamG|g)enerateContent|countTokens|retrieveUserQuota|listExperiments|fetchAdminControls)"
)


def account() -> str:
    variables = _variables()
    return {
        "oauth-personal": "your Google sign-in" if LOGIN.credentials() else "",
        "gemini-api-key": "GEMINI_API_KEY" if variables.get("GEMINI_API_KEY") else "",
        "vertex-ai": "Vertex AI",
    }.get(method := _auth(variables)["selectedType"], str(method))


def _auth(variables: dict[str, str]) -> Json:
    """What the user chose in the CLI counts. Otherwise a key goes before a sign-in, which may be stale."""
    method = (
        "oauth-personal" if LOGIN.credentials() and not variables.get("GEMINI_API_KEY") else "gemini-api-key"
    )
    method = "vertex-ai" if variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true" else method
    return {"selectedType": method} | table(inherited.users_settings("gemini"), "security", "auth")


def lend(call: Call) -> tuple[dict[str, str], Json]:
    """Its variables, and its `security.auth` settings."""
    files.remove(call.process.home, Path(LOGIN.folder, LOGIN.file))
    auth = _auth(variables := _variables())
    region = "global" if "GOOGLE_API_KEY" in variables else variables.get("GOOGLE_CLOUD_LOCATION", "global")
    name, usual = {
        "oauth-personal": ("CODE_ASSIST_ENDPOINT", "https://cloudcode-pa.googleapis.com"),
        "vertex-ai": ("GOOGLE_VERTEX_BASE_URL", logins.vertex_address(region)),
    }.get(auth["selectedType"], ("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"))
    route = logins.open_provider(call, variables.get(name) or usual, MODEL_CALLS)
    variables = logins.with_stand_ins(variables, route) | {name: route.url}
    if auth["selectedType"] == "oauth-personal" and LOGIN.credentials():
        token = route.stand_in(GeminiSignIn(LOGIN, program.command(call.agent)[0]).token)
        variables |= {"GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": token}
        logins.expect(call, "www.googleapis.com")  # for the user's name
    elif auth["selectedType"] == "vertex-ai" and "GOOGLE_API_KEY" not in variables:
        variables = logins.with_google_credentials(call, variables)
    return variables, auth


def _variables() -> dict[str, str]:
    saved = ""
    with suppress(OSError):
        saved = LOGIN.path(".env").read_text(encoding="utf-8", errors="replace")
    pairs = re.findall(r"""^(?:export )?(\w+)=["']?([^\s"']+)""", saved, re.MULTILINE)
    return LOGIN.among({**dict(pairs), **os.environ})
