"""From tasks to what is scheduled: groups, their order, and how many can run at once."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from teamgate.plan import order
from teamgate.plan.file_conflicts import Owners
from teamgate.plan.model import EVERYTHING, Plan, Task, TaskGroup, unique
from teamgate_gates.paths import overlap

BARRIER = "\0"  # starts the name of the node that ends a phase; no task's id can
MAX_TITLE = 100


def dependencies(tasks: Sequence[Task]) -> dict[str, list[str]]:
    """What each task waits for, with a node between each phase and the next."""
    graph = {task.id: list(task.depends_on) for task in tasks}
    phases: dict[str, dict[str, Task]] = defaultdict(dict)
    for task in tasks:
        if task.phase:
            phases[task.phase][task.id] = task
    for (name, earlier), (_, later) in pairwise(phases.items()):
        inner = {id for task in earlier.values() for id in task.depends_on}
        graph[BARRIER + name] = [id for id in earlier if id not in inner]
        for task in later.values():
            if later.keys().isdisjoint(task.depends_on):
                graph[task.id].append(BARRIER + name)
    # Barriers come first, so that they never hold a task back from its written place.
    return dict(sorted(graph.items(), key=lambda node: not node[0].startswith(BARRIER)))


def groups(plan: Plan, append_only: Sequence[str] = ()) -> tuple[TaskGroup, ...]:
    """Every task, in an order in which they can land: the written one wherever dependencies allow."""
    tasks = {task.id: task for task in plan.tasks}
    needs = effective_needs(plan)
    members = _members(tasks, needs)
    group_of = {step.id: id for id, steps in members.items() for step in steps}
    graph = {
        id: unique(group_of[other] for step in steps for other in needs[step.id] if group_of[other] != id)
        for id, steps in members.items()
    }
    owners = Owners(append_only)
    return tuple(_group(members[id], graph[id], owners) for id in order.topological(graph))


def priorities(groups: Sequence[TaskGroup]) -> dict[str, int]:
    """For each group, the number of tasks on the longest path that starts with it."""
    longest = dict.fromkeys((group.id for group in groups), 0)
    for group in reversed(groups):
        longest[group.id] += len(group.steps) if group.todo else 0
        for other in group.needs + group.follows:
            longest[other] = max(longest[other], longest[group.id])
    return longest


def waves(groups: Sequence[TaskGroup]) -> tuple[tuple[TaskGroup, ...], ...]:
    """The groups to build, by when they could start if all took equally long."""
    depth: dict[str, int] = {}
    found: dict[int, list[TaskGroup]] = defaultdict(list)
    for group in groups:
        if group.todo:
            depth[group.id] = 1 + max((depth.get(id, 0) for id in group.needs + group.follows), default=0)
            found[depth[group.id]].append(group)
    return tuple(map(tuple, found.values()))


def team_size(groups: Sequence[TaskGroup], most: int = 4) -> int:
    """How many teammates can ever work at once; at least one."""
    todo = {group.id: group.needs + group.follows for group in groups if group.todo}
    graph = {id: [other for other in earlier if other in todo] for id, earlier in todo.items()}
    return max(1, order.width(graph, most))


def turns(groups: Sequence[TaskGroup]) -> dict[str, list[str]]:
    """For each group, those that it waits for only because of a shared file."""
    place = {group.id: index for index, group in enumerate(groups)}
    needed = order.ancestors({group.id: group.needs for group in groups})
    return {
        group.id: [id for id in group.follows if not needed[place[group.id]] >> place[id] & 1]
        for group in groups
    }


def effective_needs(plan: Plan) -> dict[str, tuple[str, ...]]:
    """In topological order. Dependencies pass through barriers and through tasks that nobody builds."""
    graph = dependencies(plan.tasks)
    todo = {task.id for task in plan.tasks if task.todo}
    needs: dict[str, tuple[str, ...]] = {}
    for id in order.topological(graph):
        needs[id] = unique(
            each for other in graph[id] for each in ((other,) if other in todo else needs[other])
        )
    return {id: earlier for id, earlier in needs.items() if not id.startswith(BARRIER)}


def _members(tasks: dict[str, Task], needs: dict[str, tuple[str, ...]]) -> dict[str, list[Task]]:
    """Tasks that land together, by the id of the last. A tie is a cycle, so it takes in what lies between."""
    tied = [task for task in tasks.values() if task.lands_with and task.todo and tasks[task.lands_with].todo]
    graph = {id: list(earlier) for id, earlier in needs.items()}
    for task in tied:
        graph[task.id].append(task.lands_with)
        graph[task.lands_with].append(task.id)
    root = order.components(graph) if tied else {}
    members: dict[str, list[Task]] = defaultdict(list)
    for id in needs:
        members[root.get(id, id)].append(tasks[id])
    return {steps[-1].id: steps for steps in members.values()}


def _title(steps: list[Task]) -> str:
    """It becomes a commit's subject, and a spec-kit title can be a whole paragraph."""
    title = "; ".join(step.title for step in steps)
    return title if len(title) <= MAX_TITLE else title[:MAX_TITLE].rsplit(" ", 1)[0].rstrip(",;:") + "…"


def _group(steps: list[Task], needs: tuple[str, ...], owners: Owners) -> TaskGroup:
    id = steps[-1].id
    named = all(step.states_files for step in steps)
    files = unique(path for step in steps for path in step.files) if named else EVERYTHING
    # What one step must leave alone, another may own.
    restricted = (
        path
        for step in steps
        for path in step.restricted
        if not any(overlap([path], other.files) for other in steps if other is not step)
    )
    return TaskGroup(
        id=id,
        steps=tuple(steps),
        title=_title(steps),
        files=files,
        restricted=unique(restricted),
        verify=unique(command for step in steps for command in step.verify + step.lead_verify),
        needs=needs,
        follows=owners.take(id, files) if steps[0].todo else (),
    )
