"""Serves what the user's commands ask. Each reply is a run's name, or text to show."""

from contextlib import suppress
from dataclasses import replace

from teamgate.config import Trusted
from teamgate.engine import steering
from teamgate.engine.state import Run, Spec
from teamgate.errors import PlanError, UserError
from teamgate.git import store, summary, trees
from teamgate.git.checkout import remove_large
from teamgate.git.repo import HEADS
from teamgate.process.threads import off_loop
from teamgate.service import places, specs
from teamgate.service.desk import Desk
from teamgate.service.driver import Driver
from teamgate.service.plan_files import plans_at
from teamgate.service.requests import Request


async def serve(desk: Desk, request: Request) -> str:
    desk.roster.workshop.grounds.look_again()
    if request.trusted is not None:
        desk.accept(Trusted.model_validate(request.trusted))
    try:
        match request.kind:
            case "accept":
                return ", ".join(
                    desk.intake.patterns(desk.repo, desk.accepted.watch if desk.accepted else ())
                )
            case "run":
                return _run(desk, request)
            case "drive":
                desk.roster.activate(_driver(desk, request.plan))
                return request.plan
            case "retry":
                return _retry(desk, request)
            case "cancel":
                return _cancel(_driver(desk, request.plan))
            case "clean":
                return await _clean(desk, request.plan)
    finally:
        if desk.config or desk.intake.runs:  # with neither, nothing has been set up yet
            desk.intake.save(desk.repo)


def _driver(desk: Desk, plan: str) -> Driver:
    if driver := desk.roster.open(plan) or desk.roster.open(desk.name_of(plan)):
        return driver
    raise summary.no_such_run(desk.repo, plan)


def _run(desk: Desk, request: Request) -> str:
    path, commit = _path(desk, request), request.commit
    driver = desk.roster.open(desk.name_of(path))
    if not driver or driver.run.spec.path != path or trees.read(desk.repo, commit, path) is not None:
        driver = desk.submit(path, commit, request.branch)
    run = driver.run
    if run.state in ("paused", "cancelled"):
        desk.respecify(driver, _newest_spec(desk, run, request), "run: resumed")
    elif run.ended and (run.ship_error or (desk.ship.push and desk.ship != run.config.ship)):
        driver.change(steering.ship_again(run, desk.ship))
    elif run.ended and run.landed and not desk.repo.ref(HEADS + run.branch):
        _require_merged(desk, run)
    desk.roster.activate(driver)
    return run.name


def _require_merged(desk: Desk, run: Run) -> None:
    if not desk.repo.refs("--contains", run.tip, HEADS):
        remedy = f"`git branch {run.branch} {run.tip[:12]}` brings it back"
        raise UserError(f"{run.name} has ended, and its branch was deleted. {remedy}")


def _path(desk: Desk, request: Request) -> str:
    """A plan may be given by the name that its run has, or would have."""
    if trees.read(desk.repo, request.commit, request.plan) is not None:
        return request.plan
    if driver := desk.roster.open(request.plan):
        return driver.run.spec.path
    known = plans_at(desk.repo, desk.config, request.commit) if desk.config else ()
    return next((path for path in known if desk.name_of(path) == request.plan), request.plan)


def _newest_spec(desk: Desk, run: Run, request: Request) -> Spec:
    """From the plan's branch, or else from HEAD. An edit of the plan that was turned down stays so."""
    repo, path = desk.repo, run.spec.path
    sources = [(repo.ref(HEADS + run.spec.branch), run.spec.branch), (request.commit, request.branch)]
    for commit, branch in sources[:: -1 if request.kind == "run" else 1]:
        if commit and trees.entry(repo, commit, path):
            with suppress(PlanError):
                if path not in desk.intake.ignored:
                    return specs.read(repo, commit, path, branch)
            return specs.reconfigured(repo, run.spec, commit)
    if repo.ref(HEADS + run.spec.branch):
        raise UserError(f"{path} was deleted, which withdraws its work; commit it again to go on")
    return run.spec


def _retry(desk: Desk, request: Request) -> str:
    if failed := desk.intake.invalid.get(desk.name_of(request.plan)):
        return desk.submit(failed["path"], request.commit, request.branch).run.name
    driver, onto = _driver(desk, request.plan), request.onto
    if driver.run.state == "ready" and driver.run.ship_error and not onto:
        driver.change(steering.ship_again(driver.run, desk.ship))
        return driver.run.name
    _require_retryable(driver.run, request)

    def renewed(run: Run) -> Run:
        if onto:
            landed = (run.tasks[id].commit for id in run.landed)
            run = steering.move_base(run, onto, {commit: desk.repo.parents(commit)[0] for commit in landed})
        return steering.retry(run, request.task, request.note)

    spec = _newest_spec(desk, driver.run, request)
    why = (
        "run: retried" + (f" onto {onto[:8]}" if onto else "") + (f": {request.note}" if request.note else "")
    )
    desk.respecify(driver, spec, why, renewed)
    return driver.run.name


def _require_retryable(run: Run, request: Request) -> None:
    task = request.task
    work = next((work for work in run.tasks.values() if task in (work.id, *work.unit.task_ids)), None)
    if task is not None and not work:
        raise UserError(f"{run.name} has no task {task}; `teamgate status` lists its tasks")
    if work and work.state in ("merged", "done", "manual", "withdrawn"):
        raise UserError(f"task {task} is {work.state}; to change its work, add a task to the plan")
    if run.state == "ready" and not request.onto:
        raise UserError(f"{run.name} is ready, so there is nothing to retry; --onto moves it to a new base")


def _cancel(driver: Driver) -> str:
    name = driver.run.name
    if driver.run.ended and driver.run.ship_after is not None:
        driver.change(replace(driver.run, ship_after=None), ["run: its push is not tried again"])
        return f"{name} has ended, and its push will not be tried again. `teamgate run {name}` tries it."
    if driver.run.ended:
        return f"{name} has already ended as {driver.run.state}."
    driver.change(steering.cancel(driver.run, "you cancelled it"))
    return f"Cancelled {name}. Its work stays on its branches, and `teamgate retry {name}` resumes it."


async def _clean(desk: Desk, plan: str) -> str:
    invalid = [name for name in desk.intake.invalid if not plan or name == desk.name_of(plan)]
    lines = [f"Forgot {name}, which never started." for name in invalid if desk.intake.invalid.pop(name)]
    for name in summary.names(desk.repo) if not plan else [] if invalid else [plan]:
        driver = _driver(desk, name)
        if (obstacle := _obstacle(desk, driver.run)) and plan:
            raise UserError(obstacle)
        lines.append(f"Left as it is: {obstacle}." if obstacle else await _archive(desk, driver))
    if not plan and not desk.roster.unfinished():
        await desk.roster.workshop.remove_checkouts()
    return "\n".join(lines) or "Nothing to clean."


def _obstacle(desk: Desk, run: Run) -> str:
    if not run.ended:
        return f"{run.name} is {run.state}; `teamgate cancel {run.name}` ends it"
    if run.ship_after is not None:
        return (
            f"{run.name} is still to be pushed; `teamgate run {run.name}` tries now, and `cancel` gives it up"
        )
    ours = {HEADS + store.task_branch(run.name, id) for id in run.tasks} | {HEADS + run.branch}
    busy = sorted(ours & desk.repo.checked_out())
    return f"{busy[0].removeprefix(HEADS)} is checked out; switch to another branch first" if busy else ""


async def _archive(desk: Desk, driver: Driver) -> str:
    await desk.roster.retire(driver)
    run = driver.run
    place, left = await off_loop(store.archive, desk.repo, run)
    await off_loop(remove_large, places.run_folder(desk.roster.workshop.folder, run.id))
    desk.intake.runs = {path: name for path, name in desk.intake.runs.items() if name != run.name}
    kept = "".join(f" {branch} has commits that are not the run's, so it stays." for branch in left)
    back = f" To have its branch back: git branch {run.branch} {place}/team" * bool(
        desk.repo.ref(f"{place}/team")
    )
    return f"Cleaned {run.name}.{kept}{back}"
