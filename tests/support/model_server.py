"""A scripted model for the real agent CLIs, reachable only from a loopback-only namespace.

    with model_server() as model:
        model.on("Write part 1", Write("a.py", "A = 1\\n"), Reply({"status": "DONE"}))
        subprocess.run([*model.prefix, "teamgate", "run", plan], env=clis.environment(home, model.url))

The script is a function of the request alone, so parallel and resumed conversations need no care.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_dialects import DIALECTS, Json, Said
from tests.support.model_steps import Hang, Refuse, Say, Step
from tests.support.offline import Offline, offline


@dataclass
class Request:
    headers: dict[str, str]
    path: str
    text: str  # the whole body


class ModelServer(ThreadingHTTPServer):
    def __init__(self, network: Offline) -> None:
        super().__init__(network.listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = network.listener
        self.prefix = network.prefix
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Request] = []
        self.others: list[Request] = []  # in no dialect that is scripted
        self.hanging, self.ending = threading.Event(), threading.Event()
        self._rules: list[tuple[tuple[str, ...], tuple[Step, ...]]] = []

    def on(self, words: str | tuple[str, ...], *steps: Step) -> None:
        """Answers a prompt that holds all these words with these steps, then with "Done."

        The newest matching prompt of a conversation counts; among rules that match it, the last one given.
        """
        self._rules.append(((words,) if isinstance(words, str) else words, steps))

    def next_step(self, history: list[Said]) -> Step:
        taken = 0
        for speaker, text in reversed(history):
            taken += speaker == "model"
            for words, steps in reversed(self._rules):
                if speaker == "user" and all(word in text for word in words):
                    return steps[taken] if taken < len(steps) else Say("Done.")
        return Say("No rule matches.")


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers["Content-Length"]))
        dialect = next((each for each in DIALECTS if self.path.partition("?")[0].endswith(each.path)), None)
        headers = {name.lower(): value for name, value in self.headers.items()}
        if dialect is None:
            self.server.others.append(Request(headers, self.path, data.decode()))
            return self._refuse(Refuse(404))
        self.server.requests.append(Request(headers, self.path, data.decode()))
        step = self.server.next_step(list(dialect.history(json.loads(data))))
        if isinstance(step, Refuse):
            return self._refuse(step)
        if isinstance(step, Hang):
            self.server.hanging.set()
            self.server.ending.wait()
            return None
        return self._send(200, "text/event-stream", "".join(map(_frame, dialect.events(step))), {})

    def _refuse(self, step: Refuse) -> None:
        error = {"code": step.status, "type": "error", "message": step.message} | step.details
        body = json.dumps({"type": "error", "error": error})
        self._send(step.status, "application/json", body, step.headers)

    def _send(self, status: int, content_type: str, body: str, headers: dict[str, str]) -> None:
        with suppress(ConnectionError):  # the test killed the CLI
            self.send_response(status)
            for name, value in {"Content-Type": content_type, "Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


def _frame(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


@contextmanager
def model_server() -> Iterator[ModelServer]:
    with offline() as network:
        server = ModelServer(network)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.ending.set()
            server.shutdown()
