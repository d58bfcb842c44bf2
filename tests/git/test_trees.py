import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamgate.git import changes, trees
from teamgate.git.repo import Repo

# Names whose order differs between git and a plain sort, and one that is not UTF-8.
NAMES = st.sampled_from(["a", "a.b", "a-", "a0", "b c", "\n", os.fsdecode(b"\xff")])
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
FILES = st.dictionaries(PATHS, st.sampled_from("xy"), max_size=8).map(
    lambda files: {
        path: text for path, text in files.items() if not any(p.startswith(path + "/") for p in files)
    }
)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    subprocess.run(["git", "init", "--quiet", "--bare", folder], check=True)
    return Repo(folder)


def tree_of(repo, files):
    return trees.edit(repo, None, {path: trees.file(repo, text) for path, text in files.items()})


@given(FILES)
def test_a_tree_is_the_one_that_git_would_write(repo, files):
    index = {"GIT_INDEX_FILE": str(repo.git_dir / "scratch")}
    (repo.git_dir / "scratch").unlink(missing_ok=True)
    listing = "".join(f"100644 {trees.file(repo, text).id}\t{path}\0" for path, text in files.items())
    repo.git("update-index", "-z", "--index-info", env=index, stdin=os.fsencode(listing))
    assert tree_of(repo, files) == repo.git("write-tree", env=index).decode().strip()


@given(FILES, FILES)
def test_applying_the_differences_gives_the_other_tree(repo, before, after):
    old, new = tree_of(repo, before), tree_of(repo, after)
    changed = list(trees.differences(repo, old, new))
    assert {each.path for each in changed} == {path for path, _ in before.items() ^ after.items()}
    assert trees.edit(repo, old, {each.path: each.new for each in changed}) == new


def test_a_change_keeps_its_id_on_another_parent_but_not_with_another_mode(repo):
    def change(beneath, mode):
        old = tree_of(repo, beneath)
        new = trees.edit(repo, old, {"run": trees.Entry(mode, trees.file(repo, "x").id)})
        return changes.change_id(repo, list(trees.differences(repo, old, new)), ())

    assert change({}, trees.FILE) == change({"other": "y"}, trees.FILE) != change({}, 0o100755)
    assert change({}, trees.FILE) != change({"run": "y"}, trees.FILE)
