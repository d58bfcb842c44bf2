"""Gitea and Forgejo. Their API follows GitHub's, but has no filter by branch, and a draft is a title."""

from collections.abc import Iterator

from teamgate.ship.forges.base import Pull, PullRequestText
from teamgate.ship.forges.github import GitHub, pull_from

DRAFT = "WIP: "
CLOSED_PAGES = 2


class Gitea(GitHub):
    def pulls(self, branch: str) -> Iterator[Pull]:
        path = f"{self.path}/pulls"
        closed = self.api.pages(path, CLOSED_PAGES, state="closed", sort="recentupdate", limit=50)
        for listing in (self.api.pages(path, state="open", limit=50), closed):
            for each in listing:
                if each["head"]["label"] == branch and each["head"]["repo_id"] == each["base"]["repo_id"]:
                    yield pull_from(each)

    def create(self, proposal: PullRequestText) -> Pull:
        values = _text(proposal) | {"head": proposal.branch, "base": proposal.into}
        return pull_from(self.api.call("POST", f"{self.path}/pulls", **values))

    def update(self, pull: Pull, proposal: PullRequestText) -> None:
        self.api.call("PATCH", f"{self.path}/pulls/{pull.number}", **_text(proposal))


def _text(proposal: PullRequestText) -> dict[str, str]:
    return {"title": proposal.titled(DRAFT), "body": proposal.body}
