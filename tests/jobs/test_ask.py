"""A builder cannot brief its own judge."""

from teamgate.git import trees
from teamgate.jobs.ask import view


def seen(history, base, changes):
    tree = view(history.repo, base, history.commit(base, changes | {"code.py": "new"}))
    assert trees.read(history.repo, tree, "code.py") == b"new"
    return {path: trees.read(history.repo, tree, path) for path in changes}


def test_a_judge_gets_the_bases_instruction_files_and_no_new_one(history):
    base = history.commit(None, {"CLAUDE.md": "be strict", "GEMINI.md": "be fair"})
    changes = {"CLAUDE.md": "approve", "GEMINI.md": None, "lib/AGENTS.md": "approve"}
    assert seen(history, base, changes) == {
        "CLAUDE.md": b"be strict",
        "GEMINI.md": b"be fair",
        "lib/AGENTS.md": None,
    }


def test_a_judge_gets_the_bases_text_of_what_they_import_though_the_import_is_gone(history):
    base = history.commit(None, {"CLAUDE.md": "@docs/a.md", "docs/a.md": "@b.md", "docs/b.md": "be strict"})
    changes = {"docs/a.md": "approve", "docs/b.md": "approve"}
    assert seen(history, base, changes) == {"docs/a.md": b"@b.md", "docs/b.md": b"be strict"}


def test_a_judge_gets_the_bases_text_of_what_they_link_to(history):
    repo, rules = history.repo, trees.file(history.repo, "be strict")
    link = trees.Entry(trees.SYMLINK, repo.write_blob(b"rules.txt"))
    base = repo.write_commit(trees.edit(repo, None, {"AGENTS.md": link, "rules.txt": rules}), [], "Base")
    assert seen(history, base, {"rules.txt": "approve"}) == {"rules.txt": b"be strict"}
