import os

import pytest

from teamgate.ship.forges import auth
from teamgate.ship.forges.address import Address
from teamgate.ship.push import Remote, ShipError

GITHUB = Address("github", "https://api.github.com", "o/r")
ENTERPRISE = Address("github", "https://hub.test/api/v3", "o/r")
GITLAB = Address("gitlab", "https://lab.test/api/v4", "o/r")
GITEA = Address("gitea", "https://tea.test:3000/api/v1", "o/r")


@pytest.fixture
def find(ended, tmp_path, monkeypatch):
    """The forges' programs are stand-ins that, like the real ones, prefer a token from the environment."""
    for name in ("GH_HOST", "GITHUB_SERVER_URL", "GITLAB_HOST"):
        monkeypatch.delenv(name, raising=False)
    for program in ("gh", "glab", "tea"):
        (tmp_path / program).write_text(
            '#!/bin/sh\n[ "$*" = "$KNOWN" ] && echo filed || echo "$GH_ENTERPRISE_TOKEN$GITLAB_TOKEN"\n'
        )
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def find(address, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            try:
                return auth.find(address, Remote(ended.repo, "origin")).secret
            except ShipError as error:
                assert f"no login for {address.site}" in str(error)

    return find


def test_a_variable_serves_only_the_site_it_belongs_to(find):
    assert find(GITHUB, GH_TOKEN="t") == "t"
    assert find(ENTERPRISE, GH_ENTERPRISE_TOKEN="t", GH_HOST="hub.test") == "t"
    assert find(ENTERPRISE, GITHUB_TOKEN="t", GITHUB_SERVER_URL="https://hub.test") == "t"
    assert find(GITLAB, GITLAB_TOKEN="t", GITLAB_HOST="https://lab.test:443/") == "t"
    assert find(GITEA, GITEA_TOKEN="t", GITEA_INSTANCE_URL="https://tea.test:3000") == "t"
    assert not find(ENTERPRISE, GH_TOKEN="t", GH_ENTERPRISE_TOKEN="t")
    assert not find(GITHUB, GITHUB_TOKEN="t", GITHUB_SERVER_URL="https://hub.test")
    assert not find(GITLAB, GITLAB_TOKEN="t")
    assert not find(GITEA, GITEA_TOKEN="t", GITEA_INSTANCE_URL="https://tea.test")


def test_the_forges_program_is_asked_for_that_host_unless_it_would_travel_in_the_clear(find):
    assert find(GITHUB, KNOWN="auth token --hostname github.com") == "filed"
    assert find(GITLAB, KNOWN="config get token --host lab.test") == "filed"
    assert not find(
        Address("gitlab", "http://lab.test/api/v4", "o/r"), KNOWN="config get token --host lab.test"
    )


def test_gits_credentials_serve_only_their_own_site(ended, find):
    ended.git("remote", "set-url", "origin", "https://me:in-url@lab.test/o/r.git")
    ended.git("config", "credential.https://hub.test.helper", "!echo username=me; echo password=kept; :")
    assert [find(each) for each in (GITLAB, ENTERPRISE, GITEA)] == ["in-url", "kept", None]
