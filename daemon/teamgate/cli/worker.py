import argparse
import asyncio
from pathlib import Path

from teamgate.cli.terminal import say
from teamgate.config import Sandbox, Workers
from teamgate.errors import UserError
from teamgate.hosts import Host
from teamgate.sandbox import bubblewrap
from teamgate.sandbox.backends import backend_for
from teamgate.workers import extra


def run(args: argparse.Namespace) -> int:
    extra.require()
    from teamgate.workers import keys, machine

    try:
        Workers.explicit(args.address)
    except ValueError as error:
        raise UserError(str(error)) from error
    if args.slots < (0 if args.scheduler else 1):
        raise UserError("--slots must be 1 or more; 0 goes only with --scheduler")
    try:
        hosts = tuple(Host.parse(each).authority for each in args.host)
    except ValueError as error:
        raise UserError(str(error)) from error
    granted = Sandbox(
        enabled=not args.no_sandbox,
        read=_absolute(args.read),
        write=_absolute(args.write),
        env=args.env,
        hosts=hosts,
    )
    if args.slots and (trouble := backend_for(granted).unavailable()):
        raise UserError(
            trouble.replace(bubblewrap.WITHOUT, "or do without it: `teamgate worker --no-sandbox`")
        )
    asyncio.run(machine.serve(args.address, keys.folder(args.keys), granted, args.slots, args.scheduler, say))
    return 0


def _absolute(paths: list[str]) -> tuple[str, ...]:
    return tuple(str(Path(path).expanduser().absolute()) for path in paths)
