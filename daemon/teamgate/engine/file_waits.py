"""A finished change to a file that another task in flight owns waits for that task, and spends no round."""

from teamgate.engine.state import IN_FLIGHT, Run, TaskProgress
from teamgate.plan import order
from teamgate.plan.file_conflicts import exclusive
from teamgate_gates.ownership import owns

Waits = dict[str, dict[str, str]]  # for each task, those that it waits for, each with a file


def given(run: Run, work: TaskProgress) -> tuple[str, ...]:
    """What no other task may be given while this one is in flight."""
    return exclusive((*work.group.files, *work.granted), run.spec.append_only)


def outside(work: TaskProgress) -> tuple[str, ...]:
    """What else it is known to have changed."""
    return work.candidate.outside if work.candidate and work.candidate.head == work.head else ()


def waits(run: Run) -> Waits:
    """No wait closes a cycle with other waits or dependencies: the task that is written first goes on."""
    if not any(outside(run.tasks[id]) for id in run.queue):
        return {}
    flying = {id: work for id, work in run.tasks.items() if work.state in IN_FLIGHT}
    before = {id: [need for need in work.group.needs if need in flying] for id, work in flying.items()}
    found: Waits = {}
    for work in reversed([work for work in flying.values() if work.id in run.queue]):
        for other in flying.values():
            files = given(run, other) if other is not work else ()
            file = next((path for path in outside(work) if owns(files, path)), None)
            if file and work.id not in order.reach(before, other.id, set()):
                before[work.id].append(other.id)
                found.setdefault(work.id, {})[other.id] = file
    return found
