from teamgate.git import history as module
from teamgate.git import trees
from teamgate.git.history import History


def on(repo, parent, text):
    tree = trees.edit(repo, parent, {"folder/file": trees.file(repo, text)})
    return repo.write_commit(tree, [parent] if parent else [], text)


def held(repo, store, base):
    env = {"GIT_OBJECT_DIRECTORY": str(store.folder(base) / "objects")}
    return set(repo.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)", env=env).split())


def test_each_base_gets_exactly_its_own_history_and_shares_what_is_packed(history, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SETTLED", 1)
    repo = history.repo
    store = History(repo, tmp_path / "stores", tmp_path / "packs")
    root = on(repo, None, "root")
    first, amended = on(repo, root, "private"), on(repo, root, "public")
    for base in (first, amended, on(repo, amended, "later")):
        store.provide(base, work := on(repo, on(repo, base, "step"), "work"))
        assert held(repo, store, base) == set(
            repo.git("rev-list", "--objects", "--no-object-names", work).split()
        )
    (oldest,) = (tmp_path / "packs" / root).glob("*.pack")
    assert (store.folder(base) / "objects/pack" / oldest.name).samefile(oldest)
    store.remove()
    store.provide(base, work)
    assert work.encode() in held(repo, store, base)
