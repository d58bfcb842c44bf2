import os
import shutil
import subprocess

import pytest

from teamgate.engine.jobs import Finished
from tests.support import gitea as server
from tests.support.project import chain, part, wait_for
from tests.support.shipped import NOTES

pytestmark = pytest.mark.skipif(
    not (server.PROGRAMS / "gitea").exists(), reason="Gitea is absent: run tests/support/install_gitea.sh"
)


@pytest.fixture(scope="module")
def gitea():
    with server.serving() as running:
        yield running


def host(gitea, project, name):
    """A private repository, with the login in git's credential store."""
    gitea.call("POST", "/user/repos", name=name, private=True, default_branch="main")
    login = gitea.url.replace("//", f"//owner:{server.PASSWORD}@")
    (store := project.root / "logins").write_text(login + "\n")
    project.git("config", "credential.helper", f"store --file={store}")
    project.git("config", "remote.origin.url", f"{gitea.url}/owner/{name}.git")
    project.git("push", "--quiet", "origin", "main")
    # Gitea takes a push in after it has answered, and lists no pull requests while it thinks itself empty.
    wait_for(lambda: not gitea.call("GET", f"/repos/owner/{name}")["empty"])
    return f"/repos/owner/{name}"


@pytest.mark.slow
def test_from_a_plan_to_a_merge_by_another_account(gitea, project):
    if with_lfs := bool(shutil.which("git-lfs")):
        project.git("lfs", "install", "--skip-repo")
        project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    project.configure(ship={"push": True, "pull_request": True, "forge": "gitea"})
    project.cast("build", "build; echo large >lib/model.bin; save", task=1)
    project.cast("build", """say '{"status": "BLOCKED", "blocker": "environment"}'""", task=2)
    project.plan(part(1, "lib/model.bin"), chain(2)[1])
    path = host(gitea, project, "app")

    project.run(code=1)
    [pull] = gitea.call("GET", f"{path}/pulls")
    assert pull["draft"] and project.summary()["pull_request"] == pull["html_url"]
    assert gitea.call("GET", f"{path}/commits/{pull['head']['sha']}/status")["state"] == "failure"

    project.cast("build", "build; save", task=2)
    project.teamgate("retry", "work")
    project.run()
    [pull] = gitea.call("GET", f"{path}/pulls")
    assert (pull["number"], pull["draft"], pull["merged"]) == (1, False, False)
    assert gitea.call("GET", f"{path}/commits/{pull['head']['sha']}/status")["state"] == "success"

    gitea.call("PUT", f"{path}/collaborators/colleague", permission="write")
    wait_for(lambda: gitea.ask("POST", f"{path}/pulls/1/merge", "colleague", Do="merge").is_success)
    login = gitea.url.replace("//", f"//colleague:{server.PASSWORD}@")
    project.git("clone", "--quiet", f"{login}/owner/app.git", other := project.root / "other")
    project.git("fetch", "--quiet", "origin", f"{NOTES}:{NOTES}", cwd=other)
    assert "(2) passed" in project.teamgate("verify", "team/work", cwd=other)
    assert (other / "lib/model.bin").read_text() == "large\n"
    assert ("git-lfs" in project.show("lib/model.bin")) == with_lfs


def test_teas_login_finds_the_pull_request_on_a_later_page_and_leaves_it_closed(gitea, ended, monkeypatch):
    path, ship = host(gitea, ended, "busy"), {"pull_request": True, "forge": "gitea"}
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{server.PROGRAMS}")
    add = ["tea", "login", "add", "--name=test", f"--url={gitea.url}"]
    token = gitea.call("POST", "/users/owner/tokens", name="tea", scopes=["write:repository", "read:user"])
    subprocess.run([*add, f"--token={token['sha1']}"], check=True, stdin=subprocess.DEVNULL)
    first = ended.finish(ship)
    assert first == Finished(f"{gitea.url}/owner/busy/pulls/1")
    ended.git("push", "--quiet", "origin", "team/work~:refs/heads/a", "team/work~:refs/heads/b")
    for branch in "ab":
        gitea.call("POST", f"{path}/pulls", head=branch, base="main", title=branch)
    assert ended.finish(ship) == first
    gitea.call("PATCH", f"{path}/pulls/1", state="closed")
    assert ended.finish(ship) == first
    assert gitea.call("GET", f"{path}/pulls/1")["state"] == "closed"
    gitea.call("DELETE", "/users/owner/tokens/tea")
    assert "renew the login from tea" in ended.finish(ship).error
