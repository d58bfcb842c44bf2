"""A run while it is being updated, and the jobs that it turns out to need."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from teamgate.config import Config, Review, Role
from teamgate.engine.jobs import Ask, Job
from teamgate.engine.phases import PHASES
from teamgate.engine.state import Candidate, Run, TaskProgress, digest

R = TypeVar("R", bound=BaseModel)


@dataclass
class Update:
    run: Run
    diff_gates: tuple[str, ...] = ()  # the built-in gates, and those that other packages add
    jobs: list[Job] = field(default_factory=list)

    @property
    def config(self) -> Config:
        return self.run.config

    def put(self, work: TaskProgress) -> None:
        """Store `work`. It holds a place in the merge queue for as long as it is being judged."""
        run = self.run.with_work(work)
        judged = work.phase == "build" and work.state in ("gating", "reviewing", "queued")
        if judged != (work.id in run.queue):
            others = tuple(id for id in run.queue if id != work.id)
            run = replace(run, queue=(*others, work.id) if judged else others)
        self.run = run

    def checkpoint(self, name: str) -> None:
        if name not in self.run.checkpoints:
            self.run = replace(self.run, checkpoints=(*self.run.checkpoints, name))

    def conversation(self, *names: object) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, ascii((self.run.id, *names))))

    def access(self, agent: str) -> str:
        """A hash of what a call may reach. A call that is at work is started anew if this changes."""
        own = self.config.agents[agent].model_dump_json(exclude={"model", "timeout"})
        return digest(self.config.sandbox.model_dump_json(), own)

    def agent_for(self, role: str, specialist: str = "") -> tuple[str, str]:
        """The agent and the model that play `role`."""
        config, team = self.config, self.config.team
        own = config.role(specialist) or config.role(role) or Role()
        builds = role in ("teammate", "tester")
        usual = team.teammate if builds else team.skeptic if role == "skeptic" else team.lead
        return config.agent_name(own.agent or usual), own.model


@dataclass(frozen=True, slots=True)
class CallResult(Generic[R]):
    """A call that is over: its reply, or why there is none."""

    reply: R | None
    error: str = ""


@dataclass(frozen=True, slots=True)
class Calls:
    """Looks up answers, and asks for those that are missing. None means not yet."""

    update: Update
    work: TaskProgress
    commit: str
    subject: Candidate | None = None
    part: int = 0
    review: Review | None = None

    def once(self, phase: str, key: str, shape: type[R], **extra: Any) -> CallResult[R] | None:
        key = f"{phase}.{key}"
        if answer := self.work.answers.get(key):
            return CallResult(
                None if answer.reply is None else shape.model_validate(answer.reply), answer.error
            )
        self.update.jobs.append(self._job(phase, key, extra))
        return None

    def twice(
        self, phase: str, key: str, shape: type[R], fault: Callable[[R], str] | None = None, **extra: Any
    ) -> CallResult[R] | None:
        """Like `once`, with a second try that is told what was wrong with the first."""
        error = ""
        for suffix in ("", ".again"):
            called = self.once(phase, key + suffix, shape, error=error, **extra)
            if called is None:
                return None
            error = called.error if called.reply is None else fault(called.reply) if fault else ""
            if called.reply is not None and not error:
                return called
        return CallResult(None, error)

    def _job(self, phase: str, key: str, extra: dict[str, Any]) -> Ask:
        update, work = self.update, self.work
        specialist = work.group.steps[0].role if phase == "propose" else ""
        agent, model = update.agent_for(PHASES[phase].role, specialist)
        conversation, standing = update.conversation(work.id, key), False
        if self.review and PHASES[phase].role == "reviewer":
            agent, model = update.config.agent_name(self.review.agent), self.review.model
            if standing := self.review.keep_context and phase == "review":
                conversation = update.conversation("standing", self.review.name)
        return Ask(
            work.id,
            key,
            phase,
            update.access(agent),
            agent,
            model,
            conversation,
            self.commit,
            extra,
            self.subject,
            self.part,
            standing,
        )
