"""Codex's provider and login, as the agent gets them: a provider of our own, with a stand-in key."""

import os
from collections.abc import Callable
from pathlib import Path

from teamgate.agents import files, inherited, logins
from teamgate.agents.base import Call
from teamgate.agents.files import Json
from teamgate.agents.logins import Login
from teamgate.agents.sign_ins import CodexSignIn

LOGIN = Login(
    folder=".codex",
    moved_by="CODEX_HOME",
    file="auth.json",
    variables=r"CODEX_(API_KEY|ACCESS_TOKEN)|OPENAI_(API_KEY|BASE_URL|ORGANIZATION|PROJECT)",
    remedy="run `codex login`, or set CODEX_API_KEY",
)
KEY = "TEAMGATE_STAND_IN"
MODEL_CALLS = r"/(responses|models|chat/completions|alpha/search)"
ON_THIS_MACHINE = {"ollama": "localhost:11434", "lmstudio": "localhost:1234"}
OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"}
FEW_RETRIES = {"request_max_retries": 1, "stream_max_retries": 2}
_NOT_PASSED = (
    "http_headers",
    "env_http_headers",
    "experimental_bearer_token",
    "requires_openai_auth",
    "env_key",
)


def account() -> str:
    if (provider := inherited.users_settings("codex").get("model_provider", "openai")) != "openai":
        return f"the provider {provider} of your Codex settings"
    key, is_subscription = _openai_key()
    return "" if not key else "your ChatGPT subscription" if is_subscription else "an OpenAI API key"


def lend(call: Call) -> tuple[dict[str, str], Json]:
    """Its variables, and its settings."""
    files.remove(call.process.home, Path(LOGIN.folder, LOGIN.file))
    theirs = inherited.users_settings("codex")  # a repository has no say in the provider
    name = theirs.get("model_provider", "openai")
    provider = theirs.get("model_providers", {}).get(name, {})
    if name != "openai" and "base_url" not in provider:  # one that is built in, and needs no key of ours
        logins.admit(call, *([ON_THIS_MACHINE[name]] if name in ON_THIS_MACHINE else []))
        return {}, {"model_provider": name, "model_providers": {name: provider} if provider else {}}
    if name == "openai":
        provider = {"name": "OpenAI", "requires_openai_auth": True, "env_http_headers": OPENAI_HEADERS}
    key: str | Callable[[], str] = os.environ.get(provider.get("env_key", "")) or provider.get(
        "experimental_bearer_token", ""
    )
    headers = provider.get("http_headers", {}) | {
        header: os.environ[variable]
        for header, variable in provider.get("env_http_headers", {}).items()
        if os.environ.get(variable)
    }
    upstream = provider.get("base_url") or theirs.get("openai_base_url") or os.environ.get("OPENAI_BASE_URL")
    if not key and provider.get("requires_openai_auth"):
        key, is_subscription = _openai_key()
        chatgpt = theirs.get("chatgpt_base_url", "https://chatgpt.com/backend-api").rstrip("/")
        upstream = upstream or (f"{chatgpt}/codex" if is_subscription else "https://api.openai.com/v1")
        if callable(key) and (account := LOGIN.credentials()["tokens"].get("account_id")):
            headers["ChatGPT-Account-ID"] = account
    route = logins.open_provider(call, upstream or "", MODEL_CALLS, headers)
    logins.expect(call, "chatgpt.com", "ab.chatgpt.com")
    own = {each: value for each, value in provider.items() if each not in _NOT_PASSED} | FEW_RETRIES
    own |= {"base_url": route.url} | ({"env_key": KEY} if key else {})
    named = (
        provider.get("env_key"),
        *provider.get("env_http_headers", {}).values(),
        *LOGIN.among(os.environ),
    )
    blanked = {each: "" for each in call.agent.env if each in named}
    return blanked | {KEY: route.stand_in(key)}, {
        "model_provider": "teamgate",
        "model_providers": {"teamgate": own},
    }


def _openai_key() -> tuple[str | Callable[[], str], bool]:
    """The one that Codex itself would take, and whether it is a subscription's."""
    stored = LOGIN.credentials()
    if key := os.environ.get("CODEX_API_KEY"):
        return key, False
    if key := os.environ.get("CODEX_ACCESS_TOKEN"):
        return key, True
    is_signed_in = (
        stored.get("auth_mode", "apikey" if stored.get("OPENAI_API_KEY") else "chatgpt") != "apikey"
    )
    if is_signed_in and isinstance(stored.get("tokens"), dict):
        return CodexSignIn(LOGIN).token, True
    return stored.get("OPENAI_API_KEY") or os.environ.get("OPENAI_API_KEY", ""), False
