"""What Claude Code, Codex and Gemini CLI share: a prompt in, lines of JSON out, a session to resume."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

from teamgate.agents import activity, failures, files, program
from teamgate.agents.base import Call, Result
from teamgate.agents.files import Json
from teamgate.agents.logins import Login
from teamgate.agents.session import Session
from teamgate.engine.usage import Failure, Usage
from teamgate.sandbox.run import Exit, execute


class Cli(ABC):
    """One start of a CLI."""

    login: ClassVar[Login]

    def __init__(self, call: Call) -> None:
        self.call, self.session = call, Session.load(call)
        self.started = self.finished = False
        self.error: Failure | None = None  # as the CLI reported it

    @classmethod
    @abstractmethod
    def logged_in(cls) -> bool: ...

    @classmethod
    @abstractmethod
    def configure(cls, call: Call) -> Mapping[str, str]:
        """Writes the CLI's settings into the private HOME, and gives its variables. Neither holds a key."""

    @abstractmethod
    def arguments(self) -> list[str]: ...

    @abstractmethod
    def prompt(self) -> str: ...

    @abstractmethod
    def on_event(self, event: Json) -> None: ...

    @abstractmethod
    def reply(self) -> Result: ...

    @abstractmethod
    def usage(self) -> Usage: ...

    @classmethod
    async def run(cls, call: Call) -> Result:
        cli = cls(call)
        result = await cli._start()
        if cli.session.id and not cli.started and result.failure and result.failure.kind == "crash":
            activity.note(call.log, "The session cannot be resumed; starting a new one")
            Session().save(call)
            return await cls(call)._start()
        return result

    def begin(self, session: str) -> None:
        self.started = True
        if session != self.session.id:
            self.session = Session(session)
            self.session.save(self.call)

    def failure(self, ended: Exit) -> Failure | None:
        unfinished = None if self.finished else failures.crash("exited in mid-turn", ended.tail)
        return self.error or failures.from_exit(ended, self.call.agent.timeout) or unfinished

    async def _start(self) -> Result:
        call = self.call
        try:
            ended = await execute(
                program.with_agent_paths(call),
                [*program.command(call.agent), *self.arguments()],
                timeout=call.agent.timeout,
                env=program.environment(call, self.configure(call)),
                stdin=files.encode(self.prompt()),
                on_line=self._on_line,
            )
        except asyncio.CancelledError:
            with suppress(OSError):
                call.on_usage(self.usage())
            raise
        failure, usage = self.failure(ended), self.usage()
        if self.error and failure and failure.kind == "crash":
            Session().save(call)  # the provider refused this history, and would refuse it again
        return replace(Result(failure=failure) if failure else self.reply(), usage=usage)

    def _on_line(self, line: bytes) -> None:
        try:
            self.on_event(files.table(line))
        except failures.ODD_SHAPES as error:
            activity.note(self.call.log, f"Skipped an event of an unknown shape: {error!r}")
