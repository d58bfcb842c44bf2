"""Entries are only ever added: by one clone, and when the notes of two are joined."""

import pytest

from teamgate.evidence import notes
from teamgate.git import trees

ONE, OTHER = "ab" + "cd" * 19, "ab" + "ef" * 19  # ids in the same folder of the fanout
A, B, C = (("gate", {"name": name}) for name in "abc")
THEIRS = "refs/notes/theirs"


def text(*items):
    return notes.HEADER + "".join(map(notes.render, items))


def entries(history, commit=ONE):
    return notes.items(history.note(commit))


def paths(history):
    return list(trees.files(history.repo, history.repo.ref(notes.REF)))


def test_git_shows_a_note_and_its_output_keeps_its_lines(history):
    notes.append(history.repo, {history.tip: [("gate", {"output": "one\ntwo"})]})
    shown = history.repo.git("notes", "--ref=team", "show", history.tip).decode()
    assert shown == 'format = 1\n\n[[gate]]\noutput = """\none\ntwo"""\n'


def test_an_entry_that_is_offered_again_is_kept_once_and_moves_no_ref(history):
    notes.append(history.repo, {ONE: [A, A]})
    first = history.repo.ref(notes.REF)
    notes.append(history.repo, {ONE: [A, B], OTHER: [C]})
    second = history.repo.ref(notes.REF)
    notes.append(history.repo, {ONE: [B, A]})
    assert (entries(history), entries(history, OTHER)) == ([A, B], [C])
    assert (history.repo.ref(notes.REF), history.repo.parents(second)) == (second, [first])


def test_an_entry_that_is_the_start_of_another_is_still_added(history):
    longer = ("gate", A[1] | {"stage": "final"})
    for item in (longer, A):
        notes.append(history.repo, {ONE: [item]})
    assert entries(history) == [longer, A]


def test_a_check_sees_the_whole_note_even_if_nothing_is_new(history):
    seen = []
    for item in (A, B, B):
        notes.append(history.repo, {ONE: [item]}, check=seen.append)
    assert list(map(notes.items, seen)) == [[A], [A, B], [A, B]]


@pytest.mark.parametrize("path", [ONE, f"ab/{ONE[2:]}", f"ab/cd/cd/{ONE[6:]}"])
def test_a_note_is_found_and_extended_at_any_depth_of_the_fanout(history, path):
    history.write_note(ONE, text(A), path=path)
    notes.append(history.repo, {ONE: [B]})
    assert (entries(history), paths(history)) == ([A, B], [path])


@pytest.mark.parametrize("folder", ["ab/", "ab/cd/", "ab/cd/cd/"])
def test_a_new_note_goes_into_the_deepest_folder_that_is_there_for_it(history, folder):
    rest = ONE.removeprefix(folder.replace("/", ""))
    history.write_note(ONE, text(A), path=folder + "0" * len(rest))
    notes.append(history.repo, {ONE: [B], "12" * 20: [C]})
    assert {folder + rest, "12/" + "12" * 19} < set(paths(history))


def test_a_note_that_is_not_utf_8_is_still_read(history):
    blob = trees.Entry(trees.FILE, history.repo.write_blob(b'by = "\xff"'))
    history.point(notes.REF, history.repo.write_commit(trees.edit(history.repo, None, {ONE: blob}), [], ""))
    assert history.note(ONE) == {"by": "\ufffd"}


# Two clones


def join(history):
    repo = history.repo
    history.point(notes.REF, joined := notes.union(repo, repo.ref(notes.REF), repo.ref(THEIRS)))
    return joined


def test_the_union_follows_both_and_has_each_entry_once_with_theirs_first(history):
    history.write_note(OTHER, text(C))
    ours = history.write_note(ONE, text(A, B))
    history.write_note("12" * 20, text(A), THEIRS)
    theirs = history.write_note(ONE, text(C, B), THEIRS)
    assert history.repo.parents(join(history)) == [theirs, ours]
    assert [entries(history, id) for id in (ONE, OTHER, "12" * 20)] == [[C, B, A], [C], [A]]


def test_the_union_keeps_their_fanout(history):
    history.write_note(ONE, text(A))
    history.write_note(ONE, text(B), THEIRS, path=ONE)
    join(history)
    assert (entries(history), paths(history)) == ([B, A], [ONE])


def test_whichever_side_is_simply_ahead_is_the_union(history):
    old, new = history.write_note(ONE, text(A)), history.write_note(ONE, text(A, B))
    assert notes.union(history.repo, old, new) == notes.union(history.repo, new, old) == new


def test_the_same_entries_in_unrelated_histories_are_joined(history):
    history.write_note(ONE, text(B), THEIRS)
    ours, theirs = history.write_note(ONE, text(A)), history.write_note(ONE, text(A), THEIRS)
    assert history.repo.parents(join(history)) == [theirs, ours]


@pytest.mark.parametrize("remover", [notes.REF, THEIRS])
def test_an_entry_that_one_side_removed_comes_back(history, remover):
    both = history.write_note(ONE, text(A, B))
    history.point(THEIRS, both)
    history.write_note(ONE, text(A), remover)
    join(history)
    assert entries(history) == [A, B]


def test_a_file_that_is_no_note_is_left_behind(history):
    history.write_note(ONE, text(A))
    history.write_note(ONE, "hello", path="README")
    history.write_note(OTHER, text(B), THEIRS)
    join(history)
    assert paths(history) == [f"ab/{ONE[2:]}", f"ab/{OTHER[2:]}"]


@pytest.mark.parametrize(
    "foreign",
    ["not TOML", "by = 1", 'by = "me"', "format = 2", "by = " + "[" * 2000],
    ids=lambda each: each[:12],
)
def test_a_note_of_another_kind_is_quoted_whole(history, foreign):
    history.write_note(ONE, text(A))
    history.write_note(ONE, foreign, THEIRS)
    join(history)
    assert entries(history) == [("foreign", {"text": foreign}), A]


def test_a_note_that_only_we_have_is_carried_over_as_it_is(history):
    history.write_note(ONE, 'by = "me"')
    history.write_note(OTHER, text(B), THEIRS)
    join(history)
    assert history.note(ONE) == {"by": "me"}
