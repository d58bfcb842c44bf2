import os
import subprocess
import time

import pytest

from teamgate.git import ref_locks


@pytest.mark.parametrize(
    ("command", "line", "is_kept"),
    [("update-ref --stdin", b"start\n", True), ("cat-file --batch", b"x\n", False)],
)
def test_an_old_lock_is_kept_only_while_a_git_may_hold_it(tmp_path, command, line, is_kept):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (lock := tmp_path / "ref.lock").touch()
    os.utime(lock, (time.time() - 3,) * 2)
    pipe = subprocess.PIPE
    with subprocess.Popen(["git", *command.split()], cwd=tmp_path, stdin=pipe, stdout=pipe) as git:
        git.stdin.write(line)
        git.stdin.flush()
        git.stdout.readline()
        assert ref_locks.wait_for(lock, [tmp_path]) and lock.exists() == is_kept
    ref_locks.wait_for(lock, [tmp_path])
    assert not lock.exists() and not ref_locks.wait_for(lock, [tmp_path])
