import pytest

from teamgate import redaction
from teamgate.errors import UserError
from teamgate_gates import secret_rules
from tests.support.project import part


def test_other_rules_than_the_known_ones_are_refused(monkeypatch):
    monkeypatch.setattr(secret_rules, "RULES_SHA256", "0" * 64)
    secret_rules.load.cache_clear()
    for use in (redaction.require_rules, lambda: redaction.redact("text")):
        with pytest.raises(UserError, match="force-reinstall"):
            use()


def test_the_value_of_a_variable_that_is_passed_in_is_shown_nowhere(project):
    project.env["OUR_TOKEN"] = value = "plain-words-that-no-rule-knows"
    project.configure(agent={"env": ["OUR_TOKEN"]})
    project.cast("build", """echo "$OUR_TOKEN"; build; say '{"status": "DONE", "summary": "'$OUR_TOKEN'"}'""")
    project.plan(part(1))
    shown = (
        project.run() + project.teamgate("log", "work", "1") + project.teamgate("report", "work", "--html")
    )
    assert value not in shown and shown.count("[$OUR_TOKEN]") >= 3
