"""A task is what it says, not its number. These keep each task's id in a run while the plan is edited."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain, count
from string import ascii_lowercase

from teamgate.plan.model import Plan, Task

# What places a task or tracks its progress says nothing about its work.
_NOT_THE_WORK = re.compile(
    r"""(?imx) ^[ \t>*_+-]*
        ( (depends[ _-]on|dependenc(y|ies)|blocked\ by|lands[ _-]with)[*_]*:
          ([^\w\n]|[\d_]|tasks?|and|none|T\d)*$
        | (status|progress)[*_]*:[^\w\n]*(done|merged|shipped|complete|finished|landed|built
          |implemented|closed|archived|in\ progress|wip|pending|blocked|todo|approved)\b.* )"""
)
_CODE = re.compile(r"(?ms)^ {0,3}(?:```|~~~)[^\n]*\n(.*?)^ {0,3}(?:```|~~~)|`([^`\n]+)`")
_MARKUP = re.compile(
    r"""(?mx) ^[ \t>]*([-*+]|\d+[.)])[ \t]+(\[.?\])? | ^\#+[ ] | ^[ \t|:=*-]{3,}$ | ^\| | \|[ ]*$
        | \\(?=[\W_]) | ✅
        | (?<![\w*\\])[*_]+(?=[^\s*_]) | (?<=[^\s*_])[*_]+(?![\w*])"""
)
_REFERENCE = re.compile(r"(?i)\b(tasks?) \d[\d.]*(?:(?:, | and |-)\d[\d.]*)*")


def words(text: str) -> list[str]:
    """The same for two texts that differ only in formatting, progress and the numbers of tasks."""
    code = [found[1] or found[2] or "" for found in _CODE.finditer(text)]
    prose = _MARKUP.sub("", _NOT_THE_WORK.sub("", _CODE.sub("CODE", text)))
    return [*_REFERENCE.sub(r"\1", " ".join(prose.split())).split(), *code]


def identity(task: Task) -> str:
    said = words(task.title), words(task.text), task.files, task.verify, task.benchmark, task.kind
    return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


def asks_the_same(old: Plan, new: Plan) -> bool:
    """Whether `new` has no work that `old` lacks."""
    if not old.tasks or not new.tasks:
        return (words(old.text), old.tasks) == (words(new.text), new.tasks)
    known = {identity(task) for task in old.tasks if task.todo}
    return all(identity(task) in known for task in new.tasks if task.todo)


def is_only_reformatted(old: Plan, new: Plan) -> bool:
    def bare(plan: Plan) -> Plan:
        tasks = (replace(task, title="", text=identity(task), line=0) for task in plan.tasks)
        return replace(plan, title="", text=" ".join(words(plan.text)), tasks=tuple(tasks), warnings=())

    return bare(old) == bare(new)


def with_lasting_ids(old: Plan, new: Plan, landed: Mapping[str, str], taken: Collection[str]) -> Plan:
    """`landed` has the identity of each task that has landed, by id. No other task gets an id in `taken`."""
    ids: dict[str, str] = {}
    identities = {task.id: identity(task) for task in old.tasks} | dict(landed)
    titles = {task.id: task.title for task in old.tasks if task.id not in taken}
    for known, key in ((identities, identity), (titles, lambda task: task.title)):
        free, given = defaultdict(list), set(ids.values())
        for id in (id for id in known if id not in given):
            free[known[id]].append(id)
        keys = {task.id: key(task) for task in new.tasks if task.id not in ids}
        # Of two that say the same, the one with the same number is meant.
        for id in sorted(keys, key=lambda id: id not in free.get(keys[id], ())):
            if choices := free.get(keys[id]):
                ids[id] = choices.pop(choices.index(id) if id in choices else 0)
    used, warnings = {*taken, *ids.values()}, []
    for task in sorted((task for task in new.tasks if task.id not in ids), key=lambda task: task.id in used):
        suffixes = chain([""], ascii_lowercase[1:], (f"-{number}" for number in count(2)))
        ids[task.id] = next(task.id + each for each in suffixes if task.id + each not in used)
        used.add(ids[task.id])
    for task in (task for task in new.tasks if ids[task.id] != task.id):
        warnings.append(f"task {task.id} of the plan is task {ids[task.id]} in this run: {task.title}")
    if not warnings:
        return new
    tasks = (
        replace(
            task,
            id=ids[task.id],
            depends_on=tuple(ids.get(id, id) for id in task.depends_on),
            requires=tuple(ids.get(id, id) for id in task.requires),
            lands_with=ids.get(task.lands_with, ""),
        )
        for task in new.tasks
    )
    return replace(new, tasks=tuple(tasks), warnings=(*new.warnings, *warnings))
