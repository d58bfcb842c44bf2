"""Claude Code's provider and login, as the agent gets them."""

import json
import os
import re
import subprocess
import time
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from teamgate import hosts
from teamgate.agents import files, inherited, logins
from teamgate.agents.base import Call
from teamgate.agents.logins import Login
from teamgate.agents.sign_ins import ClaudeSignIn
from teamgate.config import Agent
from teamgate.sandbox.route import DeniedError, Route
from teamgate.store.agent_settings import merged, table

LOGIN = Login(
    folder=".claude",
    moved_by="CLAUDE_CONFIG_DIR",
    file=".credentials.json",
    variables=r"ANTHROPIC_(?!ADMIN)\w+|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+|SKIP_\w+_AUTH)",
    remedy="run `claude auth login`, or set ANTHROPIC_API_KEY, "
    "or set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints",
    keychain_item="Claude Code-credentials",
)
AWS, GOOGLE = r"AWS_\w+", r"CLOUD_ML_REGION|VERTEX_REGION_\w+|GOOGLE_APPLICATION_CREDENTIALS"
MODEL_CALLS = r"/v1/(messages|models)|/model/|/projects/[^/]+/locations/[^/]+/publishers/anthropic/"
HELPER_SECONDS = 300  # for which Claude Code keeps what `apiKeyHelper` printed
NEVER = 2**42  # milliseconds
_NO_PROVIDER = re.compile("POWERSHELL|NATIVE|COWORK|CCR")  # other switches whose names start alike


class Cloud(NamedTuple):
    base_url: str  # the variable
    usual: str = ""  # address
    credentials: str = "(?!)"  # variables that open much more than a model, so only this cloud gets them
    token: str = ""  # the variable without which it signs each request itself


CLOUDS = {
    "BEDROCK": Cloud(
        "ANTHROPIC_BEDROCK_BASE_URL",
        "https://bedrock-runtime.{aws}.amazonaws.com",
        AWS,
        "AWS_BEARER_TOKEN_BEDROCK",
    ),
    "MANTLE": Cloud(
        "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
        "https://bedrock-mantle.{aws}.api.aws/anthropic",
        AWS,
        "AWS_BEARER_TOKEN_BEDROCK",
    ),
    "ANTHROPIC_AWS": Cloud(
        "ANTHROPIC_AWS_BASE_URL", "https://aws-external-anthropic.{aws}.api.aws", AWS, "ANTHROPIC_AWS_API_KEY"
    ),
    "VERTEX": Cloud("ANTHROPIC_VERTEX_BASE_URL", "{vertex}/v1", GOOGLE),
    "ANTHROPIC_GOOGLE_CLOUD": Cloud("ANTHROPIC_GOOGLE_CLOUD_BASE_URL", "", GOOGLE),
    "FOUNDRY": Cloud("ANTHROPIC_FOUNDRY_BASE_URL", "https://{resource}.services.ai.azure.com/anthropic"),
    "GATEWAY": Cloud("ANTHROPIC_BASE_URL"),
    "": Cloud("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
}


def account(agent: Agent, project: Path) -> str:
    """In the order in which Claude Code chooses."""
    variables = variables_for(agent, project)
    if clouds := " and ".join(f"CLAUDE_CODE_USE_{name}" for name in _clouds(variables) if name):
        return clouds
    ways = {
        "ANTHROPIC_AUTH_TOKEN": variables.get("ANTHROPIC_AUTH_TOKEN"),
        "ANTHROPIC_API_KEY, or your Console login": variables.get("ANTHROPIC_API_KEY"),
        "your apiKeyHelper": _helper(project),
        "CLAUDE_CODE_OAUTH_TOKEN": variables.get("CLAUDE_CODE_OAUTH_TOKEN"),
        "your Claude subscription": LOGIN.credentials().get("claudeAiOauth"),
    }
    return next((words for words, found in ways.items() if found), "")


def lend(call: Call) -> tuple[dict[str, str], dict[str, str]]:
    """Its variables, and its settings."""
    given, settings = variables_for(call.agent, call.process.project), dict[str, str]()
    files.remove(call.process.home, Path(LOGIN.folder, LOGIN.file))
    logins.expect(call, "api.anthropic.com")
    variables = logins.without_keys(given) | {"ANTHROPIC_CUSTOM_HEADERS": ""}
    for name in _clouds(given):
        if not (route := _open(call, name, given, variables)):
            continue
        if helper := _helper(call.process.project):
            key = route.stand_in(partial(_helpers_key, helper))
            settings["apiKeyHelper"] = f"echo {key}"
        # Only here, so that a company's cloud never falls back on a personal login.
        if not name and isinstance(own := LOGIN.credentials().get("claudeAiOauth"), dict):
            kept = {key: own[key] for key in ("scopes", "subscriptionType", "rateLimitTier") if key in own}
            kept |= {"accessToken": route.stand_in(ClaudeSignIn(LOGIN).token), "expiresAt": NEVER}
            files.write(
                call.process.home, Path(LOGIN.folder, LOGIN.file), json.dumps({"claudeAiOauth": kept})
            )
    variables.pop("ANTHROPIC_FOUNDRY_RESOURCE", None)  # it refuses that beside an address
    return variables, settings


def _open(call: Call, name: str, given: dict[str, str], variables: dict[str, str]) -> Route | None:
    """The way to one provider, for which it sets `variables`. None if the CLI goes there by itself."""
    cloud, region = (
        CLOUDS.get(name, Cloud("")),
        given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION") or "us-east-1",
    )
    vertex = logins.vertex_address(given.get("CLOUD_ML_REGION", "us-east5"))
    upstream = given.get(cloud.base_url) or cloud.usual.format(
        aws=region, vertex=vertex, resource=given.get("ANTHROPIC_FOUNDRY_RESOURCE")
    )
    if cloud.credentials == GOOGLE:
        variables |= logins.with_google_credentials(call, variables)
    elif name == "FOUNDRY":
        logins.admit(call, "login.microsoftonline.com")
    if not upstream:
        return None
    if cloud.token and not {cloud.token, f"CLAUDE_CODE_SKIP_{name}_AUTH"} & {*given}:
        services = (f"{each}.{region}.amazonaws.com" for each in ("sts", "bedrock", "portal.sso", "oidc"))
        logins.admit(call, *(host.authority for host in hosts.in_text(upstream)), *services)
        return None
    headers = re.findall(r"(?m)^([\w-]+): *(.*\S)", given.get("ANTHROPIC_CUSTOM_HEADERS", ""))
    route = logins.open_provider(call, upstream, MODEL_CALLS, dict(headers))
    keys = logins.with_stand_ins(given, route)
    variables |= {key: value for key, value in keys.items() if value != given[key]} | {
        cloud.base_url: route.url
    }
    return route


def variables_for(agent: Agent, project: Path) -> dict[str, str]:
    layers = (
        inherited.users_settings("claude"),
        agent.from_repository,
        inherited.local_settings("claude", project),
    )
    everything = os.environ | {name: str(value) for name, value in table(merged(*layers), "env").items()}
    variables, state = LOGIN.among(everything), inherited.claude_state()
    for cloud in (CLOUDS[name] for name in _clouds(variables) if name in CLOUDS):
        variables |= {
            name: value for name, value in everything.items() if re.fullmatch(cloud.credentials, name)
        }
    # Claude Code asks before it uses a key from the environment, and keeps the end of one that is declined.
    if variables.get("ANTHROPIC_API_KEY", "")[-20:] in (
        table(state, "customApiKeyResponses").get("rejected") or ()
    ):
        variables["ANTHROPIC_API_KEY"] = ""
    if state.get("primaryApiKey") and not variables.get("ANTHROPIC_API_KEY"):  # a Console login
        variables["ANTHROPIC_API_KEY"] = state["primaryApiKey"]
    return variables


def _clouds(variables: dict[str, str]) -> list[str]:
    """Any switch counts, even one that is newer than teamgate. The empty name is Anthropic's own."""
    switches = (name for name, value in variables.items() if value.lower() in ("1", "true", "yes", "on"))
    names = (name.partition("CLAUDE_CODE_USE_")[2] for name in switches)
    return [name for name in names if name and not _NO_PROVIDER.search(name)] or [""]


def _helper(project: Path) -> str:
    """Never a repository's, as it runs outside the sandbox."""
    settings = inherited.users_settings("claude") | inherited.local_settings("claude", project)
    return str(settings.get("apiKeyHelper") or "")


def _helpers_key(command: str) -> str:
    return _run_helper(command, int(time.time() // HELPER_SECONDS))


@lru_cache(maxsize=1)
def _run_helper(command: str, _period: int) -> str:
    """It is the user's own command, from their own settings, so it runs as they would run it."""
    try:
        return subprocess.run(
            command,
            shell=True,
            cwd=Path.home(),
            input="",
            capture_output=True,
            text=True,
            check=True,
            timeout=60,
        ).stdout
    except subprocess.SubprocessError as error:
        raise DeniedError(401, "the apiKeyHelper in your Claude Code settings failed") from error
