from dataclasses import replace

from teamgate.engine import commands
from teamgate.plan.model import Plan
from tests.engine.script import Script, task


def test_a_task_that_is_reworded_and_then_restored_is_built_each_time():
    script = Script(task(1, text="Wait 5 s"))
    for text in ("Wait 9 s", "Wait 5 s"):
        script.play()
        script.amend(task(1, text=text))
    assert script.play().landed == ("1", "1b", "1c")


def test_reformatting_resumes_no_run_that_was_cancelled():
    script = Script(task(1, text="Be *quick*"))
    script.apply(commands.Cancel("stop"))
    script.amend(task(1, text="Be _quick_"))
    assert (script.run.state, script.pending) == ("cancelled", [])


def test_the_lead_cannot_give_new_work_the_id_of_a_task_that_was_merged():
    script = Script()
    script.play()
    spec = replace(script.run.spec, commit="base", written=Plan("plan", "Add billing"))
    script.apply(commands.Amend(spec, is_merged=True))
    script.reply(
        "final fill", {"tasks": [{"id": "1", "title": "Billing", "description": "Bill", "files": ["b.py"]}]}
    )
    assert "1" in script.until("final fill").extra["error"]
