"""Turns what the user asks for into commands. Each reply is a run's name, or text to show."""

from contextlib import suppress

from teamgate.config import Trusted
from teamgate.engine import commands
from teamgate.engine.state import Run, Spec
from teamgate.errors import PlanError, UserError
from teamgate.git import trees
from teamgate.git.plan_files import plans_at
from teamgate.git.repo import HEADS
from teamgate.service import clean, specs
from teamgate.service.driver import Driver
from teamgate.service.requests import OTHER_VERSION, Request
from teamgate.service.runs import Runs


async def serve(runs: Runs, request: Request) -> str:
    if request.trusted is not None:
        runs.accept(_settings(request))
    try:
        match request.kind:
            case "accept":
                return ", ".join(runs.seen_plans.patterns(runs.repo, _settings(request).watch))
            case "run":
                return _run(runs, request)
            case "drive":
                return _drive(runs.find(request.plan))
            case "retry":
                return _retry(runs, request)
            case "cancel":
                if request.plan:
                    return _cancel(runs.find(request.plan))
                runs.unfinished()
                active = [each for each in runs.drivers.values() if not each.run.ended or each.run.ship_after]
                return "\n".join(map(_cancel, active)) or "No run is at work."
            case "clean":
                return await clean.clean(runs, request.plan)
    finally:
        if runs.config or runs.seen_plans.runs:  # with neither, nothing has been set up yet
            runs.seen_plans.save(runs.repo)


def _settings(request: Request) -> Trusted:
    try:
        return Trusted.model_validate(request.trusted)
    except ValueError as error:
        raise UserError(OTHER_VERSION) from error


def _drive(driver: Driver) -> str:
    driver.active = True
    driver.observe()
    return driver.run.name


def _run(runs: Runs, request: Request) -> str:
    path, commit = _path(runs, request), request.commit
    driver = runs.open(runs.seen_plans.name_of(path))
    if not driver or driver.run.spec.path != path or trees.read(runs.repo, commit, path) is not None:
        driver = runs.submit(path, commit, request.branch)
    run, ship = driver.run, _settings(request).ship
    if run.state in ("paused", "cancelled"):
        driver.apply(commands.Resume(_newest_spec(runs, run, request)))
    elif run.ended and (run.ship_error or (ship.push and ship != run.config.ship)):
        driver.apply(commands.ShipAgain())
    elif run.ended and run.landed and not runs.repo.ref(HEADS + run.branch):
        _require_merged(runs, run)
    return _drive(driver)


def _require_merged(runs: Runs, run: Run) -> None:
    if not runs.repo.refs("--contains", run.tip, HEADS):
        remedy = f"`git branch {run.branch} {run.tip[:12]}` brings it back"
        raise UserError(f"{run.name} has ended, and its branch was deleted. {remedy}")


def _path(runs: Runs, request: Request) -> str:
    """A plan may be given by the name that its run has, or would have."""
    if trees.read(runs.repo, request.commit, request.plan) is not None:
        return request.plan
    if driver := runs.open(request.plan):
        return driver.run.spec.path
    known = plans_at(runs.repo, runs.config, request.commit) if runs.config else ()
    return next((path for path in known if runs.seen_plans.name_of(path) == request.plan), request.plan)


def _newest_spec(runs: Runs, run: Run, request: Request) -> Spec:
    spec = _read_again(runs, run, request)
    specs.require_sandbox(spec, runs.trust.accepted)
    return spec


def _read_again(runs: Runs, run: Run, request: Request) -> Spec:
    """From the plan's branch, or else from HEAD. An edit of the plan that was turned down stays so."""
    repo, path = runs.repo, run.spec.path
    sources = [(repo.ref(HEADS + run.spec.branch), run.spec.branch), (request.commit, request.branch)]
    for commit, branch in reversed(sources) if request.kind == "run" else sources:
        if commit and trees.entry(repo, commit, path):
            with suppress(PlanError):
                if path not in runs.seen_plans.ignored:
                    return specs.read(repo, commit, path, branch)
            return specs.reconfigured(repo, run.spec, commit)
    if repo.ref(HEADS + run.spec.branch):
        raise UserError(f"{path} was deleted, which withdraws its work; commit it again to go on")
    return run.spec


def _retry(runs: Runs, request: Request) -> str:
    if failed := runs.seen_plans.invalid.get(runs.seen_plans.name_of(request.plan)):
        return runs.submit(failed["path"], request.commit, request.branch).run.name
    driver, onto = runs.find(request.plan), None
    run = driver.run
    if request.onto:
        landed = (run.tasks[id].commit for id in run.landed)
        parents, source = {id: runs.repo.parents(id)[0] for id in landed}, runs.repo.ref(HEADS + run.source)
        branch = run.source if source and runs.repo.contains(source, request.onto) else ""
        onto = commands.NewBase(request.onto, parents, branch)
    if request.allow:
        driver.apply(commands.Allow(_newest_spec(runs, run, request), request.task, request.note))
    elif run.state == "ready" and run.ship_error and not onto:
        driver.apply(commands.ShipAgain())
    else:
        driver.apply(commands.Retry(_newest_spec(runs, run, request), request.task, request.note, onto))
    return run.name


def _cancel(driver: Driver) -> str:
    run, name = driver.run, driver.run.name
    if run.ended and run.ship_after is None:
        return f"{name} has already ended as {run.state}."
    driver.apply(commands.Cancel("you cancelled it"))
    if run.ended:
        return f"{name} has ended, and its push will not be tried again. `teamgate run {name}` tries it."
    return f"Cancelled {name}. Its work stays on its branches, and `teamgate retry {name}` resumes it."
