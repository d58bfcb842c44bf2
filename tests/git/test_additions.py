from hypothesis import given
from hypothesis import strategies as st

from teamgate import config
from teamgate.git import additions
from tests.support.history import SETTINGS


def test_both_additions_stay_and_a_shared_heading_is_there_once():
    ours, theirs = (b"# Log\n## Next\n- %s\n## 1.0\n" % name for name in (b"a", b"b"))
    assert additions.merged(b"# Log\n## 1.0\n", ours, theirs) == b"# Log\n## Next\n- a\n- b\n## 1.0\n"


def test_a_deleted_line_does_not_come_back():
    assert additions.merged(b"a\nb\n", b"a\n", b"a\nb\nc") == b"a\nc\n"


def test_two_rewrites_are_a_conflict():
    assert additions.merged(b"a\n", b"b\n", b"c\n") is None


@given(st.integers(0, 5), st.lists(st.integers(0, 9), max_size=4), st.lists(st.integers(0, 9), max_size=4))
def test_additions_never_conflict_and_lose_no_line(size, our_places, their_places):
    base = [b"old %d\n" % number for number in range(size)]
    ours, theirs = list(base), list(base)
    for lines, name, places in ((ours, b"our", our_places), (theirs, b"their", their_places)):
        for number, place in enumerate(places):
            lines.insert(place, b"%s %d\n" % (name, number))
    merged = additions.merged(*map(b"".join, (base, ours, theirs))).splitlines(keepends=True)
    assert [line for line in merged if not line.startswith(b"their")] == ours
    assert [line for line in merged if not line.startswith(b"our")] == theirs


def test_by_default_they_are_the_roots_changelogs_and_what_git_merges_by_union(history):
    files = {"CHANGES.rst": "x", "lib/CHANGELOG.md": "x", "lib/.gitattributes": "names.txt merge=union\n"}
    commit = history.commit(history.tip, files)
    found = additions.patterns(history.repo, commit, config.validate(SETTINGS), ["NEWS.md", "a.py"])
    assert found == ("CHANGES.rst", "NEWS.md", "/lib/**/names.txt")
    assert additions.patterns(history.repo, commit, config.validate(SETTINGS | {"append_only": []}), []) == ()
