"""One run of the real engine, whose jobs a test answers one by one.

A job goes by a label: `1 build`, `1 candidate`, `1 gate lint`, `1 before lint` (that gate on the tip),
`1 review code`, `1 skeptic`, `1 land`; or `final gate lint`, and so on. The first words of a label will do.
On the way to the job that a test asks for, every other goes well, unless it is held.
The search for flags, `1 probe`, ends at once unless it is held.
"""

from dataclasses import replace

from teamgate import config
from teamgate.engine import commands, jobs
from teamgate.engine.decide import decide
from teamgate.engine.record import record
from teamgate.engine.state import Answer, Candidate, GateResult, Probed, Proof, Spec
from teamgate.plan.model import Plan, Task

SETTINGS = {
    "agents": {"main": {"kind": "claude"}},
    "gate": [{"name": "unit", "run": "make unit"}],
    "review": [{"name": "code"}],
}
SILENCE = None  # as a reply: the call crashed
APPROVE, DONE = {"verdict": "approve"}, {"status": "DONE"}
CONFIRMED, REFUTED = {"verdict": "confirmed"}, {"verdict": "refuted", "evidence": "see line 3"}
USUAL = {"build": DONE, "tests": DONE, "review": APPROVE, "skeptic": CONFIRMED, "triage": {"findings": []}}


def task(id, *files, needs=(), **more):
    return Task(
        str(id), f"Part {id}", files=files or (f"{id}.py",), depends_on=tuple(map(str, needs)), **more
    )


def verdict(*major, minor=()):
    findings = [{"severity": "major", "claim": claim} for claim in major]
    findings += [{"severity": "minor", "claim": claim} for claim in minor]
    return {"verdict": "request_changes" if major else "approve", "findings": findings}


def label(job):
    match job:
        case jobs.Turn() | jobs.Ask():
            words = [job.phase, job.extra.get("review")]
        case jobs.RunGate():
            words = ["before" if job.stage == "before" else "gate", job.gate.name]
        case _:
            words = [type(job).__name__.removeprefix("Make").lower()]
    return " ".join(filter(None, [job.task or "final", *words]))


def is_one_of(job, *labels):
    return any(f"{label(job)} ".startswith(f"{each} ") for each in labels)


class Script:
    def __init__(self, *tasks, red_base=False, **settings):
        plan = Plan("plan", tasks=tasks or (task(1),), red_base=red_base)
        spec = Spec("base", "plan.md", "", config.validate(SETTINGS | settings), plan)
        self.accepted, self.built_in = spec.config.trusted(), ("ownership", "secrets")
        self.held, self.jobs, self.answered, self._blobs = set(), [], [], {"base": {}}
        self._how = {}
        self._decide(commands.start(commands.Start("id", "work", spec, 0), self.accepted))

    # Looking

    def __getitem__(self, id):
        return self.run.tasks[str(id)]

    @property
    def pending(self):
        return sorted(map(label, self.jobs))

    def past(self, wanted):
        return [job for job in self.answered if is_one_of(job, wanted)]

    def told(self, id):
        """What the task's teammate has been told."""
        return [(each.kind, each.name, each.text) for each in self[id].feedback]

    # Letting things go well

    def hold(self, *labels):
        """From now on these, and only these, wait for the test to answer them."""
        self.held = set(labels)
        return self

    def until(self, wanted):
        """The first such job, which is left unanswered."""
        self.play(wanted)
        found = [job for job in self.jobs if is_one_of(job, wanted)]
        assert found, f"no `{wanted}` came; the run is {self.run.state}, with {self.pending}"
        return found[0]

    def play(self, *stops):
        """Until the run has ended, or only held jobs are left."""
        for _ in range(500):
            free = [job for job in self.jobs if not is_one_of(job, *self.held)]
            if not free or any(is_one_of(job, *stops) for job in self.jobs):
                return self.run
            self._record(free[0], self._event(free[0]))
        raise AssertionError("the run does not end")

    # Answering. Each returns the job.

    def reply(self, wanted, *replies):
        for reply in replies:
            job = self.until(wanted)
            self._record(job, self._call(job, reply))
        return job

    def hand_in_unchanged(self, id):
        job = self.until(f"{id} build")
        return self._record(job, replace(self._call(job, DONE), head=self[id].head))

    def commit_in_mid_turn(self, id):
        """The turn will end on this same commit."""
        job = self.until(f"{id} build")
        return self._record(job, jobs.Committed(self._head(job), self[id].base))

    def always(self, id, **how):
        """How each candidate of this task turns out."""
        self._how[str(id)] = how
        return self

    def candidate(self, id, **how):
        job = self.until(f"{id} candidate")
        return self._record(job, self._candidate(job, **how))

    def gate(self, wanted, result="pass", **more):
        job = self.until(wanted)
        return self._record(job, self._gate(job, result, **more))

    # What people do

    def apply(self, command):
        self._decide(commands.apply(self.run, command, self.accepted))

    def retry(self, note=""):
        self.apply(commands.Retry(self.run.spec, note=note))

    def amend(self, *tasks, **settings):
        spec = self.run.spec
        plan = replace(spec.written, tasks=tasks or spec.written.tasks)
        changed = config.validate(spec.config.model_dump() | settings)
        self.apply(commands.Amend(replace(spec, commit="amendment", written=plan, config=changed)))

    def accept(self, **settings):
        self.accepted = config.validate(SETTINGS | settings).trusted()
        self.apply(commands.Accept())

    def decide(self):
        self._decide(self.run)

    # The make-believe repository: a commit is named for what it is made of

    def _decide(self, run):
        decision = decide(run, self.jobs, 0, self.accepted, self.built_in)
        self.run, self.jobs = decision.run, decision.jobs
        for job in [
            job for job in self.jobs if isinstance(job, jobs.Probe) and not is_one_of(job, *self.held)
        ][:1]:
            self._record(job, self._event(job))

    def _record(self, job, event):
        if not isinstance(event, jobs.Committed):
            self.jobs.remove(job)
            self.answered.append(job)
        self._decide(record(self.run, job, event, 0))
        return job

    def _event(self, job):
        match job:
            case jobs.Turn() | jobs.Ask():
                return self._call(job, USUAL.get(job.phase, {}))
            case jobs.MakeCandidate():
                return self._candidate(job, **self._how.get(job.task, {}))
            case jobs.RunGate():
                return self._gate(job, "pass")
            case jobs.Prove():
                return Proof(job.command, job.tree, "fails" in job.command, "its output")
            case jobs.Probe():
                return Probed(job.change, job.gate_config_version, job.tree)
        return jobs.Landed() if isinstance(job, jobs.Land) else jobs.Finished()

    def _head(self, job):
        return f"{job.task}.{self[job.task].attempt}"

    def _call(self, job, reply):
        answer = Answer(job.phase, job.agent, 0, reply, "it crashed" if reply is SILENCE else "")
        if isinstance(job, jobs.Ask):
            return answer
        work = self[job.task]
        return jobs.TurnEnded(answer, self._head(job), work.merge or work.base)

    def _candidate(self, job, built_in={}, blobs=None, **more):  # noqa: B006
        """`built_in` has the results of those gates that do not pass."""
        blank = Candidate(job.head, job.parent, f"tree {job.parent}")
        if "conflicts" in more:
            return replace(blank, **more)
        if job.task:
            commit = f"{job.parent}+{job.head}"
            blobs = dict.fromkeys(self[job.task].group.files, job.head) if blobs is None else blobs
            self._blobs[commit] = self._blobs[job.parent] | blobs
        else:
            commit, blobs = job.head, self._blobs[job.head]
        tree = more.pop("tree", f"tree {commit}")
        results = tuple(
            GateResult(name, built_in.get(name, "pass"), tree, job.head, output=f"{name} says so")
            for name in job.gates
        )
        if found := more.get("exceptions"):
            results = (replace(results[0], result="exception", exceptions=found), *results[1:])
        made = replace(blank, commit=commit, tree=tree, change=f"change {job.head}", built_in=results)
        return replace(made, blobs=tuple(blobs.items()), **more)

    def _gate(self, job, result, **more):
        return GateResult(
            job.gate.name,
            result,
            job.tree,
            job.subject,
            job.gate.run,
            job.against,
            stage=job.stage,
            attempt=job.attempt,
            gate_config_version=job.gate_config_version,
            mid_turn=job.speculative,
            **more,
        )
