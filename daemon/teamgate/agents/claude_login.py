"""Claude Code's provider and login, as the agent gets them."""

import json
import os
import re
import subprocess
import time
from functools import lru_cache
from pathlib import Path

from teamgate.agents import files, logins
from teamgate.agents.base import Call
from teamgate.agents.logins import Login
from teamgate.agents.sign_ins import ClaudeSignIn
from teamgate.hosts import Host
from teamgate.sandbox.route import DeniedError

LOGIN = Login(
    folder=".claude",
    moved_by="CLAUDE_CONFIG_DIR",
    file=".credentials.json",
    variables=r"ANTHROPIC_(?!ADMIN)\w+|CLAUDE_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY)|SKIP_\w+_AUTH)",
    remedy="run `claude auth login`, or set ANTHROPIC_API_KEY, "
    "or set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints",
    keychain_item="Claude Code-credentials",
)
# A cloud's credentials open much more than a model, so they are passed only when it serves the model.
CLOUDS = {
    "BEDROCK": r"AWS_\w+",
    "VERTEX": r"CLOUD_ML_REGION|VERTEX_REGION_\w+|GOOGLE_APPLICATION_CREDENTIALS",
    "FOUNDRY": r"(?!)",
}
MODEL_CALLS = r"/v1/(messages|models)|/model/|/projects/[^/]+/locations/[^/]+/publishers/anthropic/"
HELPER_SECONDS = 300  # for which Claude Code keeps what `apiKeyHelper` printed
NEVER = 2**42  # milliseconds


def exists() -> bool:
    keyed = any(re.search("_KEY$|_TOKEN$|_USE_", name) for name in _variables())
    return keyed or "claudeAiOauth" in LOGIN.credentials() or "apiKeyHelper" in LOGIN.read("settings.json")


def lend(call: Call) -> tuple[dict[str, str], dict[str, str]]:
    """Its variables, and its settings."""
    variables, settings = _variables(), dict[str, str]()
    files.remove(call.process.home, Path(LOGIN.folder, LOGIN.file))
    cloud = _cloud(variables)
    name = f"ANTHROPIC_{cloud}_BASE_URL" if cloud else "ANTHROPIC_BASE_URL"
    upstream = variables.get(name) or _usual_address(cloud, variables)
    if cloud == "BEDROCK" and not {"AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"} & {
        *variables
    }:
        # It signs each request, address and all, so it needs the credentials themselves.
        services = (
            f"{each}.{_aws_region(variables)}.amazonaws.com"
            for each in ("sts", "bedrock", "portal.sso", "oidc")
        )
        logins.admit(call, Host.of_url(upstream).authority, *services)
        return {
            key: value
            for key, value in variables.items()
            if not re.match(r"(ANTHROPIC|CLAUDE)\w+_(KEY|TOKEN)$", key)
        }, settings
    if cloud in ("VERTEX", "FOUNDRY"):  # where it trades the user's credentials for a token
        logins.admit(
            call,
            *{"VERTEX": ("oauth2.googleapis.com", "sts.googleapis.com")}.get(
                cloud, ("login.microsoftonline.com",)
            ),
        )
    headers = re.findall(r"(?m)^([\w-]+): *(.*\S)", variables.get("ANTHROPIC_CUSTOM_HEADERS", ""))
    route = logins.open_route(call, upstream, MODEL_CALLS, dict(headers))
    logins.expect(call, "api.anthropic.com")
    variables = logins.with_stand_ins(variables, route) | {name: route.url, "ANTHROPIC_CUSTOM_HEADERS": ""}
    variables.pop("ANTHROPIC_FOUNDRY_RESOURCE", None)  # it refuses that beside an address
    if helper := LOGIN.read("settings.json").get("apiKeyHelper"):
        key = route.stand_in(lambda: _helpers_key(helper, int(time.time() // HELPER_SECONDS)))
        settings["apiKeyHelper"] = f"echo {key}"
    if isinstance(own := LOGIN.credentials().get("claudeAiOauth"), dict):
        kept = {key: own[key] for key in ("scopes", "subscriptionType", "rateLimitTier") if key in own}
        kept |= {"accessToken": route.stand_in(ClaudeSignIn(LOGIN).token), "expiresAt": NEVER}
        files.write(call.process.home, Path(LOGIN.folder, LOGIN.file), json.dumps({"claudeAiOauth": kept}))
    return variables, settings


def _variables() -> dict[str, str]:
    everything = {**os.environ, **LOGIN.read("settings.json").get("env", {})}
    variables = LOGIN.among(everything)
    if cloud := _cloud(variables):
        variables |= {
            name: str(value) for name, value in everything.items() if re.fullmatch(CLOUDS[cloud], name)
        }
    # A Console login keeps its key here, not in the credential file.
    folder = Path(os.environ.get(LOGIN.moved_by) or Path.home())
    if key := files.read_table(folder, ".claude.json").get("primaryApiKey"):
        variables.setdefault("ANTHROPIC_API_KEY", key)
    return variables


def _cloud(variables: dict[str, str]) -> str:
    is_on = ("1", "true", "yes", "on")
    return next(
        (name for name in CLOUDS if variables.get(f"CLAUDE_CODE_USE_{name}", "").lower() in is_on), ""
    )


def _usual_address(cloud: str, variables: dict[str, str]) -> str:
    match cloud, variables.get("CLOUD_ML_REGION", "us-east5"):
        case "BEDROCK", _:
            return f"https://bedrock-runtime.{_aws_region(variables)}.amazonaws.com"
        case "VERTEX", region:
            return f"{logins.vertex_address(region)}/v1"
        case "FOUNDRY", _:
            return f"https://{variables.get('ANTHROPIC_FOUNDRY_RESOURCE')}.services.ai.azure.com/anthropic"
    return "https://api.anthropic.com"


def _aws_region(variables: dict[str, str]) -> str:
    return variables.get("AWS_REGION") or variables.get("AWS_DEFAULT_REGION") or "us-east-1"


@lru_cache(maxsize=1)
def _helpers_key(command: str, _period: int) -> str:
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
