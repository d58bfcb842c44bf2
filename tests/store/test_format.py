import json
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamgate.agents.session import RECORD, Session
from teamgate.store.format import FORMAT, Kind
from teamgate.store.upgrades import STEPS
from tests.store.schema import RECORDS, schema

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.text(max_size=2),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["format", "id", "task", "x"]), inner),
    max_leaves=5,
)


def test_the_classes_write_the_format_that_is_checked_in():
    assert schema() == Path(__file__).with_name("schema.txt").read_text(), (
        "What is stored has changed. Add the change to store/upgrades.py, under a new FORMAT if this one is"
        " released, and then write schema.txt again, as schema.py says."
    )


def test_every_older_format_has_a_step_and_a_sample():
    samples = sorted(path.name for path in Path(__file__).with_name("released").iterdir())
    assert list(STEPS) == list(range(1, FORMAT))
    assert samples[: FORMAT - 1] == [f"format-{number}.tar.gz" for number in STEPS]


def test_every_kind_is_in_the_schema():
    assert {"run", *(each.kind for each in RECORDS)} == set(get_args(Kind))


def test_a_record_names_its_format_and_comes_back_whole(tmp_path):
    RECORD.write(path := tmp_path / "new/record", Session("id", 3, 0.5))
    assert json.loads(path.read_text())["format"] == FORMAT
    assert RECORD.read(path) == Session("id", 3, 0.5)


def test_a_session_of_format_1(tmp_path):
    (path := tmp_path / "record").write_text('{"id": "id", "tokens": 3, "usd": 0.5}')
    assert RECORD.read(path) == Session("id", 3, 0.5)


@pytest.mark.parametrize(
    "text", ["", "null", "[]", '{"id": "a", "later": 1}', '{"tokens": "many"}', f'{{"format": {FORMAT + 1}}}']
)
def test_a_record_that_is_not_understood_whole_is_not_read_at_all(tmp_path, text):
    (path := tmp_path / "record").write_text(text)
    assert RECORD.read(path) is None


@given(st.sampled_from(RECORDS), JSON)
def test_no_content_makes_a_reader_crash(tmp_path_factory, record, data):
    (path := tmp_path_factory.getbasetemp() / "any-record").write_text(json.dumps(data))
    assert isinstance(record.read(path), record.shape | None)
