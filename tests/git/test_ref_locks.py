import os
import subprocess
import time

from teamgate.git import ref_locks


def test_an_old_lock_is_removed_only_once_no_git_is_at_work(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (lock := tmp_path / "ref.lock").touch()
    os.utime(lock, (time.time() - 10,) * 2)
    pipe = subprocess.PIPE
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=tmp_path, stdin=pipe, stdout=pipe) as git:
        git.stdin.write(b"HEAD\n")
        git.stdin.flush()
        git.stdout.readline()
        assert ref_locks.wait_for(lock, [tmp_path]) and lock.exists()
    assert ref_locks.wait_for(lock, [tmp_path]) and not lock.exists()
    assert not ref_locks.wait_for(lock, [tmp_path])
