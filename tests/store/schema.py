"""The stored format, as the classes would write it: a line for each key. To accept a change:

python -m tests.store.schema >tests/store/schema.txt
"""

import json

from teamgate.agents import session
from teamgate.checkouts import worktree
from teamgate.engine.state import Run
from teamgate.evidence.proof import LandedRecord
from teamgate.jobs import call_log
from teamgate.service import budget, requests, seen_plans, trust
from teamgate.store.format import FORMAT, adapter

RECORDS = (
    requests.RECORD,
    seen_plans.RECORD,
    trust.RECORD,
    budget.RECORD,
    worktree.RECORD,
    session.RECORD,
    call_log.STARTED,
    call_log.ANSWERED,
)


def schema():
    seen, lines = {}, [f"format {FORMAT}"]
    for kind, shape in (
        ("run", Run),
        ("landed", LandedRecord),
        *((each.kind, each.shape) for each in RECORDS),
    ):
        whole = adapter(shape).json_schema(mode="serialization")
        lines += _lines(kind, whole, whole.get("$defs", {}), seen)
    return "\n".join(lines) + "\n"


def _lines(path, node, definitions, seen):
    """No class is named, so that renaming one changes nothing."""
    if name := node.get("$ref", "").rpartition("/")[2]:
        if seen.setdefault(name, path) != path:
            return [f"{path}: as {seen[name]}"]
        node = definitions[name]
    if "properties" in node:
        inner = [(f"{path}.{key}", each) for key, each in sorted(node["properties"].items())]
    elif isinstance(node.get("additionalProperties"), dict):
        inner = [(f"{path}.*", node["additionalProperties"])]
    elif "anyOf" in node:
        inner = [(path, each) for each in node["anyOf"]]
    elif "items" in node or "prefixItems" in node:
        inner = [(f"{path}[]", each) for each in node.get("prefixItems") or [node["items"]]]
    else:
        return [f"{path}: {json.dumps(sorted(node['enum'])) if 'enum' in node else node.get('type', 'any')}"]
    return [line for place, each in inner for line in _lines(place, each, definitions, seen)]


if __name__ == "__main__":
    print(schema(), end="")
