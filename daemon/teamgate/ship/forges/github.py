"""GitHub, and GitHub Enterprise."""

from collections.abc import Iterator
from typing import Any

from teamgate.ship.forges.api import Api
from teamgate.ship.forges.base import STATUS, Pull, PullRequestText
from teamgate.ship.push import ShipError

# Some plans have no drafts in private repositories. There, only the title and the status say so.
DRAFT, NO_DRAFTS = "Draft: ", "draft pull requests are not supported"


class GitHub:
    def __init__(self, api: Api) -> None:
        self.api, self.path = api, f"/repos/{api.address.project}"

    def pulls(self, branch: str) -> Iterator[Pull]:
        head = f"{self.api.address.project.partition('/')[0]}:{branch}"
        for each in self.api.pages(f"{self.path}/pulls", state="all", head=head, per_page=100):
            if (
                each["head"]["ref"] == branch
                and (each["head"]["repo"] or {}).get("id") == each["base"]["repo"]["id"]
            ):
                yield pull_from(each)

    def create(self, proposal: PullRequestText) -> Pull:
        values = _text(proposal) | {"head": proposal.branch, "base": proposal.into}
        try:
            return pull_from(self.api.call("POST", f"{self.path}/pulls", **values, draft=proposal.draft))
        except ShipError as error:
            if NO_DRAFTS not in str(error).lower():
                raise
        return pull_from(self.api.call("POST", f"{self.path}/pulls", **values))

    def update(self, pull: Pull, proposal: PullRequestText) -> None:
        now = self.api.call("PATCH", f"{self.path}/pulls/{pull.number}", **_text(proposal))
        if now["draft"] == proposal.draft:
            return
        change = "convertPullRequestToDraft" if proposal.draft else "markPullRequestReadyForReview"
        try:  # REST cannot change this
            self.api.graphql(
                f"mutation($id: ID!) {{ {change}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}",
                id=now["node_id"],
            )
        except ShipError as error:
            if NO_DRAFTS not in str(error).lower():
                raise

    def set_status(self, commit: str, passed: bool, description: str, url: str) -> None:
        values = {"context": STATUS, "description": description, "target_url": url}
        self.api.call(
            "POST", f"{self.path}/statuses/{commit}", state="success" if passed else "failure", **values
        )


def _text(proposal: PullRequestText) -> dict[str, str]:
    return {"title": proposal.titled(DRAFT), "body": proposal.body}


def pull_from(data: Any) -> Pull:
    return Pull(data["number"], data["html_url"], data["body"] or "", data["state"] == "open")
