"""What a driver believes at start-up, when the team branch is ahead of the run."""

import pytest

from teamgate.evidence import land
from teamgate.jobs.resources import Resources
from teamgate.service.budget import Budget
from teamgate.service.driver import Driver
from teamgate.service.trust import Trust
from teamgate.store.runs import RunStore


@pytest.mark.parametrize(
    ("spoil", "landed"),
    [
        (lambda history: None, ("1",)),
        (lambda history: history.write_note(history.tip, None), ()),
        (lambda history: history.edit_record(history.tip, intent="another task"), ()),
    ],
    ids=["proven", "no note", "unproven"],
)
def test_a_landing_is_recovered_only_if_its_note_proves_it(history, tmp_path, spoil, landed):
    repo, job = history.repo, history.ready()
    land.move_team_branch(repo, history.run, job)
    spoil(history)
    store = RunStore(repo, "work")
    driver = Driver(Resources(repo, tmp_path), Trust(repo), Budget(repo), store, history.run, print, print)
    assert driver.run.landed == landed
