import subprocess
from contextlib import contextmanager

import httpx
import pytest

from teamgate.report import charts
from teamgate.report.history import Activity
from tests.report.browser import chromium
from tests.report.samples import HOSTILE
from tests.support.project import TEAMGATE, part, wait_for


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@contextmanager
def ui(project):
    argv = [TEAMGATE, "ui"]
    with subprocess.Popen(
        argv, cwd=project.path, env=project.env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def test_the_server_answers_only_to_its_token_and_its_host(finished):
    with ui(finished) as address, httpx.Client(trust_env=False, timeout=60) as client:
        assert address.startswith("http://127.0.0.1:")
        for wrong in (address.partition("?")[0], address[:-1], address + "é"):
            assert client.get(wrong).status_code == 403
        assert client.get(address, headers={"Host": "rebound.invalid"}).status_code == 403
        assert client.get(address + "&run=../other").status_code == 404
        assert client.post(address).status_code == 501
        page = client.get(address)
        assert "CONCERN" in page.text
        assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert page.headers["Referrer-Policy"] == "no-referrer"
        assert client.get(address, headers={"If-None-Match": page.headers["ETag"]}).status_code == 304
        assert "--port" in finished.teamgate("ui", "--port", str(page.url.port), code=2)


def test_in_a_browser_hostile_text_is_text(finished, tab, tmp_path):
    (tmp_path / "report.html").write_text(finished.teamgate("report", "work", "--html"))
    tab.open((tmp_path / "report.html").as_uri())
    assert HOSTILE in tab.value("document.body.innerText")
    assert tab.value("document.title") == "work: partial"
    assert tab.value("document.querySelectorAll('img, script, [href^=http]').length") == 0
    assert tab.value("performance.getEntriesByType('resource').length") == 0
    fills = "[...document.querySelectorAll('.box rect')].map((it) => getComputedStyle(it).fill)"
    merged, blocked, skipped, also_merged, *_ = tab.value(fills)
    assert merged == also_merged and len({merged, blocked, skipped}) == 3
    tab.value("document.querySelector('.box').dispatchEvent(new MouseEvent('click'))")
    wait_for(lambda: "+MADE_IN_ROUND = 1" in tab.value("document.body.innerText"))


def test_the_live_page_follows_a_run_and_keeps_what_is_open(project, tab):
    def shows(words):
        return wait_for(lambda: words in tab.value("document.body.innerText"))

    project.cast("build", "hold turn; build")
    project.teamgate("up")
    with ui(project) as address:
        tab.open(address)
        shows("No runs yet")
        project.plan(part(1))
        shows("1 working")
        tab.value("document.querySelector('details').open = true")
        project.release("turn")
        shows("Ready to merge")
        assert "+MADE_IN_ROUND = 1" in tab.value("document.body.innerText")
    shows("Not connected")


def turn(task, started, seconds):
    return Activity(task, "turn", "", "", True, started, seconds)


def test_the_critical_path_follows_dependencies_and_not_coincidence():
    slow, quick, unrelated = turn("a", 1, 8), turn("b", 1, 2), turn("c", 1, 8.5)
    after, final = turn("d", 10, 5), turn("", 15, 1)
    needs = {"a": [], "b": [], "c": [], "d": ["a", "b"]}
    assert charts.critical_path([slow, quick, unrelated, after, final], needs) == {slow, after, final}


def test_a_night_of_waiting_does_not_fill_the_timeline():
    _, length = charts.timeline([turn("a", 1, 100), turn("a", 40_000, 100)], {})
    assert length == 200 + charts.LONGEST_IDLE
