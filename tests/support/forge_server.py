"""The parts of GitHub's and GitLab's APIs that teamgate calls, after their documentation, on loopback."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN, PAGE = "made-up-token", 2


class Forge(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.site = f"http://127.0.0.1:{self.server_port}"
        self.api = self.site + self.prefix
        self.pulls, self.statuses, self.requests = [], [], []
        self.mishaps = {}  # a word of "METHOD path", and the answer that the next such request gets
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def add(self, head, base="main", title="", body=None, draft=False, state="open", fork=False):
        number = len(self.pulls) + 1
        pull = {"number": number, "url": f"{self.site}/pull/{number}", "head": head, "base": base}
        self.pulls.append(pull | {"title": title, "body": body, "draft": draft, "state": state, "fork": fork})
        return self.pulls[-1]

    def answer(self, method, url, authorization, body):
        asked, query = f"{method} {url.path}", dict(parse_qsl(url.query))
        self.requests.append(asked)
        for word in [word for word in self.mishaps if word in asked]:
            return self.mishaps.pop(word)
        if authorization != f"Bearer {TOKEN}":
            return 401, {"message": f"Bad credentials: {authorization}"}, {}
        for pattern, handle in self.routes().items():
            if found := re.fullmatch(pattern, asked):
                return handle(*found.groups(), **query, **body)
        return 404, {"message": "Not Found"}, {}

    def page(self, branch, page):
        pulls, end = [pull for pull in self.pulls[::-1] if pull["head"] == branch], int(page) * PAGE
        link = {"Link": f'<{self.api}/next>; rel="next"'} if end < len(pulls) else {}
        return 200, [self.shown(pull) for pull in pulls[end - PAGE : end]], link

    def is_taken(self, branch):
        return any(
            (pull["head"], pull["state"], pull["fork"]) == (branch, "open", False) for pull in self.pulls
        )


class GitHub(Forge):
    prefix, variables, has_drafts = "/api/v3", ("GH_ENTERPRISE_TOKEN", "GH_HOST"), True
    no_drafts = "Draft pull requests are not supported in this repository."

    def routes(self):
        project = "/api/v3/repos/acme/app"
        return {
            f"GET {project}/pulls": lambda head, state, per_page, page: self.page(
                head.removeprefix("acme:"), page
            ),
            f"POST {project}/pulls": self.create,
            rf"PATCH {project}/pulls/(\d+)": self.update,
            rf"POST {project}/statuses/(\w{{40}})": self.status,
            "POST /api/graphql": self.graphql,
        }

    def shown(self, pull):
        return {key: pull[key] for key in ("number", "title", "body", "draft")} | {
            "node_id": f"PR_{pull['number']}",
            "html_url": pull["url"],
            "state": "open" if pull["state"] == "open" else "closed",
            "head": {"ref": pull["head"], "repo": None if pull["fork"] else {"id": 1}},
            "base": {"ref": pull["base"], "repo": {"id": 1}},
        }

    def create(self, head, base, title, body, draft=False):
        faults = {
            f"A pull request already exists for acme:{head}.": self.is_taken(head),
            "body is too long (maximum is 65536 characters)": len(body) > 65536,
            "title is too long (maximum is 256 characters)": len(title) > 256,
            self.no_drafts: draft and not self.has_drafts,
        }
        if errors := [{"message": message} for message, applies in faults.items() if applies]:
            return 422, {"message": "Validation Failed", "errors": errors}, {}
        return 201, self.shown(self.add(head, base, title, body, draft)), {}

    def update(self, number, title, body):
        (pull := self.pulls[int(number) - 1]).update(title=title, body=body)
        return 200, self.shown(pull), {}

    def graphql(self, query, variables):
        draft = {"convertPullRequestToDraft": True, "markPullRequestReadyForReview": False}[
            re.search(r"(\w+)\(input: \{pullRequestId: \$id\}\)", query)[1]
        ]
        if not self.has_drafts:
            return 200, {"errors": [{"message": self.no_drafts}]}, {}
        self.pulls[int(variables["id"].removeprefix("PR_")) - 1]["draft"] = draft
        return 200, {"data": {}}, {}

    def status(self, commit, state, context, description, target_url):
        self.statuses.append((commit, context, {"success": True, "failure": False}[state]))
        return 201, {"state": state}, {}


class GitLab(Forge):
    prefix, variables = "/api/v4", ("GITLAB_TOKEN", "GITLAB_HOST")

    def routes(self):
        project = "/api/v4/projects/acme%2Fapp"
        return {
            f"GET {project}/merge_requests": lambda source_branch, state, per_page, page: self.page(
                source_branch, page
            ),
            f"POST {project}/merge_requests": self.create,
            rf"PUT {project}/merge_requests/(\d+)": self.update,
            rf"POST {project}/statuses/(\w{{40}})": self.status,
        }

    def shown(self, pull):
        return {
            "iid": pull["number"],
            "web_url": pull["url"],
            "description": pull["body"],
            "state": pull["state"].replace("open", "opened"),
            "source_project_id": 1 + pull["fork"],
            "target_project_id": 1,
        }

    def create(self, source_branch, target_branch, title, description):
        if self.is_taken(source_branch):
            return 409, {"message": ["Another open merge request already exists for this source branch"]}, {}
        return 201, self.update(self.add(source_branch, target_branch)["number"], title, description)[1], {}

    def update(self, number, title, description):
        (pull := self.pulls[int(number) - 1]).update(
            title=title, body=description, draft=title[:6] == "Draft:"
        )
        if re.search("(?m)^/merge$", description):  # a quick action
            pull["state"] = "merged"
        return 200, self.shown(pull), {}

    def status(self, commit, state, name, description, target_url):
        self.statuses.append((commit, name, {"success": True, "failed": False}[state]))
        return 201, {"status": state}, {}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        code, answer, headers = self.server.answer(
            self.command, urlsplit(self.path), self.headers["Authorization"], body
        )
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    do_GET = do_POST = do_PUT = do_PATCH = respond

    def log_message(self, *args):
        pass
