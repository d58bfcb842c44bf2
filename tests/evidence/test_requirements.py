"""A note does not get to say for itself that little was asked of its commit."""

import pytest

from teamgate_gates import registry
from tests.support.history import SETTINGS, teamrc


def committed(history, **settings):
    """A new run on a commit with these settings. It goes by the usual ones all the same."""
    history.start(history.commit(history.run.base, teamrc(**settings)))


def fault(history, **options):
    return history.faults(**options)[-1]


@pytest.mark.parametrize(
    ("lax", "says"), [({"gate": []}, "the gate `unit: make unit`"), ({"review": []}, "the code review")]
)
def test_a_record_that_leaves_out_what_teamrc_asks_for_fails(history, lax, says):
    history.start(base := history.run.base, **lax)
    history.land()
    assert fault(history) == f"its note leaves out {says}, which .teamrc at {base[:12]} asks for"


def test_a_record_that_leaves_out_a_built_in_gate_fails(history):
    gates = [name for name in registry.gates() if name != "secrets"]
    history.edit_record(history.land(), gates=[*gates, "unit: make unit"])
    assert "the gate `secrets`" in fault(history)


def test_final_advisory_and_other_paths_checks_are_not_asked_of_a_commit(history):
    reviews = [{"name": "docs"}, {"name": "all", "stage": "final"}, {"name": "old", "paths": ["README"]}]
    committed(history, gate=[{"name": "slow", "run": "slow", "stage": "final"}], review=reviews)
    history.land()
    assert fault(history) == ""


def test_a_review_for_some_paths_is_asked_of_the_commit_that_touches_them(history):
    committed(history, review=[{"name": "ux", "paths": ["ui/"]}])
    history.land(history.ready("ui/page.html"))
    history.land()
    first, second = history.faults()
    assert "the ux review" in first and not second


# Which `.teamrc` counts


def test_a_later_teamrc_counts_if_the_given_base_holds_it(history):
    base = history.run.base
    history.amend(later := history.commit(base, teamrc(gate=[])), gate=[])
    history.land()
    assert fault(history) == fault(history, base=history.commit(later)) == ""
    assert f"if {later[:12]} changed that, push it" in fault(history, base=base)


@pytest.mark.parametrize("which", ["older", "aside", "missing"])
def test_an_older_or_unknown_teamrc_does_not_count(history, which):
    aside = history.commit(history.first, teamrc(gate=[]))
    history.amend({"older": history.first, "aside": aside, "missing": "1" * 40}[which], gate=[])
    history.land()
    assert "leaves out the gate `unit" in fault(history)


def test_the_settings_of_this_clones_run_count_only_for_the_commits_that_it_landed(history):
    history.start(history.run.base, gate=[])
    history.land()
    history.store_run()
    history.land()
    own, other = history.verify().commits
    assert (own.fault, own.config) == ("", history.run.config)
    assert "leaves out the gate `unit" in other.fault


def test_this_clones_own_file_may_lift_a_gate_but_adds_none(history):
    own = history.repo.git_dir / "teamgate.toml"
    history.land()
    own.write_text('[[gate]]\nname = "later"\nrun = "false"\n')
    [checked] = history.verify().commits
    assert (checked.fault, [gate.name for gate in checked.config.gate]) == ("", ["unit"])
    history.amend(history.run.base, gate=[])
    history.land()
    own.write_text("gate = []\n")
    assert history.faults() == ["", ""]


@pytest.mark.parametrize("key", ["agent", "Agent"])
def test_the_checks_are_read_though_their_agents_were_set_up_in_another_clone(history, key):
    committed(history, agents={}, setup="make deps", review=[{"name": "code", key: "theirs"}])
    history.land()
    [checked] = history.verify().commits
    assert (checked.fault, checked.config.setup) == ("", "make deps")
    assert [review.name for review in checked.config.review] == ["code"]
    assert [gate.run for gate in checked.config.gate] == [SETTINGS["gate"][0]["run"]]


def test_with_no_teamrc_only_the_built_in_gates_are_asked_for(history):
    history.start(history.first, gate=[], review=[])
    history.land()
    assert fault(history) == ""


def test_a_teamrc_that_cannot_be_read_proves_nothing(history):
    history.start(history.commit(history.run.base, {".teamrc": "not TOML"}))
    history.land()
    assert "cannot be read: .teamrc" in fault(history)
