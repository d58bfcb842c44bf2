"""Subscription logins. Their tokens run out within hours, and are renewed here, outside every sandbox."""

import base64
import re
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import ClassVar

from teamgate import tls
from teamgate.agents import failures, files
from teamgate.agents.files import Json
from teamgate.agents.logins import Login
from teamgate.sandbox.route import DeniedError

MARGIN = 120  # seconds before the end. The CLIs take five minutes, so one that is at work goes first
PATIENCE, STALE = 20, 60  # seconds for the provider's answer, and after which a lock is a dead process's


@dataclass(frozen=True)
class SignIn(ABC):
    login: Login
    address: ClassVar[str]

    @abstractmethod
    def current(self, stored: Json) -> tuple[str, float]:
        """The access token, and when it runs out."""

    @abstractmethod
    def request(self, stored: Json) -> Json: ...

    @abstractmethod
    def renewed(self, stored: Json, answer: Json) -> Json: ...

    def token(self) -> str:
        """Read anew for each request, since the user's own CLI renews it too."""
        try:
            if not (token := self._fresh()):
                with _locked(self.login.path(".oauth_refresh.lock")):
                    token = self._fresh() or self._renew()
        except failures.ODD_SHAPES as error:
            raise DeniedError(401, "the login is gone or cannot be renewed") from error
        except OSError as error:
            raise DeniedError(401, f"a renewed login cannot be saved ({error.strerror or error})") from error
        return token

    def _fresh(self) -> str:
        token, until = self.current(self.login.credentials())
        return token if until > time.time() + MARGIN else ""

    def _renew(self) -> str:
        import httpx

        asked = self.request(stored := self.login.credentials())
        self.login.store(stored)  # a refresh token works once, so first see that the next can be saved
        try:
            answer = httpx.post(self.address, json=asked, timeout=PATIENCE, verify=tls.context())
        except (httpx.HTTPError, ImportError) as error:  # httpx needs another package for SOCKS
            raise DeniedError(503, f"no connection to renew the login ({type(error).__name__})") from error
        if answer.is_success:
            self.login.store(stored := self.renewed(self.login.credentials(), answer.json()))
            return self.current(stored)[0]
        if token := self._fresh():  # the user's CLI was quicker
            return token
        is_passing = answer.is_server_error or answer.status_code in (408, 429)
        raise DeniedError(
            503 if is_passing else 401, f"the login could not be renewed ({answer.status_code})"
        )


@contextmanager
def _locked(lock: Path) -> Iterator[None]:
    """A folder, as Claude Code makes it. So it waits for us too, as does the daemon of another repository."""
    while True:
        try:
            lock.mkdir(parents=True)
            break
        except FileExistsError:
            with suppress(FileNotFoundError):
                if abs(time.time() - lock.stat().st_mtime) > STALE:
                    lock.rmdir()
            time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()


class ClaudeSignIn(SignIn):
    address = "https://platform.claude.com/v1/oauth/token"
    client = "9d1c250a-e61b-44d9-88ed-5944d1962f5e"

    def current(self, stored: Json) -> tuple[str, float]:
        own = stored["claudeAiOauth"]
        return own["accessToken"], (own.get("expiresAt") or float("inf")) / 1000

    def request(self, stored: Json) -> Json:
        own = stored["claudeAiOauth"]
        asked = _grant(own["refreshToken"], own.get("clientId") or self.client)
        return asked | {"scope": " ".join(own["scopes"])}

    def renewed(self, stored: Json, answer: Json) -> Json:
        own = stored["claudeAiOauth"] | {"accessToken": answer["access_token"]}
        own |= {"refreshToken": answer.get("refresh_token") or own["refreshToken"]}
        for ours, theirs in (
            ("expiresAt", "expires_in"),
            ("refreshTokenExpiresAt", "refresh_token_expires_in"),
        ):
            own |= {ours: _milliseconds_after(answer[theirs])} if theirs in answer else {}
        return stored | {"claudeAiOauth": own}


class CodexSignIn(SignIn):
    address = "https://auth.openai.com/oauth/token"
    client = "app_EMoamEEZ73f0CkXaXp7hrann"

    def current(self, stored: Json) -> tuple[str, float]:
        token = stored["tokens"]["access_token"]
        claims = files.table(base64.urlsafe_b64decode(token.partition(".")[2].partition(".")[0] + "=="))
        return token, claims.get("exp", float("inf"))

    def request(self, stored: Json) -> Json:
        return _grant(stored["tokens"]["refresh_token"], self.client)

    def renewed(self, stored: Json, answer: Json) -> Json:
        return stored | {
            "tokens": stored["tokens"] | _tokens(answer),
            "last_refresh": datetime.now(UTC).isoformat(),
        }


@dataclass(frozen=True)
class GeminiSignIn(SignIn):
    program: str
    address: ClassVar[str] = "https://oauth2.googleapis.com/token"

    def current(self, stored: Json) -> tuple[str, float]:
        return stored.get("access_token", ""), stored.get("expiry_date", 0) / 1000

    def request(self, stored: Json) -> Json:
        """Google asks for the client's own secret too, which is in the installed program."""
        program = Path(shutil.which(self.program) or self.program)
        # Behind a shim of pnpm, nvm, asdf, mise or Volta, the package lies in that tool's folder.
        places = ("global/*", "../*/*/*/lib", "../tools/image/packages/@google/gemini-cli/lib")
        bundles = (
            program.parent.glob(f"{each}/node_modules/@google/gemini-cli/bundle/*.js") for each in places
        )
        for script in chain(program.resolve().parent.glob("*.js"), *bundles):
            known = dict(re.findall(rb'OAUTH_CLIENT_(ID|SECRET) = "([\w.-]+)"', script.read_bytes()))
            if len(known) == 2:
                asked = _grant(stored["refresh_token"], known[b"ID"].decode())
                return asked | {"client_secret": known[b"SECRET"].decode()}
        raise DeniedError(
            401, "to renew the login, give the agent the path of Gemini CLI's own gemini.js as its `command`"
        )

    def renewed(self, stored: Json, answer: Json) -> Json:
        return stored | _tokens(answer) | {"expiry_date": _milliseconds_after(answer["expires_in"])}


def _grant(refresh_token: str, client: str) -> Json:
    return {"grant_type": "refresh_token", "refresh_token": refresh_token, "client_id": client}


def _tokens(answer: Json) -> Json:
    return {name: answer[name] for name in ("id_token", "access_token", "refresh_token") if answer.get(name)}


def _milliseconds_after(seconds: float) -> int:
    return int((time.time() + seconds) * 1000)
