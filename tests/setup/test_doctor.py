import pytest

from tests.setup.newcomer import needs_sandbox
from tests.support.project import SANDBOXED

AGENT = f"[sandbox]\nenabled = {str(SANDBOXED).lower()}\n[agents.main]\nkind = 'codex'\n"
GATE = "[[gate]]\nname = 'tests'\nrun = 'true'\n"


@pytest.fixture
def user(user):
    user.has_stub("codex")
    user.env["CODEX_API_KEY"] = "dummy"
    user.commit({".teamrc": AGENT + GATE})
    return user


def failures(user):
    said = user.teamgate("doctor", code=1)
    lines = (
        line.removeprefix("FAIL ").partition(": ") for line in said.splitlines() if line.startswith("FAIL")
    )
    return {subject: text for subject, _, text in lines}


def test_a_sound_repository_passes_and_no_agent_is_started(user):
    said = user.teamgate("doctor")
    assert "ok   gate tests" in said
    assert said.endswith("Ready for a plan.\n")
    assert not (user.root / "started").exists()


def test_every_fault_is_reported_at_once_with_its_remedy(user):
    user.commit({".gitattributes": "*.bin filter=lfs\n"})
    user.write({".teamrc": "watch = ['mian']\n" + AGENT + GATE.replace("true", "false")})
    (user.home / ".gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nformat = ssh\n")
    user.env |= {"GIT_CONFIG_NOSYSTEM": "1"}
    del user.env["CODEX_API_KEY"]
    found = failures(user)
    assert list(found) == ["identity", "signing", "LFS", "watch", "agent main", "gate tests"]
    assert "git config --global user.email" in found["identity"]
    assert "git lfs install" in found["LFS"]
    assert "codex login" in found["agent main"]


def test_a_missing_config_is_a_finding(user):
    user.git("rm", "--quiet", ".teamrc")
    user.commit({"README.md": ""})
    assert "teamgate init" in failures(user)["config"]


@needs_sandbox
def test_no_gate_runs_when_the_sandbox_is_wanted_and_missing(user):
    (user.bin / "bwrap").unlink()
    assert list(failures(user)) == ["sandbox"]


def test_a_failing_setup_is_reported_once(user):
    user.write({".teamrc": "setup = 'false'\n" + AGENT + GATE + GATE.replace("tests", "more")})
    assert list(failures(user)) == ["gate tests"]


def test_a_junit_gate_may_be_red_but_must_leave_a_report(user):
    report = "<testsuite><testcase name='a'><failure/></testcase></testsuite>"
    gate = AGENT + GATE.replace("true", "cp red.xml report.xml; false")
    user.commit({"red.xml": report, ".teamrc": gate + "junit = 'report.xml'\n"})
    assert "note gate tests: failing tests" in user.teamgate("doctor")
    user.write({".teamrc": gate + "junit = 'elsewhere.xml'\n"})
    assert list(failures(user)) == ["gate tests"]


def test_what_shipping_lacks_is_found_before_a_run(user):
    ship = AGENT + GATE + "[ship]\npush = true\npull_request = true\n"
    user.commit({".teamrc": ship})
    assert "git remote add" in failures(user)["ship"]
    user.git("remote", "add", "origin", "http://127.0.0.1:1/acme/app.git")
    assert "set `forge`" in failures(user)["ship"]
    user.commit({".teamrc": ship + "forge = 'gitea'\n"})
    assert "no login" in failures(user)["ship"]
    user.env |= {"GITEA_TOKEN": "dummy", "GITEA_INSTANCE_URL": "http://127.0.0.1:1"}
    assert "login from GITEA_TOKEN" in user.teamgate("doctor")


def test_it_notes_a_test_gate_that_cannot_go_red(user):
    user.commit({"tests/test_a.sh": "true\n"})
    assert "still passes when every test file is broken" in user.teamgate("doctor")
    user.commit({".teamrc": AGENT + GATE.replace("true", "sh tests/test_a.sh")})
    assert "still passes" not in user.teamgate("doctor")
