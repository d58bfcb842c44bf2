import argparse

import shtab

from teamgate.cli.main import parser


def run(args: argparse.Namespace) -> int:
    print(shtab.complete(parser(), shell=args.shell))
    return 0
