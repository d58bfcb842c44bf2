"""A small ACP agent, for the parts of the protocol that the pinned CLIs do not use.

It replies with all that it was sent. "misbehave:WAY" in the prompt names a way to misbehave.
"""

import json
import sys
from pathlib import Path

received = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def ask(method, **params):
    send(id=0, method=method, params=params)
    received[method] = json.loads(input())


def prompt(word):
    if word == "exit":
        sys.exit("out of luck")
    if word == "hang":
        input()
    if word == "silent":
        return {"stopReason": "end_turn"}
    print("noise" * 100_000, file=sys.stderr)
    options = [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    ask("session/request_permission", toolCall={"kind": "edit"}, options=options)
    ask("fs/read_text_file", path="/etc/hostname")
    with (Path.home() / "turns").open("a") as turns:
        turns.write(".")
        update("usage_update", used=70, size=100, cost={"amount": turns.tell() / 4, "currency": "USD"})
    update("agent_message_chunk", content={"type": "text", "text": json.dumps(received)})
    return {} if word == "odd" else {"stopReason": "refusal" if word == "refuse" else "end_turn"}


for line in iter(sys.stdin.readline, ""):
    request = json.loads(line)
    params = received[request["method"]] = request["params"]
    result = {"sessionId": "s", "configOptions": [{"id": "brain", "category": "model"}]}
    if request["method"] == "initialize":
        result = {"agentCapabilities": {"loadSession": True}}
    elif request["method"] == "session/load":
        update("agent_message_chunk", content={"type": "text", "text": '{"verdict": "approve"}'})
    elif request["method"] == "session/prompt":
        result = prompt(params["prompt"][0]["text"].partition("misbehave:")[2].split("\n")[0])
    send(id=request["id"], result=result)
