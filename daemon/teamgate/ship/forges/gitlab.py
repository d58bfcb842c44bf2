"""GitLab, where a pull request is called a merge request."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from teamgate.ship.forges.api import Api
from teamgate.ship.forges.base import STATUS, Pull, PullRequestText

DRAFT = "Draft: "


class GitLab:
    def __init__(self, api: Api) -> None:
        self.api, self.path = api, f"/projects/{quote(api.address.project, safe='')}"

    def pulls(self, branch: str) -> Iterator[Pull]:
        for each in self.api.pages(
            f"{self.path}/merge_requests", state="all", source_branch=branch, per_page=100
        ):
            if each["source_project_id"] == each["target_project_id"]:
                yield _pull(each)

    def create(self, proposal: PullRequestText) -> Pull:
        values = _text(proposal) | {"source_branch": proposal.branch, "target_branch": proposal.into}
        return _pull(self.api.call("POST", f"{self.path}/merge_requests", **values))

    def update(self, pull: Pull, proposal: PullRequestText) -> None:
        self.api.call("PUT", f"{self.path}/merge_requests/{pull.number}", **_text(proposal))

    def set_status(self, commit: str, passed: bool, description: str, url: str) -> None:
        values = {"name": STATUS, "description": description, "target_url": url}
        self.api.call(
            "POST", f"{self.path}/statuses/{commit}", state="success" if passed else "failed", **values
        )


def _text(proposal: PullRequestText) -> dict[str, str]:
    # GitLab obeys a line such as `/merge` in a description, and agents wrote parts of this one.
    body = re.sub(r"(?m)^([^\S\n]*)/", "\\1\N{ZERO WIDTH SPACE}/", proposal.body)
    return {"title": proposal.titled(DRAFT), "description": body}


def _pull(data: Any) -> Pull:
    return Pull(
        data["iid"], data["web_url"], data["description"] or "", data["state"] in ("opened", "locked")
    )
