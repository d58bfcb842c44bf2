"""What judges can do, and what each call is told, through whole runs."""

import json

from tests.setup.newcomer import needs_sandbox
from tests.support.project import chain, part


@needs_sandbox
def test_a_reviewer_runs_the_project_apart_from_its_verdict_and_from_the_teammates_words(project):
    project.write({".venv/tool": "LENT\n"})
    project.cast("build", "build; save MY-OWN-WORDS")
    look = "git log --format=%s%H | wc -l; git cat-file --batch-all-objects --batch | grep -ac MY-OWN-WORDS"
    project.cast(
        "review",
        f"""exec >"$STAGE/seen-$TASK"; {look}; git diff --name-only HEAD~
        "$TEAMGATE_RUN" 'echo é >probe; echo broken >lib/core.txt; echo forged >'$TEAMGATE_REPLY
        "$TEAMGATE_RUN" 'cat probe .venv/tool; {look}; exit 7'; echo $?
        cat "$TEAMGATE_REPLY" lib/core.txt; accept""",
    )
    project.plan(*chain(2))
    project.run()
    seen = (project.stage / "seen-2").read_text().split()
    assert seen == ["2", "0", "lib/part_2.py", "é", "LENT", "2", "0", "7", "sound"]
    assert project.show("lib/core.txt") == "sound"


@needs_sandbox
def test_the_tool_is_also_a_server_on_standard_input(project):
    asked = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"arguments": {"command": "ls lib"}},
    }
    project.cast("review", f"""echo '{json.dumps(asked)}' | "$TEAMGATE_RUN" --mcp >"$STAGE/said"; accept""")
    project.plan(part(1))
    project.run()
    assert "part_1.py" in json.loads((project.stage / "said").read_text())["result"]["content"][0]["text"]


@needs_sandbox
def test_a_findings_command_is_its_proof_only_if_it_runs_and_fails(project):
    for round, command in enumerate(("grep 'ROUND = 9' lib/part_1.py || ! echo NOT-NINE", "if ("), 1):
        finding = {"severity": "major", "claim": "wrong", "command": command}
        project.reply("review", {"verdict": "request_changes", "findings": [finding]}, round=round)
    project.plan(part(1))
    project.run()
    assert [call.round for call in project.calls("skeptic")] == [2]
    assert "\n    NOT-NINE" in project.calls("build")[1].prompt


def test_nobody_reads_the_same_thing_twice(project):
    project.cast("build", 'seq -f "LINE_%g = 1" 300 >lib/part_1.py; cp "$TEAMGATE_PROMPT" "$STAGE/whole"')
    project.cast("build", 'echo "MENDED = 1" >>lib/part_1.py; cp "$TEAMGATE_PROMPT" "$STAGE/whole"', round=2)
    project.cast("review", "reject FINDING", round=1)
    project.plan(part(1) | {"description": "THE-TASK\n\n## A heading of its own\n\nMore."})
    project.run()
    turn, review = project.calls("build")[1].prompt, project.calls("review")[1].prompt
    assert (
        "FINDING" in turn and "THE-TASK" not in turn and "THE-TASK" in (project.stage / "whole").read_text()
    )
    assert all(word in review for word in ("FINDING", "THE-TASK", "+MENDED")) and "LINE_100" not in review


def test_after_a_crash_the_whole_prompt_is_given_again(project):
    project.cast("build", "exit 1", round=1)
    project.plan(part(1))
    project.run()
    assert "The text of part 1" in project.calls("build")[1].prompt


def test_only_what_the_base_marks_as_generated_is_summarised(project):
    project.commit({"lib/.gitattributes": "made_* linguist-generated\nmade_by_hand.py -linguist-generated\n"})
    files = ("lib/made_api.py", "lib/made_by_hand.py", "lib/part_1.py")
    marks = "".join(f'seq -f "{name.upper()[4:-3]}_%g = 1" 300 >{name};' for name in files)
    project.cast("build", f"{marks} echo '* linguist-generated' >.gitattributes; save")
    project.plan(part(1, *files, ".gitattributes"))
    project.run()
    prompt = project.calls("review")[0].prompt
    assert [f"{name}_100" in prompt for name in ("MADE_API", "MADE_BY_HAND", "PART_1")] == [False, True, True]


def test_orientation_starts_from_what_the_task_names(project):
    filler = "".join(f"def helper_{n}(a):\n    return a\n" for n in range(900))
    project.commit(
        {
            "lib/big.py": f"{filler}def parse_span(text, strict):\n    pass\n",
            "lib/other.py": "def to_ms(unit):\n    pass\n",
        }
    )
    project.plan(part(1, "lib/big.py") | {"description": "Have parse_span use `to_ms`."})
    project.run()
    assert project.calls("build")[0].brief["orientation"][:2] == [
        "lib/big.py:1801 def parse_span(text, strict)",
        "lib/other.py:1 def to_ms(unit)",
    ]
