"""Acts on commits that write, move or delete a plan."""

import logging

from teamgate.engine import commands
from teamgate.errors import DraftError, UserError
from teamgate.git.repo import HEADS
from teamgate.service.driver import Driver
from teamgate.service.runs import DELETED, Roster
from teamgate.service.seen_plans import Intake, News
from teamgate.store import summary
from teamgate.store.summary import UnreadableRunError

log = logging.getLogger(__name__)


class Arrivals:
    """A daemon `watches`, and so starts new runs. Any service follows the plans of its own runs."""

    def __init__(self, roster: Roster, *, watches: bool) -> None:
        self.repo, self.roster, self._watches = roster.repo, roster, watches
        self._followed: dict[str, Intake] = {}  # by run

    def read(self) -> None:
        intake, accepted = self.roster.intake, self.roster.trust.accepted
        watched = intake.watched(self.repo, accepted.watch) if self._watches and accepted else {}
        for branch, tip in watched.items():
            if tip != intake.tips.get(branch):
                for news in self._news(intake, branch, tip):
                    self._take(news)
                intake.save(self.repo)
        drivers = [
            driver for driver in self.roster.drivers.values() if driver.active and not driver.run.ended
        ]
        others = [driver for driver in drivers if driver.run.spec.branch not in watched]
        self._followed = {driver.run.id: self._follow(driver) for driver in others}

    def _follow(self, driver: Driver) -> Intake:
        """With a record of its own, so that other plans on that branch are still news to the next daemon."""
        run, branch = driver.run, driver.run.spec.branch
        own = self._followed.get(run.id)
        own = own if own and branch in own.tips else Intake.of_run(run)
        if (tip := self.repo.ref(HEADS + branch)) and tip != own.tips[branch]:
            for news in self._news(own, branch, tip):
                if news.path == driver.run.spec.path:
                    self._take(news)
                    own.runs = {driver.run.spec.path: run.name}
                    self.roster.intake.save(self.repo)
        return own

    def _news(self, intake: Intake, branch: str, tip: str) -> list[News]:
        self.roster.workshop.grounds.look_again()
        authors = accepted.authors if (accepted := self.roster.trust.accepted) else ()
        return intake.news(self.repo, branch, tip, self.roster.config, authors)

    def _take(self, news: News) -> None:
        intake = self.roster.intake
        try:
            driver = self.roster.open(intake.runs[news.path]) if news.path in intake.runs else None
        except UnreadableRunError:
            driver = None  # a new text is then listed among those that start nothing, with this error
        # Another branch can bring a new text, but what it lacks or lags behind in is no decision.
        if driver and news.branch != driver.run.spec.branch and (news.kind != "written" or news.again):
            return
        if news.kind == "written":
            self._submit(news, driver)
            return
        intake.invalid = {name: each for name, each in intake.invalid.items() if each["path"] != news.path}
        if driver and news.kind == "moved":
            intake.runs[news.to] = intake.runs.pop(news.path)
            driver.apply(commands.MovePlan(news.to))
        elif driver and not driver.run.ended:
            driver.apply(commands.Cancel(DELETED))

    def _submit(self, news: News, driver: Driver | None) -> None:
        intake = self.roster.intake
        name = intake.name_of(news.path)
        try:
            self.roster.submit(news.path, news.commit, news.branch)
        except Exception as error:  # ours too: a plan that cannot start must say so, not vanish
            self.roster.workshop.require_room()
            if not isinstance(error, UserError):
                log.exception("could not start %s", news.path)
            if driver:
                refused = f"the amendment in {news.commit[:8]} was refused, and changes nothing: {error}"
                driver.apply(commands.Warn(refused))
            elif isinstance(error, DraftError) or summary.exists(self.repo, name):
                intake.ignored[news.path] = str(error)
            else:
                intake.ignored.pop(news.path, None)
                intake.invalid[name] = {"path": news.path, "reason": str(error)}
                self.roster.notify(name, "invalid", str(error))
