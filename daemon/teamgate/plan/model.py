"""What every dialect is read into."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal["change", "check", "manual"]
EVERYTHING = ("**",)
MAX_TASKS = 2_000


def unique(items: Iterable[str]) -> tuple[str, ...]:
    """In order, without repeats or empty strings."""
    return tuple(dict.fromkeys(filter(None, items)))


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    title: str
    text: str = ""  # all that the plan says under this task
    files: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()  # stated, or implied by the written order
    verify: tuple[str, ...] = ()
    restricted: tuple[str, ...] = ()
    role: str = ""
    kind: Kind = "change"
    lands_with: str = ""
    test_first: bool = False
    removes_tests: bool = False
    approve_approach: bool = False
    benchmark: str = ""  # a command that the change must make quicker
    phase: str = ""  # the next phase starts when every task of this one has landed
    done: bool = False
    line: int = 0
    states_files: bool = True  # if not, `files` are only hints for the lead
    states_order: bool = True
    states_kind: bool = False
    covers: tuple[str, ...] = ()  # the written tasks that the lead grouped into this one
    lead_verify: tuple[str, ...] = ()  # checks that the lead added; they do not count as the plan's own
    requires: tuple[str, ...] = ()  # dependencies that its prose states, though it gives no full order

    @property
    def todo(self) -> bool:
        """Whether an agent has to build it."""
        return not self.done and self.kind != "manual"


@dataclass(frozen=True, slots=True)
class Plan:
    title: str
    text: str = ""  # what every teammate and reviewer gets
    tasks: tuple[Task, ...] = ()
    dialect: str = "teamgate"
    draft: bool = False
    red_base: bool = False
    method: Literal["plan", "full"] = "plan"  # full: research and design come before the tasks
    warnings: tuple[str, ...] = ()

    @property
    def complete(self) -> bool:
        todo = [task for task in self.tasks if task.todo]
        return bool(self.tasks) and all(task.states_files and task.states_order for task in todo)


@dataclass(frozen=True, slots=True)
class TaskGroup:
    """What lands as one commit: a task, or tasks tied by `lands_with`, built one after the other."""

    id: str  # that of its last step
    steps: tuple[Task, ...]
    title: str
    files: tuple[str, ...]  # EVERYTHING if a step leaves them unsaid
    restricted: tuple[str, ...]
    verify: tuple[str, ...]
    needs: tuple[str, ...]  # groups that must have landed; never done or manual ones
    follows: tuple[str, ...]  # earlier groups that share a file: they must have settled

    @property
    def task_ids(self) -> tuple[str, ...]:
        return tuple(id for step in self.steps for id in step.covers or (step.id,))

    @property
    def removes_tests(self) -> bool:
        """The lead can tie tasks together, and must not pass what one may do on to another."""
        return all(step.removes_tests for step in self.steps)

    @property
    def todo(self) -> bool:
        return self.steps[0].todo
