import json
import subprocess
import sys

import pytest

from teamgate.cli.main import main

PLAN = """\
# Shop \x1b[31m
## Task 1: Model
Files: `model.py`
Depends on: none
## Task 2: View
Files: `view.py`
Depends on: none
## Task 3: Cache
Files: `model.py`
Depends on: none
Verify: `make`
## Task 4: Announce
Kind: manual
"""


@pytest.fixture
def check(tmp_path, capsys):
    def run(text: str, *flags: str) -> str:
        (tmp_path / "p.md").write_text(text)
        assert main(["check", str(tmp_path / "p.md"), *flags]) == 0
        return capsys.readouterr().out

    return run


def test_it_draws_the_plan(check):
    out = check(PLAN)
    for words in (
        "Wave 2",
        "waits   for 1: both change model.py",
        "For a person\n  4  Announce",
        "Team size: 2",
    ):
        assert words in out
    assert "8 (3 to build, 3 to review, 2 for the final review)" in out and "more tokens" in out
    assert "\x1b" not in out


def test_json(check):
    data = json.loads(check(PLAN, "--json"))
    assert (data["dialect"], data["team_size"], data["waves"]) == ("teamgate", 2, [["1", "2"], ["3"]])
    third = {
        "id": "3",
        "title": "Cache",
        "files": ["model.py"],
        "depends_on": [],
        "verify": ["make"],
        "done": False,
    }
    assert data["tasks"][2].items() >= third.items()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("## Task 1: A\n## Task 2: B", "a team is not worth it"),
        ("## Task 1: A\n- [x] a", "Nothing is left"),
        ("Export the data.", "The lead writes one"),
        ("## Task 1: A\n```\n## Task 2: B", "p.md:3: task 2"),
    ],
)
def test_it_says_what_to_expect(check, text, words):
    assert words in check(text)


def test_a_missing_file_is_the_users_error(tmp_path, capsys):
    assert main(["check", str(tmp_path / "gone.md")]) == 2
    assert "gone.md" in capsys.readouterr().err


def test_it_loads_nothing_heavy(tmp_path):
    (tmp_path / "p.toml").write_text("[[task]]\nfiles = ['a.py']")
    code = "import sys; from teamgate.cli.main import main; main(['check', 'p.toml']); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert not {"pydantic", "pygit2", "markdown_it"} & set(out.split())
