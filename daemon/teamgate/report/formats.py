"""The report as Markdown, JSON and TSV."""

import json
from collections.abc import Iterator
from dataclasses import asdict, astuple, fields

from teamgate.engine.state import Run
from teamgate.git.repo import Repo
from teamgate.report import markup, sections
from teamgate.report.data import Report, gather
from teamgate.report.sections import Section
from teamgate.report.spending import Spend
from teamgate.report.text import clip

GRAPH, GRAPH_WEIGHT = "Task graph", 3
MOST_LINKS = 450  # Mermaid refuses to draw 500
FILLS = {"merged": "#d3f0dc", "blocked": "#fbd9d6", "skipped": "#fcecc8"}


def markdown(
    repo: Repo,
    run: Run,
    *,
    graph: bool = False,
    most: int | None = None,
    target: tuple[str, str] | None = None,
) -> str:
    """With the task graph in Mermaid if `graph`, and in at most `most` characters."""
    return as_markdown(gather(repo, run, target), graph=graph, most=most)


def as_markdown(report: Report, *, graph: bool = False, most: int | None = None) -> str:
    parts = [(each.weight, each.title, "\n".join(_section(each))) for each in sections.sections(report)]
    if graph and (drawn := _graph(report)):
        after = next((n for n, (_, title, _) in enumerate(parts, 1) if title == "What shipped"), len(parts))
        parts.insert(after, (GRAPH_WEIGHT, GRAPH, drawn))
    opening, dropped = _opening(report), list[str]()
    while True:
        body = "\n\n".join([opening, *(f"## {title}\n\n{text}" for _, title, text in parts)]) + "\n"
        if most is None or len(body + _apology(report, dropped)) <= most:
            return body + _apology(report, dropped)
        if not parts or min(parts)[0] >= sections.ESSENTIAL:
            note = _apology(report, [*dropped, "the end of what is above"])
            return (body[: max(0, most - len(note))].rpartition("\n")[0] + "\n" + note)[:most]
        parts.remove(lightest := min(parts))
        dropped.append(lightest[1].lower())


def _opening(report: Report) -> str:
    lines = [
        f"# {markup.text(clip(report.title, 200))}",
        f"**{sections.outcome(report)}.** {sections.tally(report)}".rstrip(),
        markup.text(" ".join(sections.summary(report))),
        *(f"> {markup.text(each)}" for each in sections.cautions(report)),
    ]
    if report.pull_request:
        lines.append(f"Pull request: {markup.code(report.pull_request)}")
    return "\n\n".join(filter(None, lines))


def _apology(report: Report, dropped: list[str]) -> str:
    whole = markup.code(f"teamgate report {report.plan}")
    return f"\nLeft out for lack of room: {'; '.join(dropped)}. {whole} prints it all.\n" if dropped else ""


def _section(section: Section) -> Iterator[str]:
    for item in section.items:
        command = markup.code(item.command) if item.command else ""
        first = f"- {'[ ] ' if section.checklist else ''}{markup.text(item.text)}"
        if item.detail:
            yield f"{first}\n  - {markup.text(item.detail)}" + (f"\n  - Then: {command}" if command else "")
        else:
            yield first + (f": {command}" if command else "")
    if section.rows:
        yield f"| {' | '.join(section.head)} |\n|{'---|' * len(section.head)}"
        yield from (f"| {' | '.join(map(markup.cell, row))} |" for row in section.rows)


def _graph(report: Report) -> str:
    tasks = [task for task in report.tasks if task.state != "withdrawn"]
    nodes = {task.id: f"t{number}" for number, task in enumerate(tasks)}
    links = [f"  {nodes[id]} --> {nodes[task.id]}" for task in tasks for id in task.after if id in nodes]
    if max(len(links), len(tasks)) > MOST_LINKS:
        return "It is too large to draw here. `teamgate ui` shows it."
    boxes = (
        f'  {nodes[task.id]}["{markup.label(task.id)}: {clip(markup.label(task.title), 40)} ({task.state})"]'
        + (f":::{task.state}" if task.state in FILLS else "")
        for task in tasks
    )
    styles = (f"  classDef {state} fill:{fill},color:black" for state, fill in FILLS.items())
    return "\n".join(["```mermaid", "flowchart LR", *boxes, *links, *styles, "```"]) if tasks else ""


def as_json(report: Report) -> str:
    return json.dumps(asdict(report), indent=1) + "\n"


def as_tsv(report: Report) -> str:
    """A row for each task and role, and one for the run. An unknown figure is an empty field."""
    head = (
        "scope",
        "name",
        "title",
        "state",
        "rounds",
        "gate_seconds",
        *(each.name for each in fields(Spend)),
    )
    gates = round(sum(gate.seconds for gate in report.gates), 3)
    rows = [
        head,
        *(
            ("task", each.id, each.title, each.state, each.rounds, each.gate_seconds, *astuple(each.spend))
            for each in report.tasks
        ),
        ("plan", report.plan, "Planning and the final stage", "", "", "", *astuple(report.spend_on_plan)),
        *(("role", role, "", "", "", "", *astuple(spend)) for role, spend in report.spend_by_role.items()),
        ("run", report.plan, report.title, report.state, "", gates, *astuple(report.spend)),
    ]
    return "".join(
        "\t".join("" if value is None else markup.field(str(value)) for value in row) + "\n" for row in rows
    )
