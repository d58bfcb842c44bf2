"""Runs a command without the sandbox, and ends all that it started when it exits or we are let go.

A script, so it imports little: python -I -S reaper.py FD FOLDER PROGRAM [ARGUMENT...]
FD is a socket. The command's pid is written to it, and its end of file means "stop".
"""

# ruff: noqa: PTH123, SIM105  (pathlib and contextlib would double the start-up time)
import os
import select
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36
MARK = "TEAMGATE_STARTED_BY"
LINUX = sys.platform == "linux"


def kill_children(parent: int) -> int:
    """Returns how many were killed."""
    killed = 0
    for pid in filter(str.isdigit, os.listdir("/proc") if LINUX else ()):  # noqa: PTH208
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            if fields and int(fields[1]) == parent:
                os.kill(int(pid), signal.SIGKILL)
                killed += 1
        except OSError:
            continue
    return killed


def kill_group(leader: int) -> None:
    try:
        os.killpg(leader, signal.SIGKILL)
    except OSError:
        pass


def kill_marked(mark: str) -> None:
    """Where orphans cannot be adopted, a variable that they have inherited gives them away."""
    import subprocess

    listed = subprocess.run(["/bin/ps", "axeww", "-o", "pid=,command="], env={}, capture_output=True).stdout
    for line in listed.splitlines():
        if f"{MARK}={mark}".encode() in line.split():
            try:
                os.kill(int(line.split()[0]), signal.SIGKILL)
            except OSError:
                continue


def _adopt_orphans() -> None:
    if not LINUX:
        os.environ[MARK] = os.urandom(8).hex()
    else:
        import ctypes

        if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
            raise OSError("this kernel cannot keep track of orphaned processes")


def _signal_pipe() -> int:
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return readable


def _wait(command: int, lifeline: int, signals: int) -> int:
    while lifeline not in select.select([lifeline, signals], [], [])[0]:
        if set(os.read(signals, 4096)) != {signal.SIGCHLD}:
            break
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 128 + signal.SIGKILL


def _end_descendants(command: int) -> None:
    kill_group(command)
    if not LINUX:
        kill_marked(os.environ[MARK])
    try:
        # Each death makes the next generation our children.
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                if not kill_children(os.getpid()):
                    return
                os.wait()
    except ChildProcessError:
        return


def _become(argv: list[str], lifeline: int) -> int:
    """The command names its own group before it runs, so that it is known even if we are killed at once."""
    try:
        os.setpgid(0, 0)
        os.write(lifeline, b"%d" % os.getpid())
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"teamgate: cannot start {argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        return 127 if isinstance(error, FileNotFoundError) else 126


def main(inherited: int, folder: str, argv: list[str]) -> int:
    lifeline = os.dup(inherited)  # Low enough for select, and closed on exec.
    os.close(inherited)
    signals = _signal_pipe()
    try:
        _adopt_orphans()
        os.chdir(folder)
    except OSError as error:
        print(f"teamgate: cannot start {argv[0]}: {error}", file=sys.stderr)
        return 126
    if not (command := os.fork()):
        os._exit(_become(argv, lifeline))
    try:
        return _wait(command, lifeline, signals)
    finally:
        _end_descendants(command)


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
