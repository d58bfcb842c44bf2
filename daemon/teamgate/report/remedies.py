"""For each cause of a block: what the person must supply, and the command that then ends it.

`status` uses this, so it imports little.
"""

import shlex

BY_BLOCKER = {
    "environment": "The tool, service or access that it lacks. Provide it, and say so in the note.",
    "destructive": "Your decision on a step that cannot be undone.",
    "contradiction": "Which of the requirements holds. Say so in the note, or amend the plan.",
    "safety": "Your decision on whether this is safe to do.",
    "tests": "Your decision on whether the tests or the task are wrong.",
}
BY_RULE = {
    "changed": "If the task rightly changes nothing, `Kind: check` for it in the plan, committed.",
    "ownership": "If it may change that file, a plan that does not restrict it or freeze it, committed.",
    "protected": "If it may change that file, a committed `.teamrc` without it under `protected`.",
    "secrets": "If that is no secret, its path under `allow_secrets` in `.teamrc`, committed.",
    "markers": "If that file belongs in the repository, your own commit of it.",
}
ALLOW = "Your word that this may land. To refuse it instead, give `--note` with what to do."


def command(verb: str, *names: str, options: tuple[str, ...] = ()) -> str:
    if any(name.startswith("-") for name in names):
        return shlex.join(["teamgate", verb, *options, "--", *names])
    return shlex.join(["teamgate", verb, *names, *options])


def move_command(plan: str, source: str) -> str:
    return command("retry", plan, options=("--onto", source or "HEAD"))


def for_task(plan: str, source: str, task: str, cause: str, blocked_by: str, reason: str) -> tuple[str, str]:
    def retry(*options: str) -> str:
        return command("retry", plan, task, options=options)

    onto = ("--onto", source or "HEAD")
    match cause:
        case "question":
            return BY_BLOCKER.get(blocked_by, "An answer to its question."), retry("--note", "YOUR ANSWER")
        case "exception":
            return ALLOW, retry("--allow")
        case "rule" if blocked_by == "protected" and " .team" in reason:
            supply = "That change, made and committed by you, as no task may make it."
            return supply, retry("--note", "Undo your change to .teamrc and .teamgate")
        case "rule" if blocked_by in BY_RULE:
            supply = f"{BY_RULE[blocked_by]} Otherwise add `--note` with what to do instead."
            return supply, retry(*onto) if blocked_by == "markers" else retry()
        case "base" if "refused" in reason:
            supply = (
                "If it needs a server of yours, that port in `.teamrc`; `teamgate doctor` names the line."
            )
            return f"{supply} Otherwise a base on which this gate passes.", retry(*onto)
        case "base":
            supply = (
                "A base on which this gate passes. If the plan is meant to mend it, set `red_base` there."
            )
            return supply, retry(*onto)
        case "network":
            return (
                "That line in `.teamrc`, committed. Otherwise add `--note` with how to do without.",
                retry(),
            )
        case "tools":
            return "A check, set-up or reviewer that can run. If that changes `.teamrc`, commit it.", retry()
    return "A hint for the teammate, or a commit of your own on its branch.", retry("--note", "YOUR HINT")
