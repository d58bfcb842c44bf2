import argparse
import json

from teamgate.git.repo import Repo
from teamgate.service.overview import overview


def run(args: argparse.Namespace) -> int:
    print(json.dumps(overview(Repo.find())))
    return 0
