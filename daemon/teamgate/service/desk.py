"""What plans' commits and the user's commands do to runs."""

import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from teamgate.config import Config
from teamgate.engine import steering
from teamgate.engine.state import Run, Spec
from teamgate.errors import ConfigError, PlanError, UserError
from teamgate.git import store, summary, teamrc, trees
from teamgate.git.checkout import remove
from teamgate.git.repo import HEADS, Repo
from teamgate.plan.names import plan_name
from teamgate.process import sandbox
from teamgate.process.threads import off_loop
from teamgate.service import intake, places, specs
from teamgate.service.driver import Driver
from teamgate.service.intake import Intake, News
from teamgate.service.requests import Request
from teamgate.service.roster import Roster

log = logging.getLogger(__name__)


class Desk:
    def __init__(self, repo: Repo, roster: Roster) -> None:
        self.repo, self.roster = repo, roster
        self._accepted_file = places.control(repo) / "accepted.json"
        self.accepted: dict[str, Any] = places.read_json(self._accepted_file) or {}
        self._config: Config | None = None
        with suppress(UserError):
            self._config = teamrc.users_config(repo)
        self.intake = Intake.open(repo, self._config)

    # Commits

    def read_branches(self) -> None:
        for branch, tip in intake.watched(self.repo, self.accepted.get("watch", ())).items():
            if tip != self.intake.tips.get(branch):
                self.roster.workshop.grounds.look_again()
                for news in self.intake.news(
                    self.repo, branch, tip, self._config, self.accepted.get("authors", ())
                ):
                    self._take(news)
                self.intake.save(self.repo)

    def _take(self, news: News) -> None:
        name = self._name(news.path)
        driver = self.roster.open(name) if news.path in self.intake.runs else None
        if news.kind != "written":
            self.intake.invalid = {
                key: each for key, each in self.intake.invalid.items() if each["path"] != news.path
            }
        if news.kind == "moved" and driver:
            self.intake.runs[news.to] = self.intake.runs.pop(news.path)
            driver.change(
                replace(driver.run, spec=replace(driver.run.spec, path=news.to)),
                [f"plan: moved to {news.to}"],
            )
        elif news.kind == "deleted" and driver and not driver.run.ended:
            driver.change(steering.cancel(driver.run, "its plan was deleted"))
        elif news.kind == "written":
            try:
                self._submit(news.path, news.commit, news.branch)
            except Exception as error:  # ours too: a plan that cannot start must say so, not vanish
                self.roster.workshop.require_room()
                if not isinstance(error, UserError):
                    log.exception("could not start %s", news.path)
                if driver:
                    warning = f"the amendment in {news.commit[:8]} was refused, and changes nothing: {error}"
                    driver.change(replace(driver.run, warning=warning), [f"plan: {warning}"])
                elif isinstance(error, DraftError) or self.repo.ref(summary.RUNS + name):
                    self.intake.ignored[news.path] = str(error)
                else:
                    self.intake.invalid[name] = {"path": news.path, "reason": str(error)}
                    self.roster.notify(name, "invalid", str(error))

    def _name(self, path: str) -> str:
        return self.intake.runs.get(path) or plan_name(path)

    def _submit(self, path: str, commit: str, branch: str) -> Driver:
        """Start the plan's run, or amend it."""
        name, spec = self._name(path), specs.read(self.repo, commit, path)
        if spec.written.draft:
            raise DraftError(f"{path} is a draft; take out `draft` to start it")
        if driver := self.roster.open(name):
            run = driver.run
            if run.spec.path != path:
                raise PlanError(
                    f"{path} would be the run {name}, as {run.spec.path} is; rename it, or `teamgate clean {name}`"
                )
            if spec.fingerprint != run.spec.fingerprint:
                self._respecify(driver, steering.reopen(run), spec, f"plan: amended by {commit[:8]}")
            elif run.warning:
                driver.change(replace(run, warning=""))
        else:
            self._require_free(name)
            run = Run(uuid.uuid4().hex, name, branch, base=commit, tip=commit, spec=spec, started=time.time())
            driver = self.roster.begin(self._held_to_accepted(run), f"plan: {path} starts at {commit[:8]}")
        self.intake.see(path, spec.fingerprint)
        self.intake.runs[path] = name
        self.intake.ignored.pop(path, None)
        self.intake.invalid.pop(name, None)
        return driver

    def _require_free(self, name: str) -> None:
        """We never adopt or overwrite a branch that we did not make."""
        taken = [*self.repo.refs(f"{HEADS}team/{name}", f"{HEADS}teammate/{name}")]
        for ref in [*taken, *(ref for ref in (f"{HEADS}team", f"{HEADS}teammate") if self.repo.ref(ref))]:
            branch = ref.removeprefix(HEADS)
            raise UserError(
                f"the branch {branch} is in the way, and is not teamgate's; rename it with `git branch -m`"
            )

    def _respecify(
        self, driver: Driver, run: Run, spec: Spec, why: str, then: Callable[[Run], Run] = lambda run: run
    ) -> None:
        driver.change(self._held_to_accepted(then(steering.respecify(run, spec))), [why])

    def _held_to_accepted(self, run: Run) -> Run:
        """A commit cannot authorise itself."""
        if keys := specs.unaccepted(run.config, self.accepted):
            why = (
                f"commit {run.spec.commit[:8]} changes {', '.join(keys)} in .teamrc. Read the change; "
                "`teamgate up` or `teamgate run` then goes on with these settings as your HEAD has them"
            )
            return replace(run, state="paused", pause="config", reason=why)
        if run.config.sandbox.enabled and (trouble := sandbox.trouble()):
            raise ConfigError(trouble)
        return run

    # Commands

    async def serve(self, request: Request) -> str:
        self.roster.workshop.grounds.look_again()
        if request.trusted is not None:
            self._accept(request.trusted)
        try:
            match request.kind:
                case "accept":
                    return ", ".join(self.accepted["watch"] or [self.repo.default_branch()])
                case "run":
                    return self._run(request)
                case "retry":
                    return self._retry(request)
                case "cancel":
                    return self._cancel(request)
                case "clean":
                    return await self._clean(request)
        finally:
            if self._config or self.intake.runs:
                self.intake.save(self.repo)

    def _accept(self, trusted: dict[str, Any]) -> None:
        self.accepted = trusted
        places.write_json(self._accepted_file, trusted)
        for driver in self.roster.unfinished():
            run = driver.run
            try:
                spec = replace(run.spec, config=specs.with_accepted(run.config, trusted))
            except ConfigError as error:
                driver.change(
                    replace(
                        run,
                        state="paused",
                        pause="config",
                        reason=f"{error}, then `teamgate retry {run.name}`",
                    )
                )
                continue
            if spec.config is not run.config:
                run = steering.respecify(run, spec)
            driver.change(steering.reopen(run) if run.pause in ("config", "agent") else run)

    def _driver(self, plan: str) -> Driver:
        if driver := self.roster.open(self.intake.runs.get(plan, plan)) or self.roster.open(plan_name(plan)):
            return driver
        raise summary.no_such_run(self.repo, plan)

    def _run(self, request: Request) -> str:
        """Replies with the run's name."""
        path, commit = request.plan, request.commit
        if not trees.entry(self.repo, commit, path) and (named := self.roster.open(path)):
            path = named.run.spec.path
        driver = self.roster.open(self._name(path))
        if not driver or driver.run.spec.path != path or trees.entry(self.repo, commit, path):
            driver = self._submit(path, commit, request.branch)
        run = driver.run
        if run.state in ("paused", "cancelled"):
            self._respecify(driver, steering.reopen(run), self._newest_spec(run, commit), "run: resumed")
        elif run.ship_error and run.state in ("ready", "partial", "blocked"):
            driver.change(replace(run, state="running", outcome=run.state))
        self.roster.activate(driver)
        return run.name

    def _newest_spec(self, run: Run, *commits: str | None) -> Spec:
        """From the first of these commits that has the plan. If none has, the config alone moves on."""
        for commit in filter(None, commits):
            if trees.entry(self.repo, commit, run.spec.path):
                return specs.read(self.repo, commit, run.spec.path)
        return replace(run.spec, config=specs.with_accepted(run.config, self.accepted))

    def _retry(self, request: Request) -> str:
        if failed := self.intake.invalid.get(self._name(request.plan)):
            return self._submit(failed["path"], request.commit, request.branch).run.name
        driver = self._driver(request.plan)
        run, task = driver.run, request.task
        works = [work for work in run.tasks.values() if task in (work.id, *work.unit.task_ids)]
        if task is not None and not works:
            raise UserError(f"{run.name} has no task {task}; `teamgate status` lists its tasks")
        if works and works[0].state in ("merged", "done", "manual", "withdrawn"):
            raise UserError(f"task {task} is {works[0].state}; to change it, add a task to the plan")
        if run.state == "ready" and not request.onto and not run.ship_error:
            raise UserError(
                f"{run.name} is ready, so there is nothing to retry; --onto moves it to a new base"
            )
        spec = self._newest_spec(run, self.repo.ref(HEADS + run.source), request.commit)

        def renewed(run: Run) -> Run:
            if request.onto:
                landed = (run.tasks[id].commit for id in run.landed)
                run = steering.move_base(
                    run, request.onto, {commit: self.repo.parents(commit)[0] for commit in landed}
                )
            return steering.retry(run, task, request.note)

        why = f"run: retried{f' onto {request.onto[:8]}' if request.onto else ''}{f': {request.note}' if request.note else ''}"
        self._respecify(driver, run, spec, why, renewed)
        return run.name

    def _cancel(self, request: Request) -> str:
        driver = self._driver(request.plan)
        if driver.run.ended:
            return f"{driver.run.name} has already ended as {driver.run.state}."
        driver.change(steering.cancel(driver.run, "you cancelled it"))
        name = driver.run.name
        return f"Cancelled {name}. Its work is kept on team/{name} and teammate/{name}/*; `teamgate retry {name}` resumes it."

    async def _clean(self, request: Request) -> str:
        invalid = [
            name for name in self.intake.invalid if not request.plan or name == self._name(request.plan)
        ]
        lines = [f"Forgot {name}, which never started." for name in invalid if self.intake.invalid.pop(name)]
        if request.plan:
            drivers = [] if invalid else [self._driver(request.plan)]
        else:
            drivers = [driver for name in summary.names(self.repo) if (driver := self.roster.open(name))]
        for driver in drivers:
            run = driver.run
            ours = {HEADS + store.task_branch(run.name, id) for id in run.tasks} | {HEADS + run.branch}
            if not run.ended:
                obstacle = f"{run.name} is {run.state}; `teamgate cancel {run.name}` ends it"
            elif busy := sorted(ours & self.repo.checked_out()):
                obstacle = f"{busy[0].removeprefix(HEADS)} is checked out; switch to another branch first"
            else:
                lines.append(await self._archive(driver))
                continue
            if request.plan:
                raise UserError(obstacle)
            lines.append(f"Left as it is: {obstacle}.")
        if not request.plan and not self.roster.unfinished():
            await self.roster.workshop.remove_checkouts()
        return "\n".join(lines) or "Nothing to clean."

    async def _archive(self, driver: Driver) -> str:
        await self.roster.retire(driver)
        run = driver.run
        place = await off_loop(store.archive, self.repo, run)
        await off_loop(remove, places.run_folder(self.roster.workshop.folder, run.id))
        self.intake.runs = {path: name for path, name in self.intake.runs.items() if name != run.name}
        return f"Cleaned {run.name}. To have its branch back: git branch {run.branch} {place}/team"


class DraftError(PlanError):
    pass
