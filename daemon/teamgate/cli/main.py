"""The command line, and the one place where errors become exit codes."""

import argparse
import errno
import importlib
import io
import os
import resource
import sys
from collections.abc import Sequence

from teamgate.errors import UserError
from teamgate.text import plain

PRESETS = ("plan", "goal", "layers", "optimize", "research")

OPEN_FILES = 10240  # the most that every macOS allows


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="teamgate",
        description="Commit a plan. Coding agents build it. Only what passes gates and review lands.",
        epilog="New here? Try `teamgate demo`, then `teamgate init` in your repository.",
    )
    top.add_argument("--version", action="store_true", help="show the version")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, **flags: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        for flag, meaning in flags.items():
            sub.add_argument(f"--{flag.replace('_', '-')}", action="store_true", help=meaning)
        return sub

    name = "the run's name, or its plan's path"
    command("demo", "watch scripted teammates build a small project; needs no key")
    command("init", "set this repository up", no_sandbox="run agents without the sandbox, in this clone only")
    command("doctor", "check git, the sandbox, the agents' logins and the gates")

    sub = command("new", "write a starter plan")
    sub.add_argument("name", help="the plan's name")
    sub.add_argument("--preset", choices=PRESETS, default="plan", help="the kind of plan (default: plan)")

    sub = command("check", "show how a plan would run; calls no agent", json="print JSON")
    sub.add_argument("plan", metavar="PLAN", help="a plan file")

    command(
        "up", "start the daemon, which runs each plan you commit", foreground="stay attached and log here"
    )
    command("down", "stop the daemon and all it started")
    command("run", "run or resume a committed plan until it ends").add_argument(
        "plan", metavar="PLAN", help=name
    )
    command("status", "show the runs and their tasks", json="print JSON", watch="keep showing them")

    sub = command("log", "show what happened")
    sub.add_argument("plan", metavar="PLAN", help=name)
    sub.add_argument("task", metavar="TASK", nargs="?", help="only this task, in detail")
    sub.add_argument("-f", "--follow", action="store_true", help="go on as it happens")

    sub = command("report", "print a run's report, as Markdown")
    sub.add_argument("plan", metavar="PLAN", help=name)
    forms = sub.add_mutually_exclusive_group()
    for form, meaning in (("json", "as JSON"), ("html", "as one page"), ("tsv", "the metrics, as a table")):
        forms.add_argument(f"--{form}", action="store_true", help=meaning)

    sub = command("ui", "serve the live report on this machine")
    sub.add_argument("--port", type=int, default=0, help="(default: any free one)")

    sub = command("verify", "check a branch's evidence, from git alone", rerun="run the gates again too")
    sub.add_argument("branch", metavar="BRANCH")
    sub.add_argument("--base", metavar="REV", help="demand evidence for every commit that REV lacks")
    sub.add_argument("--signers", metavar="FILE", help="accept only evidence signed by these keys")

    sub = command("retry", "re-read the config and give blocked work new rounds")
    sub.add_argument("plan", metavar="PLAN", help=name)
    sub.add_argument("task", metavar="TASK", nargs="?", help="only this task")
    sub.add_argument("--note", metavar="TEXT", default="", help="tell the teammate this; with --allow, why")
    how = sub.add_mutually_exclusive_group()
    how.add_argument("--allow", action="store_true", help="allow the exceptions that block it; no new turn")
    how.add_argument("--onto", metavar="REV", help="replay what has landed on a new base, through the gates")

    which = command("cancel", "stop a run and keep its work").add_mutually_exclusive_group(required=True)
    which.add_argument("plan", metavar="PLAN", nargs="?", help=name)
    which.add_argument("--all", action="store_true", help="stop every run")
    sub = command("clean", "archive ended runs, remove their worktrees and free their names")
    sub.add_argument("plan", metavar="PLAN", nargs="?", help=name)

    sub = command(
        "worker",
        "run gates on this machine for daemons elsewhere",
        scheduler="also be the scheduler at ADDRESS, and make the keys if there are none",
        no_sandbox="run gates without the sandbox, for clones that do so too",
    )
    sub.add_argument("address", metavar="ADDRESS", help="the scheduler's, as tls://HOST:PORT")
    sub.add_argument("--slots", metavar="N", type=int, default=1, help="gates at once (default: 1)")
    sub.add_argument("--keys", metavar="FOLDER", default="", help="(default: ~/.config/teamgate/keys)")
    reach = "let gates reach this host of a private network, or localhost:PORT; may be repeated"
    sub.add_argument("--host", metavar="HOST", action="append", default=[], help=reach)
    for option, what, verb in (("read", "PATH", "see"), ("write", "PATH", "write"), ("env", "NAME", "have")):
        meaning = f"let gates {verb} this {'variable' if option == 'env' else 'path'}; may be repeated"
        sub.add_argument(f"--{option}", metavar=what, action="append", default=[], help=meaning)

    command("completion", "print a shell's completion script").add_argument(
        "shell", choices=("bash", "zsh", "tcsh")
    )
    return top


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    top = parser()
    args = top.parse_args(argv)
    if args.version:
        from importlib.metadata import version

        print(f"teamgate {version('teamgate')}")
        return 0
    if not args.command:
        top.print_help()
        return 2
    _allow_open_files()
    try:
        code: int = importlib.import_module(f"teamgate.cli.{args.command}").run(args)
        sys.stdout.flush()
    except UserError as error:
        print(f"teamgate: {plain(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.strerror(errno.ENOSPC) in str(error):  # git and libgit2 give only the words
            print("teamgate: the disk is full; make room and try again. Nothing is lost.", file=sys.stderr)
            return 2
        if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES) and error.filename:
            print(f"teamgate: {plain(str(error))}; make that writable, and try again", file=sys.stderr)
            return 2
        print(f"teamgate: unexpected error: {plain(repr(error))}\n{_keep_traceback()}", file=sys.stderr)
        return 3
    return code


def _allow_open_files() -> None:
    """A shell on macOS starts with 256, and each connection through the proxy takes two."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(hard, OPEN_FILES), hard))


def _keep_traceback() -> str:
    import traceback

    from teamgate.store import paths

    details = traceback.format_exc()
    try:
        (log := paths.all_state() / "crash.log").parent.mkdir(parents=True, exist_ok=True)
        log.write_text(details, errors="replace")
    except OSError:
        return plain(details)
    return f"The details are in {log}"
