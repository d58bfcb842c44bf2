"""A make-believe repository and team around the real engine. It keeps its own record of what was proven."""

from contextlib import suppress
from dataclasses import replace

from teamgate import config
from teamgate.engine import commands, jobs, limits
from teamgate.engine.decide import decide
from teamgate.engine.gating import task_gates
from teamgate.engine.record import record
from teamgate.engine.state import IN_FLIGHT, Answer, Candidate, GateException, GateResult, Probed, Spec
from teamgate.engine.usage import Usage
from teamgate.errors import UserError
from teamgate.plan.model import Plan
from teamgate_gates.paths import overlap

OBJECTION = {"verdict": "request_changes", "findings": [{"severity": "major", "claim": "it is wrong"}]}
ALLOW_ALL = {"verdict": "approve", "allow": "all that it is asked"}
REPLIES = {  # the first of each is the good one
    "build": [
        {"status": "DONE"},
        {"status": "DONE", "files": ["a"]},
        {"status": "NEEDS_CONTEXT", "files": ["b"]},
        {"status": "BLOCKED", "blocker": "safety"},
    ],
    "review": [ALLOW_ALL, {"verdict": "approve"}, OBJECTION, OBJECTION | {"verdict": "approve"}],
    "skeptic": [
        {"verdict": "refuted", "evidence": "see here"},
        {"verdict": "refuted"},
        {"verdict": "confirmed"},
    ],
    "question": [{"answer": "so", "grant": ["a", "b", "c"]}],
    "triage": [{"findings": [{"number": 1, "action": action}]} for action in ("fix", "flag", "dismiss")],
    "propose": [{"approach": "like this"}],
    "approach": [{"verdict": "approve"}, {"verdict": "redirect"}],
}
REPLIES |= {"tests": REPLIES["build"], "reframe": REPLIES["question"]}
OTHER_SETTINGS = [
    *({"sandbox": {"enabled": on}} for on in (True, False)),
    *({"ship": {"push": on}} for on in (True, False)),
    *({"agents": {"main": {"kind": "claude", "env": names}}} for names in ([], ["KEY"])),
    *({"workers": {"scheduler": address}} for address in ("", "tls://far:1")),
    {"notify": "say"},
]


def settings(caps={}, **team):  # noqa: B006
    return config.validate(
        {
            "team": team,
            "limits": caps,
            "agents": {"main": {"kind": "claude"}},
            "gate": [{"name": "lint", "run": "lint"}, {"name": "tests", "run": "tests"}],
            "review": [{"name": "code", "stage": "both"}, {"name": "security"}, {"name": "docs"}],
        }
    )


class World:
    def __init__(self, random, tasks, trouble, straying=0.0, **team):
        self.straying = straying
        self.random, self.trouble, self.now, self.made = random, trouble, 0.0, 0
        self.trees, self.parents, self.changes = {"base": "empty"}, {}, {}
        self.patches = {}  # by change and by commit: the edits alone, which approvals follow to another base
        self.passed, self.approved, self.checks, self.running = set(), set(), [], []
        spec = Spec("base", "plan", "", settings(**team), Plan("plan", tasks=tuple(tasks)))
        self.ever_landed, self.probed, self.built = set(), set(), []
        # By change: its exceptions, and who has allowed which. By head: the files that it strays into.
        self.exceptions, self.allowances, self.strays = {}, set(), {}
        self.accepted, self.diff_gates, self.began_under = spec.config.trusted(), ("ownership",), {}
        self.run = commands.start(commands.Start("id", "plan", spec, 0), self.accepted)

    def decide(self, running):
        return decide(self.run, running, self.now, self.accepted, self.diff_gates)

    def apply(self, command):
        with suppress(UserError):
            self.run = commands.apply(self.run, command, self.accepted)

    def step(self):
        """Decide, then finish one running job, whichever. False once there is nothing left to wait for."""
        decision = self.decide(self.running)
        self.run, self.running = decision.run, decision.jobs
        self.check_limits()
        self.check_settings()
        if self.running:
            job = self.random.choice(self.running)
            event = self.perform(job)
            if not isinstance(event, jobs.Committed):
                self.running.remove(job)
                del self.began_under[job]
            self.run = record(self.run, job, event, self.now)
        elif self.run.state == "running":
            assert decision.wake_at < float("inf"), "it waits for nothing"
            self.now = decision.wake_at
        return self.run.state == "running"

    def finish(self, interfere=lambda: None):
        for _ in range(20_000):
            if not self.step():
                assert not self.decide([]).jobs or self.run.ship_after is not None
                assert "no progress" not in (self.run.reason or "")
                return self.run
            interfere()
        raise AssertionError("the run does not end")

    def check_limits(self):
        run = self.run
        assert sum(isinstance(job, jobs.Turn) for job in self.running) <= run.config.team.size
        assert sum(isinstance(job, jobs.RunGate) for job in self.running) <= run.config.limits.gates
        if cap := run.config.limits.usd:
            assert run.usd + limits.offered(self.running) <= cap + 1e-9
        flying = [work for work in run.tasks.values() if work.state in IN_FLIGHT]
        assert len({work.worktree for work in flying}) == len(flying)
        assert len({work.conversation for work in flying if work.conversation}) == sum(
            bool(w.conversation) for w in flying
        )
        if not run.config.team.lookahead:  # which lets a task share files with those it is built on
            for position, work in enumerate(flying):
                for other in flying[:position]:
                    assert not overlap(work.group.files + work.granted, other.group.files + other.granted)

    def check_settings(self):
        """No job is decided, or goes on, under settings that are not the accepted ones."""
        config, accepted = self.run.config, self.accepted
        self.began_under = {job: self.began_under.get(job, accepted) for job in self.running}
        for job, then in self.began_under.items():
            assert accepted and config.ship == accepted.ship
            assert isinstance(job, jobs.Finish) or config.trusted() == accepted
            if isinstance(job, jobs.Turn | jobs.Ask):
                assert (then.sandbox, then.agents[job.agent]) == (
                    accepted.sandbox,
                    accepted.agents[job.agent],
                )
            if isinstance(job, jobs.RunGate):
                assert (then.sandbox, then.workers) == (accepted.sandbox, accepted.workers)
            assert isinstance(job, jobs.Finish) or accepted.sandbox.enabled or self.run.unsandboxed

    def unlucky(self):
        return self.random.random() < self.trouble

    def fresh(self, kind):
        self.made += 1
        return f"{kind}{self.made}"

    def perform(self, job):
        work = self.run.work(job.task)
        match job:
            case jobs.Turn() | jobs.Ask():
                return self.call(job, work)
            case jobs.MakeCandidate():
                return self.stack(job)
            case jobs.RunGate():
                result = self.random.choice(["fail", "fail", "error"]) if self.unlucky() else "pass"
                if work.phase == "tests" and job.subject == work.head and not self.unlucky():
                    result = "fail"
                self.checks.append((job.tree, job.gate.run, job.stage))
                if result == "pass":
                    self.passed.add(self.checks[-1])
                return GateResult(
                    job.gate.name,
                    result,
                    job.tree,
                    job.subject,
                    job.gate.run,
                    job.against,
                    "",
                    result == "fail",
                    job.stage,
                    job.attempt,
                    job.gate_config_version,
                )
            case jobs.Probe():
                self.probed.add(job.change)
                return Probed(job.change, job.gate_config_version, job.tree)
            case jobs.Land():
                self.check_landing(job.candidate.commit, work)
                self.ever_landed.add(work.id)
                self.built.extend(step.text.split("\n")[0] for step in work.group.steps)
                return jobs.Landed()
            case jobs.Finish():
                if job.outcome == "ready" and self.run.landed:
                    self.check_ready()
                return jobs.Finished(error="no answer", transient=True) if self.unlucky() else jobs.Finished()
        raise AssertionError(job)

    def call(self, job, work):
        reply = self.random.choice([None, *REPLIES[job.phase]]) if self.unlucky() else REPLIES[job.phase][0]
        assert job.phase != "review" or not job.task or job.subject.change in self.probed
        asked = [each.id for each in job.extra.get("exceptions", ())]
        if reply is ALLOW_ALL:
            reply = {"verdict": "approve", "allow": [{"id": id, "reason": "it is needed"} for id in asked]}
        answer = Answer(
            job.phase,
            job.agent,
            work.rounds,
            reply,
            "",
            Usage(1, (job.usd or 0) * self.random.random()),
            self.now,
        )
        if self.unlucky() and self.unlucky():
            return jobs.ProviderRefused(replace(answer, reply=None), "limit")
        if isinstance(job, jobs.Turn):
            head = self.fresh("head")
            return (
                jobs.Committed(head, work.base) if self.unlucky() else jobs.TurnEnded(answer, head, work.base)
            )
        if job.phase == "review" and reply and reply["verdict"] == "approve" and "findings" not in reply:
            self.approved.add((job.extra["review"], self.patch(job.subject.change), work.task_hash, job.part))
        if reply and ("allow" in reply or reply == REPLIES["skeptic"][0]):
            who = job.extra.get("review", "skeptic")
            self.allowances |= {(who, self.patch(job.subject.change), id) for id in asked}
        return answer

    def patch(self, change):
        return self.patches.get(change, change)

    def stack(self, job):
        beneath = self.trees[job.parent]
        if not job.task:
            return Candidate(job.head, job.parent, beneath, job.head, self.trees[job.head], f"all-{job.head}")
        if self.unlucky() and self.unlucky():
            return Candidate(job.head, job.parent, beneath, conflicts=("a",))
        commit, tree = self.fresh("commit"), f"{beneath}+{job.head}"
        change = self.fresh("change") if self.unlucky() else f"of-{job.head}"  # a merge may alter it
        self.trees[commit], self.parents[commit], self.changes[commit] = tree, job.parent, change
        keeps_edits = change == f"of-{job.head}" or self.random.random() < 0.5
        self.patches[commit] = self.patches[change] = self.patch(job.head) if keeps_edits else change
        results = tuple(
            GateResult(name, "fail" if self.unlucky() else "pass", tree, job.head) for name in self.diff_gates
        )
        self.passed |= {(commit, each.name, "task") for each in results if each.result == "pass"}
        if job.head not in self.strays:
            self.strays[job.head] = tuple(path for path in "abc" if self.random.random() < self.straying)
        found = self.exceptions[change] = tuple(
            GateException(f"{kind}-{path}", kind, "ownership", path, "it strays", blob=job.head)
            for path, kind in zip("abc", ("unowned", "test", "guarded"), strict=True)
            if path in self.strays[job.head]
        )
        if found and not results[0].is_red:
            results = (replace(results[0], result="exception", exceptions=found), *results[1:])
        made = Candidate(
            job.head, job.parent, beneath, commit, tree, change, self.patch(change), (("t", "blob"),)
        )
        outside = tuple(
            path for path in self.strays[job.head] if path not in self.run.tasks[job.task].group.files
        )
        return replace(made, parts=(("a",), ("b",)), built_in=results, exceptions=found, outside=outside)

    def check_landing(self, commit, work):
        run = self.run
        assert run.state == "running"
        assert self.parents[commit] == run.tip
        assert {(commit, name, "task") for name in self.diff_gates} <= self.passed
        for gate in task_gates(run.config, work.group):
            assert (self.trees[commit], gate.run, "task") in self.passed
        for review in ("code", "security"):
            assert {(review, self.patch(commit), work.task_hash, part) for part in (0, 1)} <= self.approved
        assert all(run.tasks[need].state in ("merged", "done", "manual") for need in work.group.needs)
        for each in self.exceptions[change := self.changes[commit]]:
            same = (change, work.head, self.patch(change))
            by = {who for who, what, id in self.allowances if what in same and id == each.id}
            judges = {"code", "security"} | ({"skeptic"} if each.kind != "unowned" else set())
            judges_may = each.kind == "unowned" or run.config.team.exceptions == "judges"
            assert "person" in by or (judges_may and judges <= by)
        assert work.id not in run.landed
        assert (
            work.id in self.ever_landed  # and so it is replayed on a new base, whatever the plan says now
            or work.id.startswith("fix-")
            or work.id in [task.id for task in run.spec.written.tasks]
        )

    def check_ready(self):
        run = self.run
        assert {work.state for work in run.tasks.values()} <= {"merged", "done", "manual", "withdrawn"}
        for command in ("lint", "tests", *(each for id in run.landed for each in run.tasks[id].group.verify)):
            assert (self.trees[run.tip], command, "final") in self.passed
        assert ("code", f"all-{run.tip}", run.plan_level.task_hash, 0) in self.approved

    # What people and machines do to a run

    def crash(self):
        self.running = []

    def retry(self):
        self.apply(commands.Retry(self.run.spec, None, self.random.choice(["", "a note"])))

    def allow(self):
        for work in self.run.tasks.values():
            if work.state == "blocked" and work.cause == "exception":
                self.allowances |= {
                    ("person", what, each.exception.id)
                    for each in work.unlifted
                    for what in (each.change, work.head)
                }
        self.apply(commands.Allow(self.run.spec))

    def cancel_and_retry(self):
        self.apply(commands.Cancel("stop"))
        assert not self.decide(self.running).jobs
        self.running = []
        self.apply(commands.Retry(self.run.spec))

    def amend(self, tasks):
        self.apply(commands.Amend(replace(self.run.spec, written=Plan("plan", tasks=tuple(tasks)))))

    def commit_by_hand(self):
        if started := [
            work.id for work in self.run.tasks.values() if work.state == "blocked" and not work.commit
        ]:
            self.apply(commands.UserCommit(self.random.choice(started), self.fresh("head")))

    def move_base(self):
        base = self.fresh("base")
        self.trees[base] = self.fresh("tree")
        self.apply(commands.Retry(self.run.spec, onto=commands.NewBase(base, self.parents)))

    def ship_again(self):
        self.apply(commands.ShipAgain())

    def install_or_remove_a_gate(self):
        self.diff_gates = self.random.choice([("ownership",), ("ownership", "one"), ("ownership", "another")])

    def other_settings(self):
        return config.validate(self.run.config.model_dump() | self.random.choice(OTHER_SETTINGS))

    def commit_settings(self):
        self.apply(commands.Amend(replace(self.run.spec, config=self.other_settings())))

    def accept_settings(self):
        self.accepted = self.other_settings().trusted()
        if self.random.random() < 0.5:  # or the run was not open, or a crash came first
            self.apply(commands.Accept())

    def lose_accepted_settings(self):
        self.accepted = None
