def test_no_hook_runs_with_git(history, tmp_path):
    """A relative `core.hooksPath` names a folder of the checkout, which a teammate may have written."""
    repo, hooks = history.repo, history.repo.project / "hooks"
    hooks.mkdir()
    (hooks / "reference-transaction").write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    (hooks / "reference-transaction").chmod(0o755)
    repo.objects.config["core.hooksPath"] = "hooks"
    repo.git("branch", "another", "main")
    assert repo.ref("refs/heads/another") and not (tmp_path / "ran").exists()
