"""What Claude Code, Codex and Gemini CLI share: a prompt in, lines of JSON out, a session to resume."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from teamgate.agents import activity, failures, files, instructions, mcp, program
from teamgate.agents.base import Call, Result
from teamgate.agents.files import Json
from teamgate.agents.inherited import Inherited
from teamgate.agents.logins import Login
from teamgate.agents.session import Session
from teamgate.aio import off_loop
from teamgate.config import Agent
from teamgate.engine.usage import Failure, Usage
from teamgate.sandbox.run import Exit, execute

GRACE = 3  # seconds in which a CLI that has replied may save its session and exit


class Cli(ABC):
    """One start of a CLI."""

    login: ClassVar[Login]
    flags: ClassVar[tuple[str, ...]]  # its `--help` must name each
    help: ClassVar[tuple[str, ...]] = ("--help",)
    transcripts: ClassVar[tuple[str, ...]]  # in HOME: all that a session needs to go on

    def __init__(self, call: Call) -> None:
        self.call, self.session = call, Session.load(call)
        self.servers = mcp.servers(call)
        self.started = self.finished = False
        self._enough = asyncio.Event()
        self.error: Failure | None = None  # as the CLI reported it

    @classmethod
    @abstractmethod
    def account(cls, agent: Agent, project: Path) -> str:
        """The login that it would use, in words. Empty if there is none."""

    @classmethod
    @abstractmethod
    def model(cls, agent: Agent, inherited: Inherited) -> str:
        """The one that its own settings choose, if any."""

    @classmethod
    @abstractmethod
    def configure(cls, call: Call, servers: dict[str, Json]) -> Mapping[str, str]:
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
        if call.forked_from and not Session.load(call).id:
            call = await off_loop(cls._fork, call, call.forked_from)
        cli = cls(call)
        result = await cli._start()
        if cli.session.id and not cli.started and result.failure and result.failure.kind == "crash":
            activity.note(call.log, "The session cannot be resumed; starting a new one")
            Session().save(call)
            return await cls(call)._start()
        return result

    @classmethod
    def _fork(cls, call: Call, other: Path) -> Call:
        """A session is files in its HOME, so a copy of those goes on by itself."""
        session = Session.load(replace(call, folder=other, conversation=other.name))
        for path in (path for pattern in cls.transcripts for path in (other / "home").glob(pattern)):
            with suppress(OSError):  # a folder, or a trap
                name = path.relative_to(other / "home")
                files.write(
                    call.process.home, name, files.read(other / "home", name, files.MAX_TRANSCRIPT_BYTES)
                )
        session.save(call)
        return replace(call, told=instructions.told_in(call, other))

    def begin(self, session: str) -> None:
        self.started = True
        if session != self.session.id:
            self.session = Session(session)
            self.session.save(self.call)

    def end_soon(self) -> None:
        """It has replied, and would otherwise wait for whatever it left in the background."""
        asyncio.get_running_loop().call_later(GRACE, self._enough.set)

    def failure(self, ended: Exit) -> Failure | None:
        if not self.started and (refused := failures.TOO_OLD.search(ended.tail)):
            return Failure(
                "setup", f"{refused[0].strip()}; update the CLI, or mend the agent's `command` in .teamrc."
            )
        unfinished = None if self.finished else failures.crash("exited in mid-turn", ended.tail)
        return self.error or failures.from_exit(ended, self.call.agent.timeout) or unfinished

    async def _start(self) -> Result:
        call = self.call
        try:
            ended = await execute(
                program.with_agent_paths(call, mcp.programs(call)),
                [*program.command(call.agent), *self.arguments()],
                timeout=call.agent.timeout,
                env=program.environment(call, self.configure(call, self.servers)),
                stdin=files.encode(self.prompt()),
                on_line=self._on_line,
                enough=self._enough,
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
