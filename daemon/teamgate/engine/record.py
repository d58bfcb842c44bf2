"""Files the outcome of a job in the run. What follows from it is for `decide`."""

from dataclasses import replace

from teamgate.engine import exceptions, rounds
from teamgate.engine.jobs import (
    Ask,
    Committed,
    Deferred,
    Event,
    Finish,
    Finished,
    Job,
    JobFailed,
    Land,
    Landed,
    ProviderRefused,
    Turn,
    TurnEnded,
)
from teamgate.engine.state import (
    PLAN,
    Answer,
    Backoff,
    Candidate,
    GateResult,
    Probed,
    Proof,
    Run,
    TaskProgress,
)
from teamgate.engine.update import Update

FIRST_WAIT, LONGEST_WAIT = 5, 900  # seconds
PATIENCE = {"limit": 100, "outage": 12}  # refusals in a row: about a day, and about 80 minutes
MOST_SHIP_TRIES, MOST_REFUSALS = 100, 8
USUAL_PRICE = 15e-6  # dollars a token, assumed until a call to Claude Code has told its own


def record(run: Run, job: Job, event: Event, now: float) -> Run:
    work = run.work(job.task)
    match job, event:
        case Ask() | Turn(), Answer():
            return _answered(run, work, job.key, event)
        case Turn(), TurnEnded():
            work = replace(_moved(work, event), left_out=event.left_out, unmerged=event.unmerged)
            return _answered(
                run,
                replace(work, context=event.context, unsaved=event.unsaved or work.unsaved),
                job.key,
                event.answer,
            )
        case Turn(), Committed():
            return run.with_work(_moved(work, event))
        case Ask() | Turn(), ProviderRefused():
            return _refused(run, work, job, event, now)
        case _, Candidate():
            return run.with_work(_with_candidate(run, work, event))
        case _, GateResult():
            run = _with_refusals(run, event.refused_hosts)
            return run.with_work(_with_result(work, exceptions.less_those_ruled_on(run, event)))
        case _, Probed():
            return run.with_work(replace(work, probed=event))
        case _, Proof():
            return run.with_work(replace(work, proofs=(*work.proofs, event)))
        case Land(), Landed():
            commit = job.candidate.commit
            update = Update(
                replace(run, tip=commit, former_tip="", landed=(*run.landed, work.id), deferred="")
            )
            if not run.config.review:
                update.run = replace(update.run, unreviewed=True)
            landed = replace(job.candidate, built_in=(), exceptions=())  # the task has both already
            update.put(
                replace(
                    work,
                    state="merged",
                    reason=None,
                    commit=commit,
                    candidate=landed,
                    gated_candidate=None,
                    mends=(),
                )
            )
            return update.run
        case Land(), Deferred():
            return replace(run, deferred=event.reason)
        case Finish(), Finished():
            return _finished(run, job, event, now)
        case Finish(), JobFailed():
            return _finished(run, job, Finished(error=event.reason), now)
        case _, JobFailed():
            return _broken(run, work, job, event.reason)
    raise TypeError(f"{type(event).__name__} is no outcome of {type(job).__name__}")


def interrupted(run: Run, task: str, key: str, answer: Answer) -> Run:
    """A call that was cut short answered nothing, but it was not free."""
    work = run.work(task)
    return replace(_answered(run, work, f"{key}.cut-{len(work.answers)}", answer), backoffs=run.backoffs)


def elapsed(run: Run, seconds: float) -> Run:
    return replace(run, seconds=run.seconds + seconds)


def _with_candidate(run: Run, work: TaskProgress, candidate: Candidate) -> TaskProgress:
    is_same = candidate.conflicts or any(each.change == candidate.change for each in work.exceptions)
    found = work.exceptions if is_same else exceptions.before_review(run, work, candidate)
    is_probed = work.probed and work.probed.change == candidate.change
    work = replace(work, flags=work.flags if is_probed or candidate.conflicts else ())
    return replace(work, candidate=candidate, results=work.results + candidate.built_in, exceptions=found)


def _with_result(work: TaskProgress, result: GateResult) -> TaskProgress:
    """A gate's fixes go into a new candidate, with no round spent. One that mends its own fix has failed."""
    candidate = work.candidate
    if result.mends and candidate and candidate.tree == result.tree and result.stage == "task":
        taken = {(each.gate, each.path) for each in candidate.mends}
        is_first = taken.isdisjoint((each.gate, each.path) for each in result.mends)
        if is_first and not work.by_person and not set(result.mends) & set(work.mends):
            mends = (*work.mends, *result.mends)
            return replace(work, results=(*work.results, result), mends=mends, candidate=None)
    return replace(work, results=(*work.results, replace(result, mends=())))


def _moved(work: TaskProgress, event: TurnEnded | Committed) -> TaskProgress:
    return replace(
        work,
        head=event.head,
        base=event.base,
        withheld=event.head if event.has_secret else "",
        past_heads=tuple(dict.fromkeys((*work.past_heads, event.head))),
    )


def _with_refusals(run: Run, hosts: tuple[str, ...]) -> Run:
    return replace(run, refused_hosts=tuple(dict.fromkeys((*run.refused_hosts, *hosts)))[-MOST_REFUSALS:])


def _answered(run: Run, work: TaskProgress, key: str, answer: Answer) -> Run:
    run = _with_refusals(run, answer.refused_hosts).with_work(
        replace(work, answers=work.answers | {key: answer})
    )
    backoffs = {
        agent: backoff
        for agent, backoff in run.backoffs.items()
        if agent != answer.agent or backoff.until > answer.started
    }
    usage = answer.usage
    if answer.reply is not None and usage.usd is None and answer.agent not in run.uncounted:
        run = replace(run, uncounted=(*run.uncounted, answer.agent))
    usd = _estimate(run, answer) if usage.usd is None else usage.usd
    return replace(run, backoffs=backoffs, tokens=run.tokens + (usage.tokens or 0), usd=run.usd + usd)


def _estimate(run: Run, answer: Answer) -> float:
    """A call that is cut short tells only its tokens. For the caps, they cost what its agent's others did."""
    if not answer.usage.tokens or answer.reply is not None:
        return 0
    answers = (each for work in (*run.tasks.values(), run.plan_level) for each in work.answers.values())
    priced = [
        each.usage for each in answers if each.agent == answer.agent and each.usage.usd and each.usage.tokens
    ]
    tokens = sum(each.tokens or 0 for each in priced)
    agent = run.config.agents.get(answer.agent)
    usual = USUAL_PRICE if agent and agent.kind == "claude" else 0
    return answer.usage.tokens * (sum(each.usd or 0 for each in priced) / tokens if tokens else usual)


def _refused(run: Run, work: TaskProgress, job: Ask | Turn, event: ProviderRefused, now: float) -> Run:
    agent, said, backoff = (
        event.answer.agent,
        rounds.shorten(event.answer.error),
        run.backoffs.get(event.answer.agent),
    )
    # Under a key of its own, so that it is paid for and the call is still to be made.
    run = _answered(run, work, f"{job.key}.refused-{len(work.answers)}", event.answer)
    if event.kind == "share" and event.answer.usage.usd:
        return run
    failures = 1 if backoff is None else backoff.failures + (backoff.until <= now)
    if event.kind not in PATIENCE or failures > PATIENCE[event.kind]:
        why = f"the agent {agent} cannot work: {said} Then run `teamgate retry {run.name}`."
        return replace(run, state="paused", pause="agent", reason=why)
    until = max(
        event.until or 0,
        now + min(FIRST_WAIT * 2 ** (failures - 1), LONGEST_WAIT),
        backoff.until if backoff else 0,
    )
    trouble = "is at its limit" if event.kind == "limit" else "is out of reach"
    message = f"the agent {agent} {trouble}, and will be called again: {said}"
    return replace(run, backoffs=run.backoffs | {agent: Backoff(until, failures, message)})


def _finished(run: Run, job: Finish, event: Finished, now: float) -> Run:
    again = event.transient and job.tries < MOST_SHIP_TRIES
    update = Update(
        replace(
            run,
            state=job.outcome,
            outcome=None,
            pull_request=event.pull_request or run.pull_request,
            ship_error=event.error,
            ship_tries=job.tries + 1,
            ship_after=now + min(FIRST_WAIT * 2**job.tries, LONGEST_WAIT) if again else None,
        )
    )
    if event.pull_request:
        update.checkpoint(f"after pull request {run.plan_level.rounds}")
    return update.run


def _broken(run: Run, work: TaskProgress, job: Job, why: str) -> Run:
    if work.id == PLAN or isinstance(job, Land):
        return run.stopped(why)
    update = Update(run)
    rounds.block(update, work, why, "tools")
    return update.run
